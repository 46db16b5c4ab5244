"""Where each feature comes from: one of several tables, one of a table's assays, or the labels file."""

from typing import NamedTuple

import numpy as np

from raymeta.reading.features import Features
from raymeta.reading.table import Part


class Origin(NamedTuple):
    name: str
    columns: np.ndarray  # (p,) bool
    part: Part  # the table that it is in
    evidence: str = ""  # why it is an assay of its own, if it shares that table


def split_into_assays(features: Features, whole: Origin) -> list[Origin]:
    return [whole]
