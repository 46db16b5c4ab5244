"""The inputs in ../shared/faults that an earlier release misread. Other files test each kind of fault."""

import re
from pathlib import Path

import numpy as np
import pytest

from raymeta.data import DataOptions, load_dataset, load_new_samples
from raymeta.errors import UserError

FAULTS = Path(__file__).resolve().parents[3] / "shared" / "faults"
pytestmark = pytest.mark.skipif(not FAULTS.is_dir(), reason="needs ../shared")
EXTRAS = {".rds": "rdata", ".rda": "rdata", ".RData": "rdata", ".xpt": "pyreadstat"}


def read(name, **options):
    path = FAULTS / name
    if path.suffix in EXTRAS:
        pytest.importorskip(EXTRAS[path.suffix])
    labels = path.with_name(f"{path.stem}_labels.csv")
    options = DataOptions(labels=labels if labels.exists() else None, **options)
    return load_dataset(path, options, need_target=False)


@pytest.mark.parametrize(
    ("name", "target", "expected"),
    [
        ("tables/pyradiomics.csv", "class", {"features": 10}),
        ("tables/gene_ttr.tsv", None, {"features": 600}),
        ("tables/qpcr_triplicates.csv", "Diagnosis", {"samples": 30, "features": 3}),
        ("tables/qpcr_three_targets.csv", "Diagnosis", {"samples": 30, "features": 3}),
        ("tables/asv.tsv", None, {"transform": "counts"}),
        ("formats/tagged_missing.rds", "outcome", {"classes": {"ill": 50, "well": 50}}),
        ("formats/integer64.rds", "outcome", {"patients": 40}),
        ("formats/repeated_names.rds", "y", {"features": 3}),
        ("formats/list.rda", "state", {"samples": 20, "features": 2}),
        ("formats/with_a_function.RData", "y", {"samples": 40, "features": 2}),
        ("formats/surv_column.rds", "y", {"samples": 40, "categorical_features": 0}),
        ("formats/addna.rds", "y", {"samples": 40, "categorical_features": 1}),
        ("formats/sparse_matrix.rds", None, {"samples": 4, "features": 3}),
        ("formats/ascii.rds", "y", {"samples": 40, "features": 2}),
        ("formats/windows_label.xpt", "ILL", {"samples": 40}),
        ("formats/asv.shared", None, {"features": 300}),
        ("formats/silac_proteinGroups.txt", None, {"samples": 12}),
    ],
)
def test_a_file_is_read_as_it_should_be(name, target, expected):
    assert expected.items() <= read(name, target=target).describe().items()


@pytest.mark.parametrize(
    ("name", "options", "message"),
    [
        ("tables/one_hot.csv", {"drop": "pattern"}, "'P', 'Q', 'R', 'S', 'T', 'U', 'V', 'W' together"),
        ("tables/run_name.csv", {}, "10 groups by 'Sample.ID', and 40 by 'Unique.ID'"),
    ],
)
def test_a_leak_stops_the_study(name, options, message):
    with pytest.raises(UserError, match=re.escape(message)):
        read(name, target="state", **options)


def test_refusals_above_a_short_scale_are_missing():
    assert read("tables/refusal_codes.csv", target="ill").schema.missing_codes == {"Q0": [7, 9]}


def test_counts_beside_logs_are_brought_to_one_depth():
    dataset = read("tables/counts_beside_logs.csv", target="state")
    assert dataset.schema.transforms.tolist() == ["counts"] * 500 + ["none"] * 110
    levels = dataset.values[:, :500].mean(axis=1)
    assert abs(levels[dataset.y == 0].mean() - levels[dataset.y == 1].mean()) < 0.05


def test_a_kept_flag_is_not_standardised():
    schema = read("tables/flag_train.csv", target="response", keep="ER").schema
    new = load_new_samples(FAULTS / "tables/flag_new.csv", schema, align="standardize")
    assert set(np.unique(new.values[:, schema.features.index("ER")])) == {0, 1}
