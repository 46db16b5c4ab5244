"""The patients' outcomes, one tumour sample each, and how the panel's features go with them."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from raymeta.analysis.survival import survival_tables
from raymeta.data.dataset import Dataset
from raymeta.data.events import read_events, read_times
from raymeta.data.names import counted, fold
from raymeta.errors import UserError, listing, unknown_name
from raymeta.studies.explain.clinical import TCGA, Clinical
from raymeta.studies.explain.parts import Part

_FIRST_NORMAL_TYPE = 10  # TCGA's sample types: 01 to 09 are tumours, 01 the primary one
_EVENTS_A_TERM = 10


@dataclass(frozen=True)
class Outcomes:
    """Each array has an entry for each patient."""

    samples: np.ndarray
    time: np.ndarray
    event: np.ndarray
    terms: pd.DataFrame | None
    columns: tuple[str, str]  # the names of the time and the event
    notes: list[str]

    @classmethod
    def read(
        cls,
        clinical: Clinical,
        dataset: Dataset,
        *,
        time: str,
        event: str,
        event_values: Sequence[str],
        adjust: Sequence[str],
        tumours: Sequence[str],
    ) -> "Outcomes":
        time_column, event_column = clinical.column(time, "--time"), clinical.column(event, "--event")
        times, (events, _, _, meaning) = read_times(time_column), read_events(event_column, event_values)
        listed, known = clinical.rows >= 0, np.isfinite(times) & (times >= 0) & ~np.isnan(events)
        samples = _one_tumour_each(dataset, listed & known, tumours)
        count = int(events[samples].sum())
        if count < 2:
            raise UserError(
                f"Survival needs at least two events, and the {counted(len(samples), 'patient')} with a "
                f"tumour sample, a time and a status have {count}. Check --time, --event-value and --tumour."
            )
        classes = pd.Series(np.array(dataset.classes)[dataset.labels[samples]]).value_counts()
        sizes = ", ".join(f"{size:,} of class {name}" for name, size in classes.head(12).items())
        notes = [
            *clinical.notes,
            f"One sample for each of {len(samples):,} patients is used ({sizes}), with {count:,} events.",
            meaning,
        ]
        if unknown := int((listed & ~known).sum()):
            notes.append(
                f"Left out for a missing status, or a missing or negative time: {counted(unknown, 'sample')}."
            )
        terms = clinical.terms(adjust, "--adjust", dataset, samples) if adjust else None
        if terms is not None:
            complete = terms.notna().all(axis=1)
            notes.append(
                f"Adjusted for {listing(terms.columns)}, on the {complete.sum():,} patients with a value."
            )
        if count < _EVENTS_A_TERM * (1 + (0 if terms is None else terms.shape[1])):
            notes.append(
                f"With fewer than {_EVENTS_A_TERM} events for each term, the hazard ratios are unreliable."
            )
        names = (time_column.name, event_column.name)
        return cls(samples, times[samples], events[samples] == 1, terms, names, notes)

    def test(self, dataset: Dataset, ranked: list[int]) -> Part:
        values = pd.DataFrame(
            dataset.values[self.samples[:, None], ranked], columns=[dataset.names[each] for each in ranked]
        )
        numeric = ~np.isin(ranked, list(dataset.categories))
        usable = numeric & (values.nunique() > 1).to_numpy() & ~values.columns.isin(self.columns)
        if not usable.any():
            raise UserError("No numeric feature of the panel varies among these patients. Leave out --time.")
        terms = None if self.terms is None else self.terms.to_numpy()
        tests, curves = survival_tables(values.loc[:, usable], self.time, self.event, terms)
        skipped = (
            f"Not tested, being categorical, constant or the outcome: {listing(values.columns[~usable])}."
        )
        notes = self.notes + [skipped] * (not usable.all())
        return Part({"notes": notes, "time": self.columns[0]}, {"survival": tests, "survival_curves": curves})


def _one_tumour_each(dataset: Dataset, usable: np.ndarray, tumours: Sequence[str]) -> np.ndarray:
    """For each patient, the first `usable` sample of a tumour; with TCGA barcodes, the primary one first."""
    codes = {fold(name): code for code, name in enumerate(dataset.classes)}
    for name in tumours:
        if fold(name) not in codes:
            raise UserError(f"--tumour: {unknown_name('class', name, dataset.classes)}")
    if tumours:
        usable = usable & np.isin(dataset.labels, [codes[fold(name)] for name in tumours])
    types = np.array(
        [int(match[2] or 0) if (match := TCGA.match(sample)) else 0 for sample in dataset.samples]
    )
    table = pd.DataFrame({"patient": dataset.patients, "label": dataset.labels, "type": types})
    table = table[usable & (types < _FIRST_NORMAL_TYPE)]
    if not tumours and not types.any() and table.groupby("patient")["label"].nunique().max() > 1:
        raise UserError(
            "Survival uses one tumour sample for each patient, and some patients have samples in several "
            f"classes. Name the tumour classes with --tumour, from {listing(dataset.classes)}."
        )
    return np.sort(table.sort_values("type", kind="stable").drop_duplicates("patient").index)
