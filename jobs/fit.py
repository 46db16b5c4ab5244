"""`raymeta fit` as a script, for a cluster. It takes the same options.

ray submit cluster.yaml jobs/fit.py -- DATA --target label
ray job submit --working-dir . -- python jobs/fit.py DATA --target label
"""

from raymeta.cli import fit, run_script

if __name__ == "__main__":
    run_script(fit.command)
