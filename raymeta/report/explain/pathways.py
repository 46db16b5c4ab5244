"""Pathway over-representation: the dot plot and its table."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.ticker import MaxNLocator

from raymeta.analysis.fdr import LEVEL
from raymeta.report.figures import FULL, GREY, name_ticks, new_figure
from raymeta.report.outcomes import View
from raymeta.report.page import Block, Chart, Details, Notes, PageTable, Section
from raymeta.results.folder import ResultsFolder

_PATHWAYS_DRAWN, _GENES_LISTED = 15, 12


def section(folder: ResultsFolder, about: Mapping[str, Any], view: View) -> Section:
    table = folder.read_table("explain/pathways.csv", ["pathway", "genes"])
    found = int((table["fdr"] < LEVEL).sum())
    text = (
        f"{found or 'None'} of the {len(table):,} pathways tested {'is' if found < 2 else 'are'} "
        f"over-represented at a false discovery rate (FDR) of {LEVEL}."
    )
    blocks: list[Block] = [text, Notes(about["notes"])]
    best = table[table["overlap"] > 0].head(_PATHWAYS_DRAWN)
    if len(best):
        listed = best.assign(genes=best["genes"].map(_first_genes))
        listed.columns = ["Pathway", "Genes in it", "Reached", "Expected", "p", "FDR", "Which"]
        blocks += [
            _dot_plot(best, found),
            Details("The pathways with the smallest p", [PageTable(listed, file="explain/pathways.csv")]),
        ]
    return Section("Pathways", blocks)


def _first_genes(genes: str) -> str:
    names = genes.split(" ")
    return ", ".join(names if len(names) <= _GENES_LISTED else [*names[:_GENES_LISTED], "…"])


def _dot_plot(best: pd.DataFrame, found: int) -> Chart:
    figure, axes = new_figure(FULL, max(1.0 + 0.27 * len(best), 2.6))
    area = 170 / best["overlap"].max()
    strength = -np.log10(best["fdr"].clip(lower=1e-300))
    dots = axes.scatter(
        best["overlap"] / best["expected"].clip(lower=1e-9),
        range(len(best)),
        s=area * best["overlap"],
        c=strength,
        cmap="YlOrRd",
        vmin=0,
        vmax=max(strength.max(), 2),
        edgecolors=GREY,
        linewidths=0.6,
        zorder=3,
    )
    axes.axvline(1, color=GREY, linewidth=0.8, linestyle="--")
    axes.grid(axis="y")
    axes.margins(x=0.08)
    axes.set(xlabel="Genes reached, over those expected by chance", ylim=(len(best) - 0.3, -0.7))
    name_ticks(axes.yaxis, list(best["pathway"]), limit=58, fontsize=8)
    figure.colorbar(dots, label="\N{MINUS SIGN}log₁₀ FDR", shrink=0.8).outline.set_visible(False)
    counts = [
        count for count in MaxNLocator(4, integer=True).tick_values(0, best["overlap"].max()) if count >= 1
    ]
    keys = [axes.scatter([], [], s=area * count, color=GREY, label=f"{count:g}") for count in counts]
    figure.legend(handles=keys, title="Genes", loc="outside right center", labelspacing=1.2)
    caution = "" if found else " None passes the FDR: a random panel gives a list like this."
    return Chart("pathways", figure, f"The {len(best)} pathways with the smallest p-values.{caution}")
