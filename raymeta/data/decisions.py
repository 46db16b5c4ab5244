"""What reading a file inferred, as records."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict

Topic = Literal["format", "layout", "join", "outcome", "patients", "columns", "missing", "transform"]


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
