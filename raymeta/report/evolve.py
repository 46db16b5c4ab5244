"""The report of `evolve`: how far the loss has come, and its course."""

import numpy as np
import pandas as pd

from raymeta.report.figures import FULL, colour, new_figure, plain_log_ticks
from raymeta.report.page import Block, Chart, Facts, Page, Quote, Section, cell_text
from raymeta.results.folder import ResultsFolder

LOADING = 'module.load_state_dict(safetensors.torch.load_file("weights.safetensors"))'
MOST_POINTS = 2000  # of a curve
LOG_RANGE = 20  # values that span more than this factor get a logarithmic axis


def build(folder: ResultsFolder) -> Page:
    settings, summary = folder.study["settings"], folder.read_json("summary.json")
    history = folder.read_table("history.csv")
    name = "loss" if settings["mode"] == "min" else "score"
    start, value = cell_text(summary["start_value"]), cell_text(summary["value"])
    spent = f"{summary['evaluations']:,}"
    if summary["evaluations"] < settings["evaluations"]:
        spent += f" of {settings['evaluations']:,}"

    caution = (
        f"The search chose the weights by this {name}. Judge them on rows or episodes that it never saw."
    )
    course: list[Block] = [_curve(history, name, summary["noisy"])] if len(history) else []
    facts = {
        "Module": settings["module"],
        "Optimizer": settings["optimizer"],
        "Seed": str(settings["seed"]),
        "Generations": len(history),
        "Noise": "the same weights gave different values" if summary["noisy"] else "none was seen",
        "Calls": "batched by torch.vmap" if summary["batched"] else "one for each candidate",
    }
    return Page(
        title="Evolved weights",
        lead=f"The {name} went from {start} to {value} in {spent} evaluations.",
        tiles={f"Starting {name}": start, f"Evolved {name}": value, "Weights": f"{settings['weights']:,}"},
        sections=[
            Section("Progress", [*course, caution]),
            Section("The search", [Facts(facts), "To load the weights from this folder:", Quote(LOADING)]),
        ],
    )


def _curve(history: pd.DataFrame, name: str, noisy: bool) -> Chart:
    shown = history.iloc[:: -max(len(history) // MOST_POINTS, 1)]  # backwards, to keep the last
    values = shown[["median", "best"]].replace([np.inf, -np.inf], np.nan)
    figure, axes = new_figure(FULL)
    axes.plot(shown["evaluations"], values["median"], color=colour(0), label="Median of the generation")
    axes.plot(shown["evaluations"], values["best"], color=colour(1), label="Best so far")
    lowest, highest = values.min(axis=None), values.max(axis=None)
    if 0 < LOG_RANGE * lowest < highest:
        axes.set_yscale("log")
        plain_log_ticks(axes.yaxis)
    axes.set(xlabel="Evaluations", ylabel=name.capitalize())
    axes.legend()
    luck = " The best values were lucky draws, so go by the median." if noisy else ""
    return Chart("progress", figure, f"The {name} during the search. history.csv has the numbers.{luck}")
