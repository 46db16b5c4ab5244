"""The error for mistakes that the user can mend."""

import math
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from difflib import get_close_matches
from numbers import Integral, Real
from typing import Any

NAMES_SHOWN = 12
QUOTES = ("'", '"')

_on_command_line = False


@dataclass(frozen=True)
class Option:
    """An option that an error names, with the value that it shows or suggests, if any."""

    name: str  # as in Python: max_features
    value: str = ""

    def as_flag(self) -> str:
        flag = "--" + self.name.replace("_", "-")
        return f"{flag} {self.value}" if self.value else flag

    def as_keyword(self) -> str:
        if not self.value:
            return f"`{self.name}`"
        is_literal = self.value.startswith(QUOTES) or self.value.replace(".", "", 1).isdecimal()
        return f"{self.name}={self.value if is_literal else repr(self.value)}"


class UserError(ValueError):
    """Bad input or settings. The message names the cause and the cure.

    The command prints the message and exits with status 2. A message marks an option with backticks, and
    shows it as its reader would write it: `--max-features` on the command line, `max_features` in Python.

    Attributes
    ----------
    options : list of Option
        The options that the message names, each with a `name` and a `value`.

    Examples
    --------
    >>> error = UserError("Raise `--max-features`, or use `--folds 3`.")
    >>> print(error)
    Raise `max_features`, or use folds=3.
    >>> error.options[1]
    Option(name='folds', value='3')
    """

    @property
    def options(self) -> list[Option]:
        return [part for part in _parts(super().__str__()) if isinstance(part, Option)]

    def __str__(self) -> str:
        spell = Option.as_flag if _on_command_line else Option.as_keyword
        return "".join(part if isinstance(part, str) else spell(part) for part in _parts(super().__str__()))


def _parts(message: str) -> Iterator[str | Option]:
    """The message's text, and the options marked in it, in order."""
    text, *pieces = message.split("`--")
    yield text
    for piece in pieces:
        name, _, value = piece.partition("`")[0].partition(" ")
        # A quoted value is the user's own text, and may hold a backtick. It ends at its closing quote.
        quote = value[0] if value.startswith(QUOTES) else ""
        end = piece.find(quote + "`", len(name) + 2 if quote else 0)
        if end < 0:
            yield "`--" + piece
        else:
            end += len(quote)
            yield Option(name.replace("-", "_"), piece[len(name) + 1 : end])
            yield piece[end + 1 :]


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
