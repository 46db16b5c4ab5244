"""The target's labels to classes: keeping, merging, and which one is positive."""

import re
from collections.abc import Sequence

import numpy as np

from raymeta.data.kinds import level_keys
from raymeta.data.names import fold, name_words
from raymeta.data.spelling import has_fractions
from raymeta.data.table import Column, Text, number_text
from raymeta.errors import UserError, listing, unknown_name

MOST_CLASSES = 100
_NEGATION = re.compile(r"\b(no|non\w*|not|without|free)\b")
_NEGATIVE = re.compile(
    r"\b(normal\w*|control\w*|ctrl|ctl|healthy|benign|negative|neg|false|absent|alive|living|survived|adjacent"
    r"|censored|wild ?type|wt|low|good|none|placebo|hc|nein)\b|^[bnf-]$"
)
_POSITIVE = re.compile(
    r"\b(tumou?r\w*|cancer\w*|\w*carcinoma|malignant|disease\w*|sick|ill|case|patient|positive|pos|true|yes|present"
    r"|dead|died|death|deceased|event|relapse\w*|recurr\w*|metasta\w*|abnormal|mutant|high|poor|ja)\b|^[mty+]$"
)


def find_label(name: str, levels: Sequence[str]) -> int | None:
    """Which of `levels` a user means by `name`."""
    if name in levels:
        return levels.index(name)
    if re.fullmatch(r"[-+]?\d+\.0*", name):
        name = number_text(float(name))
    *keys, key = level_keys([*levels, name.strip()])
    return keys.index(key) if key in keys else None


def parse_classes(specs: Sequence[str], levels: list[str]) -> dict[str, str | None]:
    """The class of each of `levels` under `--classes`, or None if it is left out."""
    if not specs:
        return {level: level for level in levels}
    class_of: dict[str, str | None] = dict.fromkeys(levels)
    rest: list[str | None] = []
    for name, members in (entry for spec in specs for entry in _entries(spec, levels)):
        if members.strip() == "*":
            rest.append(name)
            continue
        found = _members(members, levels)
        if found is None:
            unknown = next(
                part for part in [*members.split("+"), members] if find_label(part, levels) is None
            )
            raise UserError(f"--classes: {unknown_name('class', unknown.strip(), levels)}")
        for level in found:
            merged = name or "+".join(found)
            if class_of[level] not in (None, merged):
                raise UserError(
                    f"--classes puts {level!r} in both {class_of[level]!r} and {merged!r}. Pick one."
                )
            class_of[level] = merged
    return {level: name or ((rest[0] or level) if rest else None) for level, name in class_of.items()}


def _entries(spec: str, levels: list[str]) -> list[tuple[str | None, str]]:
    """(new name, labels) pairs. Labels may hold any of the signs themselves, as `HER2+` and `>=30` do."""
    if find_label(spec, levels) is not None:
        return [(None, spec)]
    name, _, members = spec.partition("=")
    if "," not in name and _members(members, levels):
        return [(name.strip(), members)]
    entries: list[tuple[str | None, str]] = []
    listed = None  # in `tumour=A,B`, B joins the tumours; in `tumour=A+B,C`, C stays apart
    for part in filter(str.strip, re.split(r"[,;]", spec)):
        if "=" in part and find_label(part, levels) is None:
            name, _, members = part.partition("=")
            listed = name.strip() if find_label(members, levels) is not None else None
            entries.append((name.strip(), members))
        else:
            entries.append((listed, part))
    return entries


def _members(text: str, levels: list[str]) -> list[str] | None:
    if (whole := find_label(text, levels)) is not None:
        return [levels[whole]]
    for plus in reversed([match.start() for match in re.finditer(r"\+", text)]):
        first = find_label(text[:plus], levels)
        if first is not None and (others := _members(text[plus + 1 :], levels)):
            return [levels[first], *others]
    return None


def encode_labels(labels: Text, class_of: dict[str, str | None], classes: list[str]) -> np.ndarray:
    """(n,) indices into `classes`; -1 for rows without a label or of a class left out."""
    index: dict[str | None, int] = {name: code for code, name in enumerate(classes)}
    return labels.spread(np.array([index.get(class_of[level], -1) for level in labels.levels], np.int64), -1)


def check_target(column: Column, chosen: bool) -> None:
    """Refuse a target that is a measurement or an identifier, unless classes were `chosen` from it."""
    numbers = np.unique(column.numbers[~np.isnan(column.numbers)])
    distinct = len(numbers) + (len(np.unique(column.text.codes[column.is_word])) if column.text else 0)
    filled = np.count_nonzero(~np.isnan(column.numbers) | column.is_word)
    if not distinct:
        raise UserError(f"The target {column.name!r} is empty. Name the column that holds the classes.")
    too_many = distinct > MOST_CLASSES or (distinct > 10 and distinct > filled / 3)
    if not chosen and (
        len(numbers) > (10 if has_fractions(numbers) else 30) or (too_many and len(numbers) > 10)
    ):
        raise UserError(
            f"The target {column.name!r} is continuous: it has {distinct:,} different numbers. raymeta "
            "predicts classes, so cut it into classes first, or name another column with --target."
        )
    if too_many and (not chosen or distinct > 100 * MOST_CLASSES):
        raise UserError(
            f"The target {column.name!r} has {distinct:,} different values in {filled:,} rows: too many for "
            "classes. Name another column with --target, or keep some values with --classes."
        )


def choose_positive(classes: list[str], counts: np.ndarray, named: str | None) -> tuple[int | None, str]:
    """The positive one of two classes, and why."""
    if len(classes) != 2:
        if named is not None:
            raise UserError(
                f"--positive needs two classes, but there are {listing(classes)}. Merge them with --classes."
            )
        return None, ""
    if named is not None:
        if (index := find_label(named, classes)) is None:
            raise UserError(f"--positive: {unknown_name('class', named, classes)}")
        return index, "as asked"
    first, second = map(_leaning, classes)
    if first != second:
        return int(second > first), "by its name"
    if all(re.fullmatch(r"-?\d+(\.\d+)?", name) for name in classes):
        return int(float(classes[1]) > float(classes[0])), "as the larger number"
    return int(counts[1] <= counts[0]), "as the rarer class"


def _leaning(name: str) -> int:
    """1 for a name that means disease or an event, -1 for one that means its absence."""
    words = " ".join(name_words(name)) or fold(name)
    if _NEGATION.search(words) or _NEGATIVE.search(words) or name.endswith("-"):
        return -1
    return int(_POSITIVE.search(words) is not None or name.endswith("+"))
