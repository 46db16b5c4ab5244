"""What a report is made of, and its HTML. All text is escaped by the template."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from numbers import Integral, Real
from typing import TYPE_CHECKING, Any, Literal

import pandas as pd
from jinja2 import Environment, PackageLoader, StrictUndefined, Template

from raymeta.report.style import FULL, HALF

if TYPE_CHECKING:  # a page of drawings does without matplotlib, which is slow to import
    from matplotlib.figure import Figure

MISSING = "\N{EN DASH}"


@dataclass(frozen=True)
class Estimate:
    """A table cell or a tile: a number with its interval."""

    mean: float | None
    low: float | None
    high: float | None
    pattern: str = ".3f"

    @property
    def value(self) -> str:
        return MISSING if pd.isna(self.mean) else format(self.mean, self.pattern)

    @property
    def interval(self) -> str:
        if pd.isna(self.low) or pd.isna(self.high):
            return ""
        return f"{self.low:{self.pattern}} to {self.high:{self.pattern}}"

    @classmethod
    def of(cls, score: Mapping[str, Any], pattern: str = ".3f") -> "Estimate":
        """From `mean`, `low` and `high`. Three decimals give way for a very large or small unit."""
        size = max((abs(score[key]) for key in ("mean", "high") if pd.notna(score[key])), default=0)
        if pattern.endswith(".3f") and size and not 1e-3 <= size < 100:
            pattern = pattern.replace(".3f", ",.0f" if 100 <= size < 1e7 else ".3g")
        unsigned_zero = "+z" + pattern[1:] if pattern.startswith("+") else "z" + pattern
        return cls(score["mean"], score["low"], score["high"], unsigned_zero)

    def __str__(self) -> str:
        return f"{self.value} (95% CI {self.interval})" if self.interval else self.value


def estimates(
    rows: pd.DataFrame, pattern: str = ".3f", *, columns: Sequence[str] = ("mean", "low", "high")
) -> list[Estimate]:
    """A column of cells from three `columns` of numbers."""
    return [
        Estimate(mean, low, high, pattern) for mean, low, high in rows[list(columns)].to_numpy(dtype=float)
    ]


@dataclass(frozen=True)
class PageTable:
    """The first `limit` rows of `frame`, without its index. `file` is where the folder has all of it."""

    frame: pd.DataFrame
    caption: str = ""
    file: str = ""
    limit: int = 50
    bold: Collection[tuple[int, int]] = ()  # (row, column) positions
    half: bool = False  # whether it shares a row of the page with a figure

    @property
    def rows(self) -> list[tuple[Any, ...]]:
        return list(self.frame.head(self.limit).itertuples(index=False, name=None))

    @property
    def numeric(self) -> list[bool]:
        return [
            any(isinstance(cell, Real | Estimate) and not isinstance(cell, bool) for cell in column.dropna())
            for _, column in self.frame.head(self.limit).items()
        ]


@dataclass(frozen=True)
class Chart:
    """A figure, also saved as figures/<name>.svg. Never take `name` from a user's text."""

    name: str
    figure: "Figure"
    caption: str

    @property
    def wide(self) -> bool:
        return self.figure.get_figwidth() > (HALF + FULL) / 2.5


@dataclass(frozen=True)
class Drawing:
    """As a `Chart`, for a figure that is SVG already."""

    name: str
    svg: str
    caption: str
    wide: bool = True


@dataclass(frozen=True)
class Facts:
    """Short labelled statements."""

    entries: Mapping[str, object]


@dataclass(frozen=True)
class Notes:
    """A list of sentences, set apart if they are warnings."""

    sentences: Sequence[str]
    warning: bool = False


@dataclass(frozen=True)
class Quote:
    """Text to copy, set apart. It is also saved as the `file`, if one is named."""

    text: str
    file: str = ""


@dataclass(frozen=True)
class Details:
    """Blocks that stay folded until the reader opens them."""

    title: str
    blocks: Sequence["Block"]


Block = str | PageTable | Chart | Drawing | Facts | Notes | Quote | Details  # a string is a paragraph


@dataclass(frozen=True)
class Section:
    title: str
    blocks: Sequence[Block]


@dataclass(frozen=True)
class Page:
    """`lead` is the finding in one sentence; `tiles` are the few numbers shown beside it."""

    title: str
    lead: str
    sections: Sequence[Section]
    tiles: Mapping[str, object] = field(default_factory=dict)
    tone: Literal["neutral", "good", "warning"] = "neutral"
    footer: str = ""
    attachments: Mapping[str, str] = field(default_factory=dict)  # further text files, by their paths
    with_pdf: bool = False  # whether each figure is saved as PDF too

    @property
    def charts(self) -> list[Chart]:
        return [block for block in _unfolded(self.sections) if isinstance(block, Chart)]

    @property
    def drawings(self) -> list[Drawing]:
        return [block for block in _unfolded(self.sections) if isinstance(block, Drawing)]

    @property
    def files(self) -> dict[str, str]:
        quotes = (block for block in _unfolded(self.sections) if isinstance(block, Quote))
        return {**self.attachments, **{quote.file: quote.text + "\n" for quote in quotes if quote.file}}


def _unfolded(parents: Sequence[Section | Details]) -> Iterator[Block]:
    for parent in parents:
        for block in parent.blocks:
            yield from _unfolded([block]) if isinstance(block, Details) else [block]


def p_text(p: float) -> str:
    return "p < 0.0001" if p < 1e-4 else f"p = {p:.2g}"


def cell_text(value: Any) -> str:
    """Whole numbers with separators, others to three significant digits or more, anything else as it is."""
    if pd.api.types.is_scalar(value) and pd.isna(value):
        return MISSING
    if pd.api.types.is_bool(value):
        return "yes" if value else "no"
    if isinstance(value, Integral):
        return f"{value:,}"
    if isinstance(value, Real):
        return f"{value:,.0f}" if 1e3 <= abs(float(value)) < 1e7 else f"{value:.3g}"
    return str(value)


def render(page: Page, svgs: Mapping[str, str], figures: str = "figures") -> str:
    """The page as one HTML file that needs nothing else. `svgs` maps each chart's name to its SVG.

    `figures` is the folder beside the page in which those are saved.
    """
    return _template().render(page=page, svgs=svgs, figures=figures)


@cache
def _template() -> Template:
    environment = Environment(
        loader=PackageLoader("raymeta.report"),
        autoescape=True,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters.update(cell=cell_text, kind=lambda block: type(block).__name__)
    return environment.get_template("page.html")
