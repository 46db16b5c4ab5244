"""Whether an experiment's metric should be low or high, which Tune keeps only in pickles.

Loading a pickle runs code, and needs the trainable's modules. So only the texts in it are read, in order.
"""

import pickletools
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

from raymeta.tune.objectives import DEFAULT_METRIC, MODES

FIELDS = ({"metric", "mode"}, {"_metric", "_mode"})  # of a `TuneConfig`, and of a searcher or scheduler


def modes_in(file: Path) -> dict[str, str]:
    """The mode of each metric that stands beside one. Empty if the file is missing, or is no pickle."""
    items: list[str | None] = []
    with suppress(OSError, ValueError), file.open("rb") as stream:
        items.extend(_items(pickletools.genops(stream)))
    modes: dict[str, str] = {}
    for place in range(len(items) - 3):
        first, first_value, second, second_value = items[place : place + 4]
        if first and {first, second} in FIELDS:
            mode, metric = (first_value, second_value) if "mode" in first else (second_value, first_value)
            if mode in MODES:
                modes.setdefault(metric or DEFAULT_METRIC, mode)
    return modes


def _items(operations: Iterator[tuple[pickletools.OpcodeInfo, object, int | None]]) -> Iterator[str | None]:
    """Each text, and None for any other operation. A text that comes again is a reference to the first."""
    memo: list[str | None] = []
    item = None
    for operation, argument, _ in operations:
        if operation.name == "MEMOIZE":
            memo.append(item)
        elif operation.name != "FRAME":
            item = argument if isinstance(argument, str) else None
            if operation.name.endswith("BINGET") and isinstance(argument, int) and argument < len(memo):
                item = memo[argument]
            yield item
