"""The error for mistakes that the user can mend."""

from collections.abc import Iterable
from difflib import get_close_matches
from numbers import Integral

NAMES_SHOWN = 12


class UserError(ValueError):
    """Bad input or settings. The message names the cause and the cure; the CLI shows it and exits with 2."""


def check_count(name: str, count: object, least: int = 1) -> None:
    if not (isinstance(count, Integral) and int(count) >= least):
        raise UserError(f"{name} must be a whole number of {least} or more, not {count!r}.")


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
