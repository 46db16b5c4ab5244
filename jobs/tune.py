"""`raymeta tune` as a script, for a cluster. It takes the same options.

ray submit cluster.yaml jobs/tune.py -- --set "'lr=loguniform(1e-5,1)'" --metric loss -- python train.py {lr}
"""

from raymeta.cli import run_script
from raymeta.cli.tune import command

if __name__ == "__main__":
    run_script(command)
