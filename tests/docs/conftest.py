"""The files that the guides' examples name, small enough that a study on them takes a second or two."""

import numpy as np
import pandas as pd
import pytest
from sklearn.datasets import load_wine


@pytest.fixture(scope="session")
def users_files(tmp_path_factory):
    """A folder with tables of 72 patients, whose outcomes follow from the first two genes.

    All pages work in it, so those that begin with the same study compute it once.
    """
    folder = tmp_path_factory.mktemp("manual")
    rng = np.random.default_rng(0)
    ids = pd.Index([f"P{number:03}" for number in range(84)], name="sample")
    genes = pd.DataFrame(rng.normal(8, 1, (84, 12)).round(3), ids, [f"GENE{n}" for n in range(12)])
    signal = genes["GENE0"] - genes["GENE1"] + rng.normal(0, 0.5, 84)
    clinical = pd.DataFrame(
        {
            "OS_MONTHS": (rng.exponential(40 * np.exp(-signal / 2)) + 1).round(1),
            "OS_STATUS": rng.choice(["Dead", "Alive"], 84, p=[0.7, 0.3]),
            "age": rng.integers(30, 80, 84),
        },
        ids,
    )
    labelled = genes.assign(diagnosis=np.where(signal > 0, "tumour", "normal"))
    tables = {
        "expression.csv": labelled[:72],
        "sites.csv": labelled[:72].assign(site=["north", "south"] * 36),
        "counts.tsv.gz": (2 ** genes[:72]).round().astype(int).T.rename_axis("gene"),
        "samples.csv": labelled[:72][["diagnosis"]],
        "cohort.csv": genes.join(clinical)[:72],
        "clinical.csv": clinical[:72],
        "pregnancies.csv": genes[:72].assign(gestational_age=(30 + 2 * signal).round(2)),
        "new_samples.csv": genes.assign(age=clinical["age"])[72:],
        "other_platform.csv": (3 * genes[72:] + 100).assign(ill=(signal[72:] > 0).astype(int)),
    }
    for name, table in tables.items():
        table.to_csv(folder / name, sep="\t" if ".tsv" in name else ",")
    load_wine(as_frame=True).frame.rename(columns={"target": "cultivar"}).to_csv(
        folder / "wine.csv", index=False
    )
    sets = [["FIRST", "", *genes.columns[:6]], ["SECOND", "", *genes.columns[6:]]]
    (folder / "pathways.gmt").write_text("".join("\t".join(each) + "\n" for each in sets))
    return folder
