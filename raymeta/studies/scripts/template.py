"""A command with places for its settings, and the ranges that `--set` gives them."""

import hashlib
import math
import re
import shlex
import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from raymeta.errors import UserError, unknown_name
from raymeta.spaces import Categorical, Dimension, Integer, Real

TRIAL = "trial"  # the place for a trial's number
NAME = r"[^\W\d][\w./-]*"
PLACE = re.compile(rf"\{{({NAME})\}}")
# Braces elsewhere may be JSON or code. These can only be meant for a setting: {name} and --option={name}.
SURE_PLACE = re.compile(rf"(?:[-+]*{NAME}=)?{PLACE.pattern}")
SETTING = re.compile(rf"\s*(?P<name>{NAME})\s*=\s*(?P<kind>\w+)\s*\((?P<inside>.*)\)\s*", re.DOTALL)
SCRIPT_SUFFIXES = (".py", ".sh", ".r", ".jl", ".js")


class Kind(NamedTuple):
    is_whole: bool
    log: bool
    has_step: bool


KINDS = {  # as in Ray Tune
    "uniform": Kind(is_whole=False, log=False, has_step=False),
    "loguniform": Kind(is_whole=False, log=True, has_step=False),
    "quniform": Kind(is_whole=False, log=False, has_step=True),
    "qloguniform": Kind(is_whole=False, log=True, has_step=True),
    "randint": Kind(is_whole=True, log=False, has_step=False),
    "lograndint": Kind(is_whole=True, log=True, has_step=False),
    "qrandint": Kind(is_whole=True, log=False, has_step=True),
    "qlograndint": Kind(is_whole=True, log=True, has_step=True),
}


@dataclass(frozen=True)
class Setting:
    name: str
    dimension: Dimension
    spellings: Mapping[Any, str] = field(default_factory=dict)  # of its choices, as they were typed

    def argument(self, value: Any) -> str:
        if self.spellings:
            return self.spellings[value]
        if isinstance(value, float) and value < 0:  # argparse would take -1e-05 for an option
            return np.format_float_positional(value, trim="0")
        return str(value)


class Template:
    """Refuses a setting that has no place in the command, and a place that has no setting."""

    def __init__(self, arguments: Sequence[str], settings: Sequence[str]) -> None:
        self.arguments = list(arguments)
        self._settings: dict[str, Setting] = {}
        for setting in map(parse_setting, settings):
            if setting.name in self._settings:
                raise UserError(f"`--set` gives {setting.name!r} twice.")
            self._settings[setting.name] = setting
        self._check_program()
        self._check_places()

    @property
    def space(self) -> dict[str, Dimension]:
        """By name, so that the order of the options does not make another search."""
        return {name: self._settings[name].dimension for name in sorted(self._settings)}

    def filled(self, parameters: Mapping[str, Any], trial: int) -> list[str]:
        """The command of one trial. A value never splits an argument, and is never searched for places."""
        texts = {TRIAL: str(trial)}
        texts |= {name: setting.argument(parameters[name]) for name, setting in self._settings.items()}
        return [PLACE.sub(lambda place: texts.get(place[1], place[0]), each) for each in self.arguments]

    def script_digests(self) -> dict[str, str]:
        """A hash of each script that the command names."""
        paths = [Path(each) for each in self.arguments if each.lower().endswith(SCRIPT_SUFFIXES)]
        digests = {}
        for path in paths:
            try:
                digests[f"the source of {path}"] = hashlib.sha256(path.read_bytes()).hexdigest()[:16]
            except OSError:  # it is no file, or is found only on the workers
                continue
        return digests

    def _check_program(self) -> None:
        program = self.arguments[0]
        if len(self.arguments) == 1 and " " in program and shutil.which(program) is None:
            raise UserError(f"No shell runs the command, so write it without quotes: -- {program}")

    def _check_places(self) -> None:
        for argument in self.arguments:
            place = SURE_PLACE.fullmatch(argument)
            if place and place[1] not in (*self._settings, TRIAL):
                raise unknown_name("setting", place[1], self._settings)
        placed = {name for argument in self.arguments for name in PLACE.findall(argument)}
        for name in self._settings:
            if name not in placed:
                raise UserError(
                    f"The command has no {{{name}}}, so that setting would change nothing. "
                    f"Put it where its value goes, as in --{name} {{{name}}}"
                )


def parse_setting(text: str) -> Setting:
    """Read `lr=loguniform(1e-5,1)` or `solver=choice(sgd,adam)`."""
    parts = SETTING.fullmatch(text)
    if parts is None:
        raise UserError(
            f"`--set` takes a name and a range, not {text!r}. "
            "Examples are 'lr=loguniform(1e-5,1)' and 'solver=choice(sgd,adam)'."
        )
    name, kind = parts["name"], parts["kind"]
    try:
        items = _items(parts["inside"])
        if kind == "choice":
            spellings = _choices(items)
            return Setting(name, Categorical(list(spellings)), spellings)
        if kind not in KINDS:
            raise unknown_name("range", kind, [*KINDS, "choice"])
        return Setting(name, _range(KINDS[kind], items))
    except ValueError as error:
        raise UserError(f"Cannot search {text!r}: {error}") from error


def _items(inside: str) -> list[str]:
    """Commas part them, except within quotes. They may stand in a list's brackets, as in Python."""
    inside = inside.strip()
    if re.fullmatch(r"\[[^][]*\]", inside):
        inside = inside[1:-1]
    lexer = shlex.shlex(inside, posix=True)
    lexer.whitespace, lexer.whitespace_split = ",", True
    lexer.commenters = lexer.escape = ""
    items = [item.strip() for item in lexer]
    for item in items:
        if item.count("[") != item.count("]") or item.count("(") != item.count(")"):
            raise UserError('put a choice that holds a comma in quotes, as in choice("[64,32]","[64]").')
    return items


def _choices(items: list[str]) -> dict[Any, str]:
    """The text of each value. Numbers are searched as numbers, since those have an order."""
    texts = list(dict.fromkeys(items))
    numbers = [_number(text) for text in texts]
    if None in numbers or len(set(numbers)) < len(texts):
        return {text: text for text in texts}
    return dict(zip(numbers, texts, strict=True))


def _range(kind: Kind, items: list[str]) -> Real:
    numbers = [number for number in map(_number, items) if number is not None]
    if not len(numbers) == len(items) == 2 + kind.has_step:
        raise UserError(f"give {'low, high and step' if kind.has_step else 'low and high'}, as numbers.")
    low, high = numbers[:2]
    step = numbers[2] if kind.has_step else None
    if not kind.is_whole:
        return Real(float(low), float(high), kind.log, step)
    if any(number != int(number) for number in numbers):
        raise UserError("give whole numbers.")
    if step is not None:
        return Integer(int(low), int(high), kind.log, int(step))
    if low >= high:
        raise UserError("the upper end is left out, as in Tune and NumPy, so it must be above the lower.")
    return Integer(int(low), int(high) - 1, kind.log)


def _number(text: str) -> float | None:
    for kind in (int, float):
        try:
            number = kind(text)
        except ValueError:
            continue
        return number if math.isfinite(number) else None
    return None
