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
    for name, table in (tables | study_tables(rng)).items():
        table.to_csv(folder / name, sep="\t" if ".tsv" in name else ",")
    load_wine(as_frame=True).frame.rename(columns={"target": "cultivar"}).to_csv(
        folder / "wine.csv", index=False
    )
    sets = [["FIRST", "", *genes.columns[:6]], ["SECOND", "", *genes.columns[6:]]]
    (folder / "pathways.gmt").write_text("".join("\t".join(each) + "\n" for each in sets))
    return folder


def study_tables(rng):
    """Three hospitals, each with its own bias. Response follows from a gene, a protein and the age."""
    ids = pd.Index([f"S{number:03}" for number in range(150)], name="sample")
    site = np.arange(150) % 3
    levels = rng.normal(0, 0.5, (150, 60))
    means = rng.lognormal(5, 1.5, 60) * rng.lognormal(0, 0.2, (3, 60))[site] * rng.uniform(1, 3, (150, 1))
    rna = pd.DataFrame(rng.poisson(means * np.exp(levels)), ids, [f"GENE{n}" for n in range(60)])
    proteins = pd.DataFrame(rng.normal(size=(150, 12)).round(3), ids, [f"GENE{n}" for n in range(12)])
    age = rng.integers(30, 80, 150)
    signal = 3 * levels[:, 0] + 1.5 * proteins["GENE1"] + (age - 55) / 15 + rng.normal(size=150)
    columns = {
        "response": np.where(signal > 0, "yes", "no"),
        "age": age,
        "sex": rng.choice(["f", "m"], 150),
        "hospital": np.array(["north", "south", "west"])[site],
        "visit": ["baseline"] * 138 + ["relapse"] * 12,
    }
    patients = pd.DataFrame(columns, ids)
    return {
        "rna.tsv": rna.T.rename_axis("gene"),
        "proteins.csv": proteins[8:],
        "patients.csv": patients,
        "new_rna.tsv": rna[138:].T.rename_axis("gene"),
        "new_proteins.csv": proteins[138:],
        "new_patients.csv": patients[138:][["age"]],
    }
