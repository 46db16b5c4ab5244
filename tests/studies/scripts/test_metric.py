"""printed/ holds what Keras 3.16, Lightning 2.6, Transformers 5.27 and XGBoost 3.2 printed over three epochs.

The expected values are those that each library's own history held.
"""

import math
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from raymeta.studies.scripts.metric import MetricReader, names_in

PRINTED = Path(__file__).with_name("printed")
REAL = [
    ("keras", "val_loss", [0.7861, 0.7107, 0.6524]),
    ("keras", "loss", [0.7498, 0.6554, 0.5780]),
    ("keras", "accuracy", [0.4688, 0.5625, 0.6562]),
    ("lightning-tqdm", "val_loss", [0.59857, 0.54818, 0.51043]),
    ("lightning-tqdm", "loss", [0.710, 0.622, 0.555]),
    ("lightning-tqdm", "test_loss", [0.51043]),
    ("lightning-rich", "val_loss", [0.58308]),
    ("lightning-rich-live", "val_loss", [0.53012, 0.49768, 0.47274]),
    ("transformers", "eval_loss", [0.82625, 0.78324, 0.76979, 0.76979]),  # and its summary
    ("transformers", "loss", [0.8811, 0.7576, 0.6896]),
    ("xgboost", "validation_1-logloss", [0.50468, 0.36726, 0.27645]),
    ("xgboost", "logloss", []),
]


def values(name, *pieces, steps=None):
    reader = MetricReader(name, steps)
    found = [reader.feed(each if isinstance(each, bytes) else each.encode()) for each in pieces]
    return [value for each in (*found, reader.close()) for value in each]


@pytest.mark.parametrize(("library", "name", "expected"), REAL)
def test_real_output_gives_one_value_an_epoch(library, name, expected):
    output = (PRINTED / f"{library}.txt").read_bytes()
    assert values(name, output, steps=3) == pytest.approx(expected, abs=5e-4)


@given(st.sampled_from(REAL), st.integers(1, 200))
def test_how_the_output_is_cut_changes_nothing(case, size):
    library, name, _ = case
    output = (PRINTED / f"{library}.txt").read_bytes()
    pieces = [output[start : start + size] for start in range(0, len(output), size)]
    assert values(name, *pieces) == values(name, output)


@pytest.mark.parametrize(
    ("name", "line", "expected"),
    [
        ("loss", "epoch 3 loss 1.5e-3", 0.0015),
        ("loss", "val_loss=1, loss=-2, loss_total=3, val/loss=4, val.loss=5, --loss=6", -2),
        ("loss", "train loss: 1 | loss: 2 | best loss: 3 | Val loss: 4", 2),
        ("val loss", "train loss: 1, val loss: 2", 2),
        ("val_loss", "[eval] eval val_loss: .5\r", 0.5),
        ("val_loss", "final val_loss = 1,234.5", 1234.5),
        ("eval_loss", "{'eval_loss': 0.25, 'epoch': 1.0}", 0.25),
        ("loss", "{'loss': tensor(0.25, grad_fn=<MeanBackward0>)}", 0.25),
        ("loss", "{'loss': np.float32(0.25)}", 0.25),
        ("val/acc@1", "\x1b[32mval/acc@1\x1b[0m: \x1b[1m93.5\x1b[0m%", 93.5),
        ("valid_0's l2", "[7]\ttraining's l2: 0.1\tvalid_0's l2: 0.2", 0.2),
        ("test-rmse", "[0]\ttrain-rmse:0.3+0.01\ttest-rmse:0.4+0.02", 0.4),
        ("loss", '{"loss": 1, "train": {"loss": 2}, "note": "loss: 3"}', 1),
        ("val.loss", '{"train": {"loss": 1}, "val": {"loss": 2}}', 2),
        ("loss", '{"metrics": {"loss": 2}}', 2),
        ("loss", 'INFO {"loss": 2}', 2),
        ("損失", "損失: 2", 2),
        ("loss", "loss: -inf", -math.inf),
        ("loss", " 50%|█  | 5/10 [00:01<00:01,  4.2it/s, loss=9]loss: 2", 2),
    ],
)
def test_a_line(name, line, expected):
    assert values(name, line + "\n") == [expected]


@pytest.mark.parametrize(
    "line",
    [
        "Epoch 2: loss improved from 0.5 to 0.4",
        "saved epoch=3-loss=0.42.ckpt",
        "loss: information follows",
        '{"loss": null}',
        '{"loss": true}',
        '{"train": {"loss": 1}, "val": {"loss": 2}}',
    ],
)
def test_a_line_without_it(line):
    assert values("loss", line) == []


@pytest.mark.parametrize("line", ["loss: nan", '{"loss": NaN}', "{'loss': 'nan'}", b"\xff\xfe loss=NaN"])
def test_nan_is_a_value(line):
    assert math.isnan(*values("loss", line))


def frame(count, total, label="", loss=None):
    postfix = "" if loss is None else f", loss={loss}"
    return f"\r{label} 50%|█  | {count}/{total} [00:01<00:01,  4.2it/s{postfix}]"


def test_a_new_bar_for_each_epoch_gives_its_last_value():
    bars = [frame(0, 9) + frame(4, 9, loss=9) + frame(9, 9, loss=loss) + "\r   \r" for loss in (3, 2, 2)]
    assert values("loss", *bars) == [3, 2, 2]


def test_a_bar_that_counts_the_steps_gives_each():
    frames = [frame(n, 3, loss=loss) + frame(n + 1, 3, loss=loss) for n, loss in enumerate([5, 4, 4])]
    assert values("loss", *frames, steps=3)[:3] == [5, 4, 4]
    assert values("loss", *frames) == [4]


def test_a_bar_that_repeats_a_line_adds_nothing():
    epochs = [
        f"\nloss: {exact}\n" + frame(9, 9, f"Epoch {n}:", round(exact, 3))
        for n, exact in [(0, 0.71234), (1, 0.61234)]
    ]
    assert values("loss", *epochs) == [0.71234, 0.61234]


def test_a_line_that_is_written_over_gives_each_epoch():
    assert values("loss", "\repoch 1 loss 9\repoch 1 loss 3\repoch 2 loss 2") == [3, 2]


def test_a_line_gives_its_value_at_once():
    assert MetricReader("loss").feed(b"loss: 1\nloss: 2\r\nloss: 3") == [1, 2]


def test_the_names_that_were_printed_are_found():
    assert {"val_loss", "val_accuracy", "loss"} <= set(names_in((PRINTED / "keras.txt").read_text()))
    assert names_in('Test accuracy: 0.9\n{"val": {"loss": 1}}') == ["Test accuracy", "val.loss"]
