"""What happens in a search, as records and as plain data. Replaying them restores the search."""

import base64
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from raymeta.errors import UserError
from raymeta.search.trial import State, Trial

FORMAT = 1
NUMBER, ARRAY = "$number", "$array"  # mark what JSON has no form for


@dataclass
class Started:
    """The first event: what is searched."""

    space: Any  # as `to_data` gives it
    mode: str | Sequence[str]
    seed: int
    steps: int | None
    about: Mapping[str, Any]  # whatever else decides the values, such as a digest of the data
    version: str
    format: int = FORMAT

    def refuse_other(self, wanted: "Started", place: str) -> None:
        """The values of another search must not be mixed with these."""
        changes = ["the space"] if self.space != wanted.space else []
        for name in ("mode", "seed", "steps"):
            stored, given = getattr(self, name), getattr(wanted, name)
            if stored != given:
                changes.append(f"{name} (was {stored!r}, is {given!r})")
        # What only one side knows of, such as a parameter that a later release has added, is no change.
        changes += [name for name, stored in self.about.items() if wanted.about.get(name, stored) != stored]
        if changes:
            raise UserError(
                f"{place} holds another search. These differ: {', '.join(changes)}. "
                "Give what it was started with, or choose another `--out`."
            )


@dataclass
class RoundStarted:
    """A new sampler takes over, and is told of every trial so far."""

    optimizer: str  # as it was named
    sampler: str  # what that stood for
    seed: int
    objectives: int
    waits: bool
    start: int  # the trials that had been handed out before
    end: int  # and those that will have been when its budget is spent
    budget: int | None = None  # of the whole search, if it has one


@dataclass
class Queued:
    """Parameters from outside, which are to be tried next."""

    number: int
    parameters: Any  # as the space's `dump` gives them


@dataclass
class Asked:
    """A trial was handed out. One that the log holds already has no `parameters` here."""

    number: int
    owner: str
    basis: int = 0
    parameters: Any = None
    point: Sequence[float] | None = None
    memo: Any = None  # the sampler's


@dataclass
class Released:
    """A running trial is free to be handed out again."""

    number: int


@dataclass
class Reported:
    number: int
    step: float
    value: float


@dataclass
class Told:
    number: int
    state: str
    values: Sequence[float] = ()
    constraints: Sequence[float] = ()
    fidelity: float | None = None
    seconds: float = 0.0
    error: str | None = None
    details: dict[str, Any] = field(default_factory=dict)

    @staticmethod
    def of(trial: Trial) -> "Told":
        outcome = str(trial.state), trial.values, trial.constraints
        return Told(trial.number, *outcome, trial.fidelity, trial.seconds, trial.error, trial.details)

    def enter(self, trial: Trial) -> Trial:
        trial.state, trial.error = State(self.state), self.error
        trial.values, trial.constraints = tuple(self.values), tuple(self.constraints)
        trial.fidelity, trial.seconds, trial.details = self.fidelity, self.seconds, self.details
        return trial


@dataclass
class Added(Told):
    """A result from outside, which costs none of the budget."""

    parameters: Any = None


@dataclass
class Finished:
    """The search came to its end. It may still be extended."""

    reason: str  # as `MinimizeResult.stopped` gives it
    chosen: int | None = None  # the number of the trial that was put to use, if that is not the best


@dataclass
class Restarted:
    """The search begins anew, as all its trials had failed. The events before this no longer count."""


Event = Started | RoundStarted | Queued | Asked | Released | Reported | Told | Finished | Restarted
NAMES: dict[type, str] = {
    Started: "started",
    RoundStarted: "round",
    Queued: "queued",
    Asked: "asked",
    Released: "released",
    Reported: "reported",
    Told: "told",
    Added: "added",
    Finished: "finished",
    Restarted: "restarted",
}
KINDS = {name: kind for kind, name in NAMES.items()}


def as_line(event: Event) -> str:
    """One line of strict JSON."""
    record = {"event": NAMES[type(event)], **vars(event)}
    try:
        return _ENCODER.encode(record)
    except ValueError:  # NaN or infinity, which are too rare to look for in every event
        return _ENCODER.encode(_marking_numbers(record))


def from_line(line: str) -> Event:
    """Raises ValueError, KeyError or TypeError if the line is no event."""
    record = _DECODER.decode(line)
    kind: Any = KINDS[record["event"]]
    return kind(**{name: record[name] for name in kind.__dataclass_fields__ if name in record})


def _marking_numbers(value: Any) -> Any:
    if isinstance(value, Mapping):
        return {key: _marking_numbers(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_marking_numbers(item) for item in value]
    if isinstance(value, float | np.floating) and not math.isfinite(value):
        return {NUMBER: str(value)}
    return value


def _marking_array(value: Any) -> Any:
    if isinstance(value, np.generic):
        return value.item()
    if not isinstance(value, np.ndarray) or value.dtype.hasobject:
        raise UserError(f"A stored trial can hold only plain data and arrays, not {type(value).__name__}.")
    return {ARRAY: base64.b64encode(value.tobytes()).decode(), "dtype": value.dtype.str, "shape": value.shape}


def _unmarked(record: dict[str, Any]) -> Any:
    if NUMBER in record:
        return float(record[NUMBER])
    if ARRAY in record:
        return np.frombuffer(base64.b64decode(record[ARRAY]), record["dtype"]).reshape(record["shape"]).copy()
    return record


_ENCODER = json.JSONEncoder(allow_nan=False, separators=(",", ":"), default=_marking_array)
_DECODER = json.JSONDecoder(object_hook=_unmarked)
