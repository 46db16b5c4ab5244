"""Names of columns, features and samples, however they are spelt."""

import re
import unicodedata
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache

PROBE_PREFIX = re.compile(r"^\d+\s*:\s+|^x\d+\.{3}")  # "4040 : hsa-miR-9-5p", and R's spelling of it
_R_PREFIX = re.compile(r"^x(?=\d)")
_ENSEMBL_VERSION = re.compile(r"^(ens[a-z]*\d{6,})\.\d+$")
_HUMAN = re.compile(r"^hsa[\W_]*(?=mir|let)")
_BETWEEN_DIGITS = re.compile(r"(?<=\d)[\W_]+(?=\d)")
_PUNCTUATION = re.compile(r"[^\w+*~<>%-]|_|-(?=\w)|(?<= )-(?= )")


def fold(text: str) -> str:
    """`text` without the differences that typing makes: letter case, spaces, width and a final full stop."""
    folded = " ".join(unicodedata.normalize("NFKC", text).casefold().split())
    return folded.removesuffix(".") or folded


@lru_cache(maxsize=1 << 17)  # each look-up in a wide table asks for all of its names
def name_key(name: str) -> str:
    """One key for every spelling of a name.

    `hsa-miR-21-5p`, `hsa.miR.21.5p`, `miR-21-5p` and `4040 : hsa-miR-21-5p` agree, as do `Mean radius` and
    `mean_radius`. `miR-1-1` and `miR-11`, `CD4+` and `CD4-`, and `miR-21` and `miR-21*` stay apart.
    """
    key = _R_PREFIX.sub("", PROBE_PREFIX.sub("", fold(name)))
    key = _HUMAN.sub("", _ENSEMBL_VERSION.sub(r"\1", key))
    return _PUNCTUATION.sub("", _BETWEEN_DIGITS.sub("~", key)) or key


def is_mirna(name: str) -> bool:
    """Whether `name` is that of a microRNA, of any species."""
    return re.match(r"([a-z]{3,4})?(mir|let)\d", name_key(name)) is not None


def match_names(wanted: Sequence[str], available: Sequence[str]) -> list[list[int]]:
    """For each wanted name, where it is in `available`: as it is spelt, or else by `name_key`."""
    exact = _positions(available)
    matches = [exact.get(name, []) for name in wanted]
    if all(matches):
        return matches
    # A name that matches exactly is not given to another, and two names of one key are given nothing.
    taken = set(wanted)
    loose = _positions("" if name in taken else name_key(name) for name in available)
    keys = {index: name_key(name) for index, name in enumerate(wanted) if not matches[index]}
    uses = Counter(keys.values())
    for index, key in keys.items():
        if key and uses[key] == 1:
            matches[index] = loose.get(key, [])
    return matches


def count_found(wanted: Sequence[str], available: Sequence[str]) -> int:
    return sum(map(bool, match_names(wanted, available)))


def _positions(names: Iterable[str]) -> dict[str, list[int]]:
    positions = defaultdict(list)
    for index, name in enumerate(names):
        positions[name].append(index)
    return dict(positions)


def make_unique(names: Sequence[str]) -> list[str]:
    """Repeats become `name.1`, `name.2`, ..., as in R and pandas."""
    taken = set(names)
    last_number: dict[str, int] = {}
    unique = []
    for name in names:
        if name not in last_number:
            last_number[name] = 0
            unique.append(name)
            continue
        candidate = name
        while candidate in taken:
            last_number[name] += 1
            candidate = f"{name}.{last_number[name]}"
        taken.add(candidate)
        unique.append(candidate)
    return unique


def phrase(name: str) -> str:
    """The `name_words` with a space between them, for patterns to search."""
    return " ".join(name_words(name))


def name_words(name: str) -> list[str]:
    """The words of a column name, in lower case: `PatientID` and `patient_id` give patient, id."""
    composed = unicodedata.normalize("NFC", name)  # a separate accent would cut its word in two
    return re.findall(r"[^\W_]+|#", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", composed).casefold())
