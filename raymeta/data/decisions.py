"""What reading a file inferred, as records."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from raymeta.errors import listing

Topic = Literal["format", "layout", "join", "rows", "outcome", "patients", "columns", "missing", "transform"]
_CHANGE_SCORES = ("outcome", "join", "rows", "patients", "columns", "missing", "transform")
_KINDS = ("none", "log", "counts", "cpm")


class Decision(BaseModel):
    """One inference about a file. Programs read `topic`, `choice` and `details`, and people the sentences.

    Attributes
    ----------
    topic : {"format", "layout", "join", "rows", "outcome", "patients", "columns", "missing", "transform"}
        What it is about.
    choice : str
        A fixed word for what was decided, such as "by_id", "near_copies" or "left_out".
    summary, evidence : str
        What was decided and why, as sentences. Their wording may change between releases.
    option : str or None
        The field of `DataOptions` that overrides the decision, if there is one.
    details : dict
        Values for programs, such as the "columns" left out or the number of "patients".
    """

    model_config = ConfigDict(frozen=True)

    topic: Topic
    choice: str
    summary: str
    evidence: str = ""
    option: str | None = None
    details: dict[str, Any] = {}

    def about(self, block: str) -> "Decision":
        """The same, said of one among several blocks."""
        update = {"summary": f"{block}: {self.summary}", "details": self.details | {"block": block}}
        return self.model_copy(update=update)

    def __str__(self) -> str:
        override = f"--{self.option.replace('_', '-')} overrides this." if self.option else ""
        return " ".join(filter(None, (self.summary, self.evidence, override)))


@dataclass(frozen=True)
class EarlierReading:
    """What a fit made of its table. Reading that table again repeats it, and asks no new questions."""

    task: str
    classes: list[str]
    positive: str | None
    class_of_blanks: str | None  # the class that rows without a label had, if they were not left out
    dropped: dict[str, str]
    transform: Decision | None  # of the only assay; with several, their values decide again

    @classmethod
    def of(cls, reading: Mapping[str, Any]) -> "EarlierReading":
        """From `Dataset.describe()`."""
        decisions = [Decision(**each) for each in reading["decisions"]]
        transforms = [each for each in decisions if each.topic == "transform" and each.choice in _KINDS]
        blanks = [each.details["name"] for each in decisions if each.choice == "class_of_blanks"]
        return cls(
            task=reading["task"],
            classes=list(reading["classes"]),
            positive=reading["positive"],
            class_of_blanks=blanks[0] if blanks else None,
            dropped=reading["dropped"],
            transform=transforms[0] if transforms and "block" not in transforms[0].details else None,
        )


def as_decisions(entries: Iterable[str | Decision], topic: Topic) -> list[Decision]:
    """`entries` as records. A bare sentence reports a slip in the file, which no option changes."""
    return [
        each if isinstance(each, Decision) else Decision(topic=topic, choice="note", summary=each)
        for each in entries
    ]


def columns_left_out(reasons: Mapping[str, str], guesses: Collection[str] = ()) -> list[Decision]:
    """One record for each reason in `reasons`, which maps a column to why it is no feature.

    The user can overrule the reasons that are `guesses`.
    """
    by_reason = defaultdict(list)
    for name, reason in reasons.items():
        by_reason[reason].append(name)
    return [
        Decision(
            topic="columns",
            choice="left_out",
            summary=f"Left out {listing(names, 8)}: {reason}.",
            option="allow" if reason in guesses else None,
            details={"columns": names, "reason": reason},
        )
        for reason, names in by_reason.items()
    ]


def briefing(decisions: Sequence[Decision]) -> list[str]:
    """A line for each of the decisions that could change a score, under the name of its topic."""
    return [
        f"{topic.capitalize() + ':':<11}{each}"
        for topic in _CHANGE_SCORES
        for each in decisions
        if each.topic == topic and each.choice != "note"
    ]


def outcome_text(reading: Mapping[str, Any]) -> str:
    """A number's range or a survival outcome's counts, from `Dataset.describe()`. Empty for classes."""
    if reading["task"] == "classification":
        return ""
    outcome = reading["outcome"]
    spread = f"from {outcome['low']:,.6g} to {outcome['high']:,.6g}, median {outcome['median']:,.6g}"
    if reading["task"] == "regression":
        return f"a number {spread}"
    counts = f"{outcome['events']:,} events and {outcome['censored']:,} censored"
    return f"{counts}; {outcome['time']!r} runs {spread}"
