"""The target's labels to classes: keeping, merging, and which one is positive."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from raymeta.data.names import fold, phrase
from raymeta.errors import UserError, listing, unknown_name
from raymeta.reading.kinds import as_categories, level_keys
from raymeta.reading.table import Column, Text, number_text

_SUBCODE = re.compile(r"\d+\.\d*[1-9]0*")
_FATE = re.compile(r"dead|died|death|deceased|alive|living|surviv|censor|event|relaps|recurr|progress")
_CONTROLS = ("control", "healthy", "normal")
_NEGATION = re.compile(r"\b(no|non\w*|not|without|free)\b")
_NEGATIVE = re.compile(
    r"\b(normal\w*|control\w*|ctrl|ctl|healthy|benign|negative|neg|false|absent|alive|living|survived|adjacent"
    r"|censored|wild ?type|wt|low|good|none|placebo|hc|nc|nein|donors?|volunteers?"
    r"|sham|vehicle|reference|baseline|un(treated|affected|infected|exposed))\b|^[bnf-]$"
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
    entries = [entry for spec in specs for entry in _entries(spec, levels)]
    names_of_rest = []
    for name, members in entries:
        if members.strip() == "*":
            names_of_rest.append(name)
            continue
        found = _members(members, levels)
        if found is None:
            parts = [*members.split("+"), members]
            unknown = next(part for part in parts if find_label(part, levels) is None)
            raise UserError(f"`--classes`: {unknown_name('class', unknown.strip(), levels)}")
        merged = name or "+".join(found)
        for level in found:
            if class_of[level] not in (None, merged):
                raise UserError(
                    f"`--classes` puts {level!r} in both {class_of[level]!r} and {merged!r}. Pick one."
                )
            class_of[level] = merged
    if not names_of_rest:
        return class_of
    # A bare * keeps each of the other labels as a class of its own.
    return {level: name or names_of_rest[0] or level for level, name in class_of.items()}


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
    """The labels that `text` joins with plus signs; None if it names another."""
    whole = find_label(text, levels)
    if whole is not None:
        return [levels[whole]]
    # From the right, so that `HER2++A` begins with `HER2+`.
    for plus in reversed([match.start() for match in re.finditer(r"\+", text)]):
        first = find_label(text[:plus], levels)
        others = None if first is None else _members(text[plus + 1 :], levels)
        if first is not None and others:
            return [levels[first], *others]
    return None


def encode_labels(labels: Text, class_of: dict[str, str | None], classes: list[str]) -> np.ndarray:
    """(n,) indices into `classes`; -1 for rows without a label or of a class left out."""
    index: dict[str | None, int] = {name: code for code, name in enumerate(classes)}
    by_level = np.array([index.get(class_of[level], -1) for level in labels.levels], dtype=np.int64)
    return labels.spread(by_level, -1)


def class_levels(column: Column, known: Sequence[str] = ()) -> Text:
    """The labels in `column`. Codes such as 1.1 and 1.10 stay apart, here or among the `known` labels."""
    spellings = {each for each in (*column.cells.levels, *known) if _SUBCODE.fullmatch(each)}
    if len({float(each) for each in spellings}) < len(spellings):
        column = replace(column, numbers=np.full(len(column.numbers), np.nan), text=column.cells)
    return as_categories(column)


def choose_positive(classes: list[str], counts: np.ndarray, named: str | None) -> tuple[int | None, str]:
    """The positive one of two classes, and why."""
    if len(classes) != 2:
        if named is not None:
            raise UserError(
                f"`--positive` needs two classes, but there are {listing(classes)}. "
                "Merge them with `--classes`."
            )
        return None, ""
    if named is not None:
        index = find_label(named, classes)
        if index is None:
            raise UserError(f"`--positive`: {unknown_name('class', named, classes)}")
        return index, "as asked"
    first, second = map(_leaning, classes)
    if first != second:
        return int(second > first), "by its name"
    if all(re.fullmatch(r"-?\d+(\.\d+)?", name) for name in classes):
        return int(float(classes[1]) > float(classes[0])), "as the larger number"
    return int(counts[1] <= counts[0]), "as the rarer class, since the names do not tell"


def _leaning(name: str) -> float:
    """1 for a name that means disease or an event, -1 for one that means its absence."""
    words = phrase(name) or fold(name)
    if _NEGATION.search(words) or _NEGATIVE.search(words) or name.endswith("-"):
        return -1
    if _POSITIVE.search(words) or name.endswith("+"):
        return 1
    return -0.5 if any(_abbreviates(words, word) for word in _CONTROLS) else 0


def _abbreviates(short: str, word: str) -> bool:
    """As CN, ctr and HE do: the first letter, then some of the others in their order."""
    letters = iter(word)
    return len(short) > 1 and short[0] == word[0] and all(letter in letters for letter in short)


def names_fate(label: str) -> bool:
    """Whether a class is one of follow-up, such as `Dead` or `no-recurrence`."""
    return _FATE.search(label.casefold()) is not None
