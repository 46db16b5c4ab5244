"""What `MetaSearch` saves: JSON, whatever Tune calls the file."""

import json
from dataclasses import dataclass
from typing import Any, Self

from raymeta.errors import UserError
from raymeta.spaces.plain_data import Codec
from raymeta.tune.param_space import ParamSpace

FORMAT = 1


@dataclass
class SavedExperiment:
    """An experiment as plain data. A later release must be able to read it."""

    param_space: Any  # as a `Codec` writes it
    objectives: dict[str, Any]
    seed: int
    evaluations: int | None
    has_pauses: bool
    live: dict[str, Any]  # by Tune's id
    logs: list[list[dict[str, Any]]]  # the events of each cell's search
    steps: int | None = None
    format: int = FORMAT

    def to_json(self) -> str:
        return json.dumps(vars(self), allow_nan=False)

    @classmethod
    def from_json(cls, text: str | bytes, source: object) -> Self:
        try:
            fields = json.loads(text)
            saved = cls(**fields) if fields["format"] <= FORMAT else None
        except (ValueError, LookupError, TypeError) as error:
            raise UserError(f"{source} is damaged, or is not the state of a MetaSearch.") from error
        if saved is None:
            raise UserError(f"{source} was written by a later raymeta. Upgrade to read it.")
        return saved

    def read_param_space(self) -> ParamSpace:
        return ParamSpace(Codec(None).read(self.param_space))
