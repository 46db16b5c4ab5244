"""What the papers' scripts in jobs/ share: fit's options for data and Ray, --quick and --only."""

import inspect
from collections.abc import Callable, Mapping
from inspect import Parameter
from typing import Annotated, Any

from typer import Context, Option

from raymeta.cli import fit, run_script
from raymeta.cli.data_options import set_options
from raymeta.data.options import DataOptions
from raymeta.papers.job import Paper
from raymeta.papers.parts import read_parts
from raymeta.papers.report.findings import finding
from raymeta.report.writer import REPORT

Runs = Annotated[int, Option(min=1, help="Runs of each optimizer, each on another split.")]
FunctionRuns = Annotated[int, Option(min=1, help="Runs of each optimizer on each test function.")]
FunctionEvaluations = Annotated[int, Option(min=1, help="The budget of a run on a test function.")]
TestShare = Annotated[float, Option(help="The share of the rows that each run holds out.")]
Folds = Annotated[int, Option(min=2, help="Outer folds.")]

QUICK_ROWS = 1_000
_FROM_FIT = {"data", "out", "seed", "workers", "address", *DataOptions.model_fields}


def run_paper(job: Callable[..., None], *, parts: Mapping[str, str], quick: Mapping[str, int]) -> None:
    """Run `job(paper, ...)` as a script, with its other parameters as options and its docstring as help.

    parts: each part's name and heading. quick: the defaults that --quick changes.
    """
    _, *own = inspect.signature(job).parameters.values()
    title = (inspect.getdoc(job) or job.__name__).splitlines()[0].rstrip(".")

    def command(context: Context, **options: Any) -> None:
        settings = {each.name: options.pop(each.name) for each in own}
        is_quick = options.pop("quick")
        if is_quick:
            settings |= {name: value for name, value in quick.items() if _is_unset(context, name)}
            options["most_rows"] = QUICK_ROWS
        recorded = settings | {"quick": is_quick}
        with Paper.open(title, parts=parts, settings=recorded, progress=True, **options) as paper:
            job(paper, **settings)
        for part in read_parts(paper.folder):
            print(f"{part.title}\n  {finding(paper.folder, part)}")
        print(f"Report: {paper.folder.path / REPORT}")

    inherited = [
        each for each in inspect.signature(fit.command).parameters.values() if each.name in _FROM_FIT
    ]
    parameters = [Parameter("context", Parameter.KEYWORD_ONLY, annotation=Context)]
    parameters += [*_switches(parts, quick), *own, *inherited]
    command.__doc__ = job.__doc__
    run_script(set_options(command, parameters))


def _switches(parts: Mapping[str, str], quick: Mapping[str, int]) -> list[Parameter]:
    smaller = " ".join(f"--{name.replace('_', '-')} {value}" for name, value in quick.items())
    quick_option = Option(
        "--quick", help=f"A trial on {QUICK_ROWS:,} rows at most, with the defaults {smaller}."
    )
    only_option = Option(metavar="PART", help=f"Run only this part: {', '.join(parts)}. Repeat for more.")
    return [
        Parameter("quick", Parameter.KEYWORD_ONLY, default=False, annotation=Annotated[bool, quick_option]),
        Parameter(
            "only", Parameter.KEYWORD_ONLY, default=None, annotation=Annotated[list[str] | None, only_option]
        ),
    ]


def _is_unset(context: Context, name: str) -> bool:
    source = context.get_parameter_source(name)
    return source is not None and source.name == "DEFAULT"
