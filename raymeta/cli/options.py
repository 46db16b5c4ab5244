"""Options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Results = Annotated[Path, Argument(metavar="RESULTS", help="A study's results folder.")]
Out = Annotated[
    Path | None,
    Option(
        metavar="DIR", help="The results folder; the same command on it resumes. Default: a new one here."
    ),
]
Seed = Annotated[int, Option(min=0, help="Fixes the result.")]
Workers = Annotated[
    int | None, Option(min=1, help="Default: every core, through Ray. 1: in this process, without Ray.")
]
Address = Annotated[str | None, Option(help="A running Ray cluster to use, such as 'auto' or HOST:PORT.")]
