import argparse

import pytest

from raymeta import Categorical, Integer, Real, UserError
from raymeta.search.directions import mode_by_name
from raymeta.studies.scripts.template import Template, parse_setting


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        ("x=uniform(-1, 1)", Real(-1, 1)),
        ("model.lr = loguniform(1e-5,1)", Real(1e-5, 1, log=True)),
        ("x=quniform(0,1,0.25)", Real(0, 1, step=0.25)),
        ("x=randint(1,5)", Integer(1, 4)),
        ("x=lograndint(1,1e3)", Integer(1, 999, log=True)),
        ("batch-size=qrandint(8,64,8)", Integer(8, 64, step=8)),
        ("x=choice(sgd, adam)", Categorical(["sgd", "adam"])),
        ("x=choice(['sgd', 'adam'])", Categorical(["sgd", "adam"])),
        ("x=choice(16,1e-3)", Categorical([16, 0.001])),
        ("x=choice(7,007)", Categorical(["7", "007"])),
        ('x=choice("[64,32]",[64],"",a#b\\c)', Categorical(["[64,32]", "[64]", "", "a#b\\c"])),
    ],
)
def test_ranges(text, expected):
    assert parse_setting(text).dimension == expected


@pytest.mark.parametrize(
    ("arguments", "settings", "message"),
    [
        (["run", "{x}"], ["x=0.1"], "a name and a range"),
        (["run", "{x}"], ["x=unifrom(0,1)"], "Did you mean 'uniform'"),
        (["run", "{x}"], ["x=uniform(0)"], "give low and high"),
        (["run", "{x}"], ["x=uniform(0,nan)"], "as numbers"),
        (["run", "{x}"], ["x=uniform(1,0)"], "low <= high"),
        (["run", "{x}"], ["x=loguniform(0,1)"], "must be positive"),
        (["run", "{x}"], ["x=randint(1,2.5)"], "whole numbers"),
        (["run", "{x}"], ["x=randint(1,1)"], "upper end is left out"),
        (["run", "{x}"], ["x=choice()"], "at least one choice"),
        (["run", "{x}"], ["x=choice([1,2],[3,4])"], "in quotes"),
        (["run", "{x}"], ["x=choice(a)", "x=choice(b)"], "twice"),
        (["run"], ["x=choice(a)"], "has no {x}"),
        (["run", "--rate={rat}"], ["rate=choice(a)"], "Did you mean 'rate'"),
        (["python train.py {x}"], ["x=choice(a)"], "without quotes"),
    ],
)
def test_mistakes_are_named(arguments, settings, message):
    with pytest.raises(UserError, match=message):
        Template(arguments, settings)


def test_values_stay_single_arguments_as_typed_and_other_braces_stay():
    arguments = ["run", "{a}", "b={b}", '{"b": {b}, "c": {}}', "print(f'{loss}')", "out/{trial}"]
    template = Template(arguments, ["a=choice(x; $(y) {b})", "b=choice(1e-3,0.10)"])
    filled = template.filled({"a": "x; $(y) {b}", "b": 0.001}, trial=7)
    assert filled == ["run", "x; $(y) {b}", "b=1e-3", '{"b": 1e-3, "c": {}}', "print(f'{loss}')", "out/7"]


@pytest.mark.parametrize("value", [-1.234e-05, 1 / 3, 1e-300, -2.0])
def test_argparse_reads_every_digit(value):
    parser = argparse.ArgumentParser()
    parser.add_argument("--x", type=float)
    _, *arguments = Template(["run", "--x", "{x}"], ["x=uniform(-2,1)"]).filled({"x": value}, 0)
    assert parser.parse_args(arguments).x == value


def test_a_metrics_name_gives_its_direction_only_if_there_is_no_doubt():
    names = ["val_accuracy", "validation_1-auc", "eval/loss", "1-auc", "neg_mse", "dice_loss", "score"]
    assert list(map(mode_by_name, names)) == ["max", "max", "min", None, None, None, None]
