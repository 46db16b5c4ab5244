import numpy as np
import pandas as pd
import pytest


@pytest.fixture(scope="session")
def study():
    """90 tumours of two kinds, and normal tissue from 30 of the patients. GENE0 marks kind A and GENE1 the
    normal tissue; GENE2 also marks kind A, more weakly, and brings death earlier."""
    rng = np.random.default_rng(0)
    patient = np.concatenate([np.arange(90), np.arange(30)])
    kind = np.array(["A", "$B_$"] * 45 + ["normal"] * 30)
    values = rng.normal(8, 1, size=(120, 40))
    values[:, :3] += np.column_stack([3 * (kind == "A"), 4 * (kind == "normal"), 2 * (kind == "A")])
    data = pd.DataFrame(values, columns=[f"GENE{number}" for number in range(40)])
    barcodes = [f"TCGA-AB-{number:04}" for number in patient]
    data.insert(0, "sample", [f"{each}-{'11' if row >= 90 else '01'}A" for row, each in enumerate(barcodes)])
    clinical = pd.DataFrame(
        {
            "barcode": barcodes[:90],
            "days": np.ceil(900 * rng.exponential(np.exp(9 - values[:90, 2]))),
            "status": np.where(rng.random(90) < 0.7, "Dead", "Alive"),
            "age": rng.integers(30, 80, 90),
            "stage": rng.choice(["I", "II", "III"], 90),
        }
    )
    return data.assign(kind=kind).iloc[::-1].reset_index(drop=True), clinical
