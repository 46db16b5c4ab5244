"""Cycle thresholds of qPCR, which an instrument lists one well a row."""

import re
from dataclasses import dataclass

import numpy as np

from raymeta.data.names import phrase
from raymeta.reading.kinds import read_measurements
from raymeta.reading.spelling import has_fractions
from raymeta.reading.table import Column, Table
from raymeta.wording import counted

MOST_CYCLES = 60  # instruments write 0, -1 or 999 for a well that never amplified
MOST_WELLS = 6  # for a sample and target, where no name says which columns those are
USUAL_CYCLES = (5, 45)  # of a median, which tells a threshold from chest pain or clump thickness
REPLICATE_RANGE = 1.0  # cycles: a factor of two
_CYCLES = re.compile(
    r"((mean|avg|average) )?c ?(t|q|p|rt|\u0442)( (mean|avg|average|values?))?"
)  # ABI's t is Cyrillic
_TARGET = re.compile(r"(target|detector|primers?|amplicon)( ?(id|name|gene))?")
_WELL = re.compile(r"\b(wells?|reps?|repl?icates?|(du|tri)plicates?|pos|position|plate|run)(\d|\b)")


def cycle_column(table: Table) -> Column | None:
    """The column of thresholds. Of `Ct` and `Ct Mean`, the former, which has each well's own."""
    named = [position for position, name in enumerate(table.names) if _CYCLES.fullmatch(phrase(name))]
    for position in sorted(named, key=lambda position: len(table.names[position])):
        column = table.column(position)
        cycles = column.numbers[_amplified(column.numbers)]
        if has_fractions(cycles) and USUAL_CYCLES[0] < np.median(cycles) < USUAL_CYCLES[1]:
            return column
    return None


def _amplified(cycles: np.ndarray) -> np.ndarray:
    return (cycles > 0) & (cycles <= MOST_CYCLES)


def names_targets(name: str) -> bool:
    """In any other table, a column called `target` is the outcome."""
    return _TARGET.fullmatch(phrase(name)) is not None


def names_wells(name: str) -> bool:
    return _WELL.search(phrase(name)) is not None


@dataclass(frozen=True, eq=False)
class Wells:
    """The wells of each sample and target, summed up. Each array is (samples, targets)."""

    means: np.ndarray
    counts: np.ndarray
    failures: np.ndarray  # wells without a value
    ranges: np.ndarray

    @classmethod
    def of(cls, values: Column, samples: np.ndarray, targets: np.ndarray, *, are_cycles: bool) -> "Wells":
        """`samples` and `targets` number each well's, from 0."""
        shape = (samples.max() + 1, targets.max() + 1)
        places = np.ravel_multi_index((samples, targets), shape)
        numbers = read_measurements(values).numbers
        valid = _amplified(numbers) if are_cycles else np.isfinite(numbers)
        size = shape[0] * shape[1]
        counts = np.bincount(places, minlength=size)
        places, numbers = places[valid], numbers[valid]
        measured = np.bincount(places, minlength=size)
        means = np.bincount(places, numbers, size) / np.where(measured, measured, np.nan)
        lowest, highest = means.copy(), means.copy()
        np.fmin.at(lowest, places, numbers)
        np.fmax.at(highest, places, numbers)
        return cls(
            means=means.astype(numbers.dtype).reshape(shape),
            counts=counts.reshape(shape),
            failures=(counts - measured).reshape(shape),
            ranges=(highest - lowest).reshape(shape),
        )

    def describe(self, table: Table) -> None:
        """Record on the wide `table` what was done to the wells."""
        if self.counts.max() > 1:
            apart = int(np.count_nonzero(self.ranges > REPLICATE_RANGE))
            doubt = f"In {counted(apart, 'case')} they differ by more than {REPLICATE_RANGE:g}: check those."
            table.decide(
                "columns",
                "replicates",
                f"Replicate wells, up to {self.counts.max()} for a sample and target, were averaged.",
                evidence=doubt if apart else "",
                details={"most_wells": int(self.counts.max()), "far_apart": apart},
            )
        if self.failures.any():
            table.decide(
                "missing",
                "failed_wells",
                f"Left out {counted(int(self.failures.sum()), 'well')} without a value. "
                "A target with no other well in that sample is missing.",
            )
