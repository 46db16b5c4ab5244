"""The patients' outcomes, one tumour sample each, and how the panel's features go with them."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from raymeta.analysis.association import survival_tables
from raymeta.data.dataset import Dataset
from raymeta.data.names import fold
from raymeta.errors import UserError, listing, unknown_name
from raymeta.reading.inference.events import read_follow_up
from raymeta.reading.joins.spellings import TCGA
from raymeta.studies.explain.analysis import Analysis
from raymeta.studies.explain.clinical import Clinical
from raymeta.wording import counted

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
        time_column, event_column = clinical.column(time, "`--time`"), clinical.column(event, "`--event`")
        follow_up = read_follow_up(time_column, event_column, event_values)
        times, events = follow_up.times, follow_up.status
        listed, known = clinical.rows >= 0, np.isfinite(times) & (times >= 0) & ~np.isnan(events)
        samples = _one_tumour_each(dataset, listed & known, tumours)
        count = int(events[samples].sum())
        if count < 2:
            raise UserError(
                f"Survival needs at least two events, and the {counted(len(samples), 'patient')} with a "
                f"tumour sample, a time and a status have {count}. "
                "Check `--time`, `--event-value` and `--tumour`."
            )
        used = f"One sample for each of {len(samples):,} patients is used"
        if dataset.classes:
            classes = pd.Series(np.array(dataset.classes)[dataset.labels[samples]]).value_counts().head(12)
            used += f" ({', '.join(f'{size:,} of class {name}' for name, size in classes.items())})"
        notes = [*clinical.notes, f"{used}, with {count:,} events."]
        notes += [decision.summary for decision in follow_up.decisions]
        unknown = int((listed & ~known).sum())
        if unknown:
            notes.append(
                f"Left out for a missing status, or a missing or negative time: {counted(unknown, 'sample')}."
            )
        names = (time_column.name, event_column.name)
        found = cls(samples, times[samples], events[samples] == 1, None, names, notes)
        return found._adjusted(clinical, dataset, adjust)

    @classmethod
    def of_fit(cls, clinical: Clinical | None, dataset: Dataset, adjust: Sequence[str]) -> "Outcomes":
        """The outcome that a fit of survival predicts."""
        samples = one_sample_each(dataset, np.ones(len(dataset.y), dtype=bool))
        y, names = dataset.y[samples], (str(dataset.schema.time), str(dataset.schema.target))
        notes = [
            f"One sample for each of {len(y):,} patients is used, with {y['event'].sum():,} events.",
            "The panel was chosen on these same outcomes, so its ratios are too far from 1, and its "
            "p-values are no independent confirmation. The held-out risk groups are.",
        ]
        return cls(samples, y["time"], y["event"], None, names, notes)._adjusted(clinical, dataset, adjust)

    def _adjusted(self, clinical: Clinical | None, dataset: Dataset, adjust: Sequence[str]) -> "Outcomes":
        terms = clinical.terms(adjust, "`--adjust`", dataset, self.samples) if clinical and adjust else None
        notes = list(self.notes)
        if terms is not None:
            complete = terms.notna().all(axis=1)
            notes.append(
                f"Adjusted for {listing(terms.columns)}, on the {complete.sum():,} patients with a value."
            )
        if self.event.sum() < _EVENTS_A_TERM * (1 + (0 if terms is None else terms.shape[1])):
            notes.append(
                f"With fewer than {_EVENTS_A_TERM} events for each term, the hazard ratios are unreliable."
            )
        return replace(self, terms=terms, notes=notes)

    def test(self, dataset: Dataset, ranked: list[int]) -> Analysis | None:
        """None if no feature of `ranked` can be tested."""
        values = pd.DataFrame(
            dataset.values[self.samples[:, None], ranked], columns=[dataset.names[each] for each in ranked]
        )
        numeric = ~np.isin(ranked, list(dataset.categories))
        usable = numeric & (values.nunique() > 1).to_numpy() & ~values.columns.isin(self.columns)
        if not usable.any():
            return None
        terms = None if self.terms is None else self.terms.to_numpy()
        sites = None if dataset.batch is None else dataset.batch[self.samples]
        tests, curves = survival_tables(values.loc[:, usable], self.time, self.event, terms, sites)
        notes = list(self.notes)
        if sites is not None:
            notes.append(
                "Each batch is split at its own median, and only patients of one batch are compared."
            )
        if not usable.all():
            skipped = listing(values.columns[~usable])
            notes.append(f"Not tested, being categorical, constant or the outcome: {skipped}.")
        return Analysis(
            {"notes": notes, "time": self.columns[0]}, {"survival": tests, "survival_curves": curves}
        )


def _sample_types(dataset: Dataset) -> np.ndarray:
    """TCGA's code of each sample, or 0."""
    barcodes = map(TCGA.fullmatch, dataset.samples)
    return np.array([int(barcode[2] or 0) if barcode else 0 for barcode in barcodes])


def one_sample_each(dataset: Dataset, usable: np.ndarray) -> np.ndarray:
    """Each patient's first `usable` sample; with TCGA barcodes, that of the primary tumour."""
    rows = np.flatnonzero(usable)
    rows = rows[np.argsort(_sample_types(dataset)[rows], kind="stable")]
    return np.sort(rows[np.unique(dataset.groups[rows], return_index=True)[1]])


def _one_tumour_each(dataset: Dataset, usable: np.ndarray, tumours: Sequence[str]) -> np.ndarray:
    codes, types = {fold(name): code for code, name in enumerate(dataset.classes)}, _sample_types(dataset)
    if tumours and not codes:
        raise UserError("`--tumour` names classes, and this fit has none. Leave it out.")
    for name in tumours:
        if fold(name) not in codes:
            raise UserError(f"`--tumour`: {unknown_name('class', name, dataset.classes)}")
    usable = usable & (types < _FIRST_NORMAL_TYPE)
    classes_each = pd.Series(dataset.labels[usable]).groupby(dataset.patients[usable]).nunique()
    if tumours:
        usable &= np.isin(dataset.labels, [codes[fold(name)] for name in tumours])
    elif not types.any() and classes_each.max() > 1:
        raise UserError(
            "Survival uses one tumour sample for each patient, and some patients have samples in several "
            f"classes. Name the tumour classes with `--tumour`, from {listing(dataset.classes)}."
        )
    return one_sample_each(dataset, usable)
