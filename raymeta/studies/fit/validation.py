"""The cohort that `--validate-on` keeps out of a fit, and that the finished model then predicts."""

from dataclasses import dataclass
from typing import Any, Self

import pandas as pd

from raymeta.analysis.verdict import MODEL
from raymeta.data.dataset import Dataset, digest
from raymeta.data.options import DataOptions
from raymeta.data.schema import Schema
from raymeta.errors import UserError
from raymeta.reading.new_samples import load_held_out
from raymeta.reading.sources import Sources
from raymeta.results.folder import SCHEMA, ResultsFolder
from raymeta.studies.patients import check_subgroups, side_by_side
from raymeta.studies.predict.cohort import Cohort, predict_cohort


@dataclass(frozen=True)
class ValidationCohort:
    data: Sources
    options: DataOptions
    hash: str  # of both cohorts, so that a finished folder is not taken for that of other samples

    @classmethod
    def of(cls, data: Sources, options: DataOptions, dataset: Dataset) -> Self:
        """Read it once, so that a fault in it stops the fit before the work and not after."""
        new = load_held_out(data, options, dataset.schema, strict=False)
        check_subgroups(new.characteristics[new.subgroups])
        assert new.y is not None
        return cls(data, options, digest(new.values, dataset.hash.encode() + new.y.tobytes()).hex())

    def score(self, folder: ResultsFolder, summary: dict[str, Any]) -> dict[str, Any]:
        """Write its predictions by the models in `folder`. Returns the fit's `summary` with its scores."""
        cohort = self._predict(folder)
        summary = summary | {"notes": summary["notes"] + [f"Validation: {each}" for each in cohort.warnings]}
        if cohort.scored is None:
            return summary
        tables = dict(cohort.scored.predictions)
        folder.write_table("validation/predictions.csv", tables.pop(MODEL))
        if tables:
            others = pd.concat(tables, names=["model"]).reset_index("model")
            folder.write_table("validation/baselines.csv", others)
        validation: dict[str, Any] = cohort.scored.summary | {"notes": cohort.notes}
        patients = side_by_side(summary["patients_table"], validation.pop("patients_table"))
        return summary | {"validation": validation, "patients_table": patients}

    def _predict(self, folder: ResultsFolder) -> Cohort:
        """Values that `predict` would refuse can only lower the scores, so here they get a warning."""
        schema = Schema.model_validate(folder.read_json(SCHEMA))
        try:
            return predict_cohort(folder, schema, load_held_out(self.data, self.options, schema))
        except UserError as refusal:
            cohort = predict_cohort(
                folder, schema, load_held_out(self.data, self.options, schema, strict=False)
            )
            cohort.warnings.append(
                f"The cohort was scored as it is, though predict would refuse it. {refusal}"
            )
            return cohort
