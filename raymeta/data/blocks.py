"""A table's features in blocks, each with one origin, one transform and one role."""

from collections.abc import Iterable, Mapping, Sequence
from itertools import groupby
from typing import Literal, NamedTuple

import numpy as np
from pydantic import BaseModel, ConfigDict

from raymeta.preprocessing.transform import Transform

Role = Literal["candidates", "covariates"]
ONE_TABLE = "table"  # the origin of every feature where there is only one


class Block(BaseModel):
    """Features that are treated alike. Candidates compete for the panel; covariates are in every panel."""

    model_config = ConfigDict(frozen=True)

    origin: str  # a table, or one assay of it. Its blocks have at most one transform other than none
    role: Role = "candidates"
    columns: list[int]
    transform: Transform = Transform()

    @property
    def table(self) -> str:
        """Among several tables: the one that it is in. An assay in a table has the origin TABLE:ASSAY."""
        return self.origin.partition(":")[0]


def qualified(origin: str, name: str) -> str:
    """What a column is called if another table has one of its name."""
    return f"{origin}:{name}"


class Assay(NamedTuple):
    """The features that one transform applies to, whatever their roles."""

    transform: Transform
    columns: np.ndarray  # (features,) bool


def split_into_blocks(
    origins: Mapping[str, np.ndarray], assays: Mapping[str, Assay], keep: Sequence[int]
) -> list[Block]:
    """Each origin has its (features,) columns and its assay. `keep` lists the covariates, in their order."""
    kinds: list[Block] = []
    kind_of = np.zeros(len(next(iter(origins.values()))), dtype=int)
    for name, columns in origins.items():
        assay = assays[name]
        for members, transform in ((assay.columns, assay.transform), (columns & ~assay.columns, Transform())):
            kind_of[members] = len(kinds)
            kinds.append(Block(origin=name, columns=[], transform=transform))

    is_candidate = ~np.isin(np.arange(len(kind_of)), keep)
    blocks = [
        block.model_copy(update={"columns": np.flatnonzero(is_candidate & (kind_of == kind)).tolist()})
        for kind, block in enumerate(kinds)
    ]
    for kind, covariates in groupby(keep, key=kind_of.__getitem__):
        blocks.append(kinds[kind].model_copy(update={"columns": list(covariates), "role": "covariates"}))
    return [each for each in blocks if each.columns]


def narrow_blocks(blocks: Iterable[Block], columns: Sequence[int]) -> list[Block]:
    """The blocks of a table that has only these columns, in this order."""
    place = {column: index for index, column in enumerate(columns)}
    narrowed = []
    for block in blocks:
        remaining = [place[column] for column in block.columns if column in place]
        if remaining:
            narrowed.append(block.model_copy(update={"columns": remaining}))
    return narrowed


def assays_of(blocks: Iterable[Block], features: int) -> list[Assay]:
    """One for each origin that has a transform."""
    assays: dict[str, Assay] = {}
    for block in blocks:
        if block.transform.kind != "none":
            assay = assays.setdefault(block.origin, Assay(block.transform, np.zeros(features, dtype=bool)))
            assay.columns[block.columns] = True
    return list(assays.values())
