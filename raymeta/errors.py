"""The error for mistakes that the user can mend."""

import math
import re
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any

NAMES_SHOWN = 12
# The words that messages suggest as an option's value. Any other word after an option is prose.
_VALUES = (
    "batch|classification|regression|samples-in-rows|samples-in-columns|standardize|logged|log|none|yes|comma|"
    "point|network|svm|weights|cec2021|ahala,gwo|FILE|COLUMN"
)
_QUOTED = r"""(?<!\w)(?:'[^']*'|"[^"]*")(?!\w)"""
_OPTION = re.compile(
    rf"{_QUOTED}|(?<![^\s(])--(?P<name>[a-z]+(?:-[a-z]+)*)"
    rf"(?: (?:(?P<word>{_VALUES})\b|(?P<literal>\d+(?:\.\d+)?|{_QUOTED})))?"
)
_on_command_line = False


class UserError(ValueError):
    """Bad input or settings. The message names the cause and the cure.

    The command prints the message and exits with status 2. A message names an option as its reader would
    write it: `--max-features` on the command line, and `max_features` in Python.

    Examples
    --------
    >>> print(UserError("Raise --max-features, or use --folds 3."))
    Raise `max_features`, or use folds=3.
    """

    def __str__(self) -> str:
        message = super().__str__()
        return message if _on_command_line else _OPTION.sub(_as_keyword, message)


def _as_keyword(match: re.Match[str]) -> str:
    if not match["name"]:  # the user's own text, in quotes
        return match[0]
    name = match["name"].replace("-", "_")
    value = repr(match["word"]) if match["word"] else match["literal"]
    return f"{name}={value}" if value else f"`{name}`"


@contextmanager
def command_line() -> Iterator[None]:
    """Within the block, and in every thread, errors spell options as the command does."""
    global _on_command_line
    before, _on_command_line = _on_command_line, True
    try:
        yield
    finally:
        _on_command_line = before


def check_number(name: str, value: Any, least: float, most: float = math.inf, *, whole: bool = False) -> None:
    """Refuse a `value` that is not a number from `least` to `most`."""
    numeric = isinstance(value, Integral if whole else Real) and not isinstance(value, bool)
    if not (numeric and least <= value <= most):
        span = f" of {least} or more" if most == math.inf else f" from {least} to {most:,}"
        if least == -math.inf:
            span = "" if most == math.inf else f" of at most {most:,}"
        raise UserError(f"{name} must be a {'whole ' if whole else ''}number{span}, not {value!r}.")


def check_count(name: str, count: Any, least: int = 1, most: float = math.inf) -> int:
    """`count` as an int, if it is a whole number in the range."""
    check_number(name, count, least, most, whole=True)
    return int(count)


def check_budget(name: str, count: Any, least: int = 1, most: float = math.inf) -> int:
    """As `check_count`, for a number that people also write as 1e4."""
    return check_count(
        name, int(count) if isinstance(count, float) and count.is_integer() else count, least, most
    )


def listing(names: Iterable[object], limit: int = NAMES_SHOWN) -> str:
    """Names for a message, cut short after `limit`."""
    quoted = [repr(str(name)) for name in names]
    rest = f" and {len(quoted) - limit:,} more" if len(quoted) > limit else ""
    return ", ".join(quoted[:limit]) + rest


def unknown_name(kind: str, name: object, known: Iterable[object], limit: int = 40) -> UserError:
    """The error for a `kind` of thing (optimizer, column, ...) that is not among `known`."""
    by_folded = {str(each).casefold(): str(each) for each in known}
    close = get_close_matches(str(name).casefold(), by_folded, n=1)
    hint = f" Did you mean {by_folded[close[0]]!r}?" if close else ""
    return UserError(
        f"There is no {kind} {str(name)!r}.{hint} Choose from {listing(by_folded.values(), limit)}."
    )
