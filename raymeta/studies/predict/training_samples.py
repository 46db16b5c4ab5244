"""Which of the new samples trained the model, and so would score too well."""

import numpy as np
import pandas as pd
from scipy.stats import spearmanr

from raymeta.data.dataset import NewSamples
from raymeta.reading.reference import seen_in_training
from raymeta.results.folder import FINGERPRINTS, ResultsFolder

HELD_OUT = "predictions.csv"
FEWEST_NAMESAKES = 10


def training_samples(
    folder: ResultsFolder, new: NewSamples, table: pd.DataFrame, outcome: list[str]
) -> np.ndarray:
    """(n,): those known by their values or, failing that, as namesakes; and their patients' other samples.

    `table` holds their predictions, and the columns named in `outcome`.
    """
    seen = np.zeros(len(table), dtype=bool)
    if folder.has(FINGERPRINTS):
        seen = seen_in_training(new.fingerprints, folder.read_arrays(FINGERPRINTS))
    if folder.has(HELD_OUT) and not seen.all():
        held_out = folder.read_table(HELD_OUT, text_columns=["sample", "label"])
        seen[~seen] = _namesakes(table[~seen], held_out, outcome)
    return np.isin(new.patients, new.patients[seen])


def _namesakes(table: pd.DataFrame, held_out: pd.DataFrame, outcome: list[str]) -> np.ndarray:
    """(n,): rows named as training samples, if they are those.

    Another cohort may use the same names, even for the same outcomes. But within a class, its predictions
    would not follow the fit's held-out ones.
    """
    then = held_out.drop_duplicates("sample").set_index("sample").reindex(table["sample"])
    score = table.columns[-1]
    same = np.all([then[name].to_numpy() == table[name].to_numpy() for name in outcome], axis=0)
    if same.sum() < max(FEWEST_NAMESAKES, 0.9 * then[score].notna().sum()):
        return np.zeros_like(same)
    pairs = pd.DataFrame({"now": table[score].to_numpy(), "then": then[score].to_numpy()})[same]
    if "label" in outcome:
        pairs = pairs.groupby(table["label"].to_numpy()[same]).rank(pct=True) - 0.5
    if pairs.nunique().min() < 2:
        return np.zeros_like(same)
    return same & (spearmanr(pairs["now"], pairs["then"], alternative="greater").pvalue < 1e-3)
