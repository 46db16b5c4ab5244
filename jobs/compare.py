"""`raymeta compare` as a script, for `ray submit` and `ray job submit`."""

from raymeta.cli import run_script
from raymeta.cli.compare import command

if __name__ == "__main__":
    run_script(command)
