"""A table's features in blocks, each with one origin, one transform and one role."""

from collections.abc import Iterable, Sequence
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

    origin: str  # a table. Its blocks have at most one transform other than none
    role: Role = "candidates"
    columns: list[int]
    transform: Transform = Transform()


class Assay(NamedTuple):
    """The features that one transform applies to, whatever their roles."""

    transform: Transform
    columns: np.ndarray  # (features,) bool


def split_into_blocks(assay: Assay, keep: Sequence[int], origin: str = ONE_TABLE) -> list[Block]:
    """The blocks of one file, of which the features `keep` are covariates, in that order."""

    def block(in_assay: bool, role: Role, columns: Iterable[int]) -> Block:
        transform = assay.transform if in_assay else Transform()
        return Block(origin=origin, role=role, columns=list(columns), transform=transform)

    is_candidate = ~np.isin(np.arange(len(assay.columns)), keep)
    blocks = [
        block(in_assay, "candidates", np.flatnonzero(is_candidate & (assay.columns == in_assay)).tolist())
        for in_assay in (True, False)
    ]
    for in_assay, columns in groupby(keep, key=lambda column: bool(assay.columns[column])):
        blocks.append(block(in_assay, "covariates", columns))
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
