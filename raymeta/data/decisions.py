"""What reading a file inferred, as records."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping, Sequence
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

from raymeta.errors import listing

Topic = Literal["format", "layout", "join", "outcome", "patients", "columns", "missing", "transform"]
_CHANGE_SCORES = ("outcome", "join", "patients", "columns", "missing", "transform")


class Decision(BaseModel):
    """One inference. Code reads `topic`, `choice` and `details`; the sentences are for people."""

    model_config = ConfigDict(frozen=True)

    topic: Topic
    choice: str  # a short fixed word for what was decided, such as "by_id" or "log"
    summary: str  # what was decided, as a sentence
    evidence: str = ""  # why, as a sentence
    option: str | None = None  # the `DataOptions` field that overrides it
    details: dict[str, Any] = {}

    def __str__(self) -> str:
        override = f"--{self.option.replace('_', '-')} overrides this." if self.option else ""
        return " ".join(filter(None, (self.summary, self.evidence, override)))


def as_decisions(entries: Iterable[str | Decision], topic: Topic) -> list[Decision]:
    """`entries` as records. A bare sentence reports a slip in the file, which no option changes."""
    return [
        each if isinstance(each, Decision) else Decision(topic=topic, choice="note", summary=each)
        for each in entries
    ]


def columns_left_out(reasons: Mapping[str, str], keepable: Collection[str] = ()) -> list[Decision]:
    """One record for each reason in `reasons`, which maps a column to why it is no feature."""
    by_reason = defaultdict(list)
    for name, reason in reasons.items():
        by_reason[reason].append(name)
    return [
        Decision(
            topic="columns",
            choice="left_out",
            summary=f"Left out {listing(names, 8)}: {reason}.",
            option="keep" if reason in keepable else None,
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
    spread = "from {low:,.6g} to {high:,.6g}, median {median:,.6g}".format(**reading["outcome"])
    if reading["task"] == "regression":
        return f"a number {spread}"
    return "{events:,} events and {censored:,} censored; {time!r} runs ".format(**reading["outcome"]) + spread
