"""CSV files in which text stays text, in a spreadsheet and when read back."""

from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO

import pandas as pd

from raymeta.results.files import replacing

# A spreadsheet runs a cell that starts like a formula. A leading apostrophe stops that; numbers need none.
FORMULA_START = r"'*[=+\-@\t\n]"
NUMBER = r"[+-]?(?:\d+\.?\d*|\.\d+)(?:[eE][+-]?\d+)?"
# Names that look like numbers ("007") or like missing marks ("None") must come back as written.
NAME_COLUMNS = ("sample", "label", "predicted", "feature", "class", "model", "optimizer", "problem", "part")
# Later releases read every digit anyway, and deprecate the option.
_EVERY_DIGIT = {"float_precision": "round_trip"} if pd.__version__.startswith(("2.", "3.0.")) else {}


def to_csv(frame: pd.DataFrame, destination: Path | IO[str]) -> None:
    _map_text(frame, _escape).to_csv(destination, index=False, lineterminator="\n")


def write_csv(path: Path, frame: pd.DataFrame) -> None:
    with replacing(path) as draft:
        to_csv(frame, draft)


def read_csv(path: Path, text_columns: Iterable[str] = ()) -> pd.DataFrame:
    frame = pd.read_csv(
        path,
        dtype=dict.fromkeys((*NAME_COLUMNS, *text_columns), str),
        keep_default_na=False,
        na_values=[""],
        **_EVERY_DIGIT,
    )
    if "observed" in frame and "predicted" in frame:  # a number, and no class's name
        frame["predicted"] = frame["predicted"].astype(float)
    return _map_text(frame, _unescape)


def _escape(text: pd.Series) -> pd.Series:
    text = text.str.replace(r"\r\n?", "\n", regex=True)  # csv would leave a lone \r unquoted
    return text.mask(text.str.match(FORMULA_START) & ~text.str.fullmatch(NUMBER), "'" + text)


def _unescape(text: pd.Series) -> pd.Series:
    return text.mask(text.str.match("'" + FORMULA_START), text.str[1:])


def _map_text(frame: pd.DataFrame, change: Callable[[pd.Series], pd.Series]) -> pd.DataFrame:
    changed = frame.copy(deep=False)
    for name in frame.select_dtypes(exclude=["number", "bool"]):
        changed[name] = change(frame[name].astype(str).fillna("")).where(frame[name].notna())
    return changed.set_axis(change(pd.Series(frame.columns, dtype=str)), axis="columns")
