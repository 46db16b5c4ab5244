"""A target's labels as classes."""

import numpy as np
import pandas as pd
import pytest

from raymeta.errors import UserError


def labelled(*labels, repeats=6):
    labels = list(labels) * repeats
    return pd.DataFrame({"x": np.random.default_rng(0).normal(size=len(labels)), "y": labels})


def test_spaces_and_case_make_no_new_class_and_unlabelled_rows_are_counted(load):
    dataset = load(
        labelled("Tumour", "tumour ", "Tumour", " NORMAL", "Normal", "Normal.", "Normal", "", "NA"),
        target="y",
    )
    assert dataset.describe()["classes"] == {"Normal": 24, "Tumour": 18}
    assert dataset.unlabelled == 12
    assert dataset.samples[6:8].tolist() == ["7", "10"]


@pytest.mark.parametrize(
    ("negative", "positive"),
    [
        ("B", "M"), ("benign", "malignant"), ("No", "Yes"), (0, 1), (2.0, 4.0), (-1, 1), (False, True),
        ("Non-Tumor Tissue", "Liver Tumor"), ("control", "AD"), ("normal", "abnormal"), ("Alive", "Dead"),
        ("no-recurrence-events", "recurrence-events"), ("tested_negative", "tested_positive"), ("ER-", "ER+"),
        ("nonresponder", "responder"), ("disease-free", "disease"),
    ],
)  # fmt: skip
def test_the_positive_class_is_the_expected_one_even_when_commoner(negative, positive, load):
    dataset = load(labelled(negative, positive, positive), target="y")
    assert dataset.labels[1] == dataset.positive
    assert any(repr(dataset.classes[dataset.positive]) in note for note in dataset.notes)


def test_positive_class_by_rarity_or_by_request(load):
    frame = labelled("ALL", "AML", "AML")
    assert load(frame, target="y").positive == 0
    assert load(frame, target="y", positive="aml").positive == 1
    assert load(labelled("a", "b", "c"), target="y").positive is None


@pytest.mark.parametrize(
    ("classes", "expected"),
    [
        ("a,b", {"A": 6, "B": 6}),
        (["A", "HER2+"], {"A": 6, "HER2+": 6}),
        ("t=A+B+HER2+,n=>=30", {"t": 18, "n": 6}),
        (["t=A,B", ">=30"], {"t": 12, ">=30": 6}),
        ("t=A+B,HER2+", {"t": 12, "HER2+": 6}),
        ("t=*,n=B", {"t": 18, "n": 6}),
        ("A+B,*", {"A+B": 12, "HER2+": 6, ">=30": 6}),
        ({"t": ["A", "HER2+"], "n": "B"}, {"t": 12, "n": 6}),
    ],
)
def test_classes_are_kept_or_merged(classes, expected, load):
    assert (
        load(labelled("A", "B", "HER2+", ">=30"), target="y", classes=classes).describe()["classes"]
        == expected
    )


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (labelled("a", "A "), {}, "only one class"),
        (labelled(*(f"S{row}" for row in range(30)), repeats=1), {}, "too many for classes"),
        (labelled("a", "b"), {"classes": "a,c"}, "There is no class 'c'"),
        (labelled("a", "b"), {"classes": "a"}, "only one class"),
        (labelled("a", "b"), {"classes": ["p=a", "q=a+b"]}, "'a' in both"),
        (labelled("a", "b"), {"positive": "c"}, "`positive`: There is no class"),
        (labelled("a", "b", "c"), {"positive": "c"}, "needs two classes"),
    ],
)
def test_unusable_targets(frame, options, message, load):
    with pytest.raises(UserError, match=message):
        load(frame, target="y", **options)
