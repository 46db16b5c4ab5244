"""All that is needed to read new samples as the training file was read. It holds no training rows."""

from collections.abc import Iterable
from typing import Literal

from pydantic import BaseModel, ConfigDict

Task = Literal["classification", "regression", "survival"]


class Transform(BaseModel):
    """What is done to the measurements of each sample, on its own."""

    model_config = ConfigDict(frozen=True)

    kind: Literal["none", "log", "counts"] = "none"
    library: list[str] = []  # counts: the features whose sum is a sample's library size
    size: float = 1e6  # counts: the library size that every sample is scaled to
    thinned: bool = False  # counts: deeper samples are first drawn down to that size


class Recipe(BaseModel):
    """The lists from `features` to `high` have one entry a feature. Statistics follow the transform."""

    model_config = ConfigDict(frozen=True)

    features: list[str]
    positions: list[int]  # in the training file, for files without a header; -1 if it came from elsewhere
    transformed: list[bool]
    mean: list[float]
    spread: list[float]
    low: list[float]
    high: list[float]
    categories: dict[str, list[str]]
    transform: Transform
    width: int  # columns of the training file
    target: str | None  # for survival, the event column
    target_position: int | None
    other_positions: list[int]  # of the columns that were not features, the target among them
    sample_column: str | None
    classes: list[str]
    class_of: dict[str, str | None]  # each label of the training file: its class, or None if left out
    decimal: Literal["auto", "point", "comma"]
    task: Task = "classification"
    time: str | None = None
    event_values: list[str] = []
    censored_values: list[str] = []

    def for_features(self, names: Iterable[str]) -> "Recipe":
        """The recipe that reads only `names`, in that order."""
        index = {name: column for column, name in enumerate(self.features)}
        chosen = [index[name] for name in names]
        fields = ("features", "positions", "transformed", "mean", "spread", "low", "high")
        update: dict = {field: [getattr(self, field)[column] for column in chosen] for field in fields}
        kept = [name for name in update["features"] if name in self.categories]
        update["categories"] = {name: self.categories[name] for name in kept}
        if not any(update["transformed"]):
            update["transform"] = Transform()
        return self.model_copy(update=update)
