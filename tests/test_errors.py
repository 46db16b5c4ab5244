"""An error names an option as its reader would write it."""

import pickle

import pytest

import raymeta
from raymeta.cli import main
from raymeta.errors import UserError, check_budget, check_count


@pytest.mark.parametrize(
    ("message", "in_python"),
    [
        ("Raise `--max-features` to 3.", "Raise `max_features` to 3."),
        ("Use `--test-share 0.25`.", "Use test_share=0.25."),
        ("Add `--align logged`, or `--align log`.", "Add align='logged', or align='log'."),
        ("The fit's `--drop 'a --b'` isn't `--keep`.", "The fit's drop='a --b' isn't `keep`."),
        ("Add `--drop '`age`'` or `--keep` 'x'.", "Add drop='`age`' or `keep` 'x'."),
        ("There is no column '--age' in old--new/a.csv.", "There is no column '--age' in old--new/a.csv."),
        ("Run uv pip install --python py, not '`--'.", "Run uv pip install --python py, not '`--'."),
    ],
)
def test_options_are_keywords_in_python_and_users_text_stays(message, in_python):
    assert str(pickle.loads(pickle.dumps(UserError(message)))) == in_python


def test_one_mistake_reads_right_in_both_places(tmp_path, capsys):
    with pytest.raises(SystemExit):
        main(["status", str(tmp_path)])
    assert "study's --out folder" in capsys.readouterr().err
    with pytest.raises(UserError, match="study's `out` folder"):
        raymeta.status(tmp_path)


@pytest.mark.parametrize("count", [0, 11, 2.5, True, "3", None])
def test_a_count_is_a_whole_number_in_range(count):
    for check in (check_count, check_budget):
        with pytest.raises(UserError, match="runs must be a whole number from 1 to 10"):
            check("runs", count, 1, 10)
    assert check_budget("runs", 1e1, 1, 10) == 10
