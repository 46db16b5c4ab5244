import numpy as np
import pandas as pd
import pytest

from raymeta.data import DataOptions, load_dataset


@pytest.fixture
def load():
    return lambda source, **options: load_dataset(source, DataOptions(**options))


@pytest.fixture
def write(tmp_path):
    def write(content, name="table.csv", encoding="utf-8"):
        path = tmp_path / name
        path.write_bytes(content if isinstance(content, bytes) else content.encode(encoding))
        return path

    return write


@pytest.fixture
def clinic():
    rng = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "sample_id": [f"{3 * row + 7:04d}" for row in range(40)],
            "age": rng.integers(30, 80, 40),
            "site": rng.choice(["Zürich", "Besançon", "None"], 40),
            "platelets": rng.normal(2500, 500, 40).round(1),
            "excess": rng.normal(0, 3, 40).round(2),
            "diagnosis": ["benign", "malignant"] * 20,
        }
    )


@pytest.fixture
def assay():
    """Logged expression of 80 miRNAs in 30 samples."""
    rng = np.random.default_rng(1)
    values = (rng.uniform(6, 12, 80) + rng.normal(0, 0.8, (30, 80))).round(3)
    frame = pd.DataFrame(values, columns=[f"hsa-miR-{number}-5p" for number in range(1, 81)])
    frame.insert(0, "sample", [f"S{row:02d}" for row in range(30)])
    return frame.assign(label=["tumour", "normal", "tumour"] * 10)
