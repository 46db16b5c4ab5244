import re
from html.parser import HTMLParser
from xml.etree import ElementTree

import matplotlib as mpl
import numpy as np
import pandas as pd
import pytest
from scipy.special import softmax

from raymeta.analysis.intervals import Sampling
from raymeta.cli import main
from raymeta.data import DataOptions
from raymeta.procedure.method import Method
from raymeta.report.figures import whole_name
from raymeta.report.page import cell_text
from raymeta.report.writer import write_report
from raymeta.results.folder import ResultsFolder
from raymeta.targets.classes import Classes

AWKWARD = ["<script>alert(1)</script>", "=1+1", "$x_$", "_x", "乳腺癌", "None", "007", r"\$a$ & b"]
SETTINGS = Method().describe() | {"folds": 5, "repeats": 1, "seed": 0} | {"data": DataOptions().model_dump()}


def fit_folder(path, classes, panel, rows=160, threshold=None):
    """A folder as `fit` writes it, in which the logistic baseline is the better model."""
    rng = np.random.default_rng(0)
    labels, folds = np.arange(rows) % len(classes), rng.permutation(rows)[None] % 5
    models, tables = {}, {}
    leading = {"sample": np.arange(rows), "repeat": 0, "fold": folds[0], "label": np.array(classes)[labels]}
    for model, strength in {"raymeta": 1.5, "majority": 0, "logistic": 6}.items():
        probabilities = softmax(
            rng.normal(size=(rows, len(classes))) + strength * np.eye(len(classes))[labels], axis=1
        )
        predictions = np.column_stack([probabilities, probabilities.argmax(axis=1)])
        models[model] = predictions[None]
        tables[model] = pd.DataFrame(leading | Classes(classes).prediction_columns(predictions))
    two = len(classes) == 2
    reading = dict.fromkeys(["samples", "patients", "groups"], rows) | {
        "source": "<b>.csv",
        "target": "kind",
        "classes": dict(zip(classes, np.bincount(labels), strict=True)),
        "features": 70_000,
        "numeric_features": 70_000,
        "categorical_features": 0,
        "largest_group": 1,
        "unlabelled": 3,
        "missing_values": 0,
        "transform": "log",
        "dropped": {"<i>id": "an identifier"},
        "notes": ["A note on <u>reading."],
    }
    scorer = Classes(classes, 1 if two else None).scorer(labels, Sampling.of(np.arange(rows), folds))
    summary = scorer.summarize(models) | {
        "panel": panel,
        "stability": 0.5,
        "classes": classes,
        "positive": classes[1] if two else None,
        "threshold": threshold,
        "model": "network",
        "settings": [{"depth": 1, "learning_rate": 0.003}],
        "reading": reading,
        "notes": [],
    }
    folder, steps = ResultsFolder(path), np.arange(1, 21)
    folder.write_json(
        "study.json", {"format": 1, "kind": "fit", "settings": SETTINGS, "versions": {"raymeta": "1"}}
    )
    folder.write_json("summary.json", summary)
    for name, table in {
        "predictions": tables.pop("raymeta"),
        "baselines": pd.concat(table.assign(model=model) for model, table in tables.items()),
        "panel": {"feature": panel, "frequency": rng.integers(0, 6, len(panel)) / 5, "final": True},
        "trials": {"part": "final", "loss": np.where(steps == 1, np.nan, 1 / steps), "error": None},
        "selection": {"part": "final", "evaluations": steps, "best": 1 / steps},
        "epochs": {"part": "final", "epoch": steps, "training_loss": 1 / steps, "validation_loss": 2 / steps},
    }.items():
        folder.write_table(f"{name}.csv", pd.DataFrame(table))
    return folder


class Parsed(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.texts = set(), [], []
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for name, value in attributes if name.endswith(("href", "src"))]

    def handle_data(self, text):
        self.texts.append(text.strip())


def figure_texts(path):
    return [text.lstrip("\N{ZERO WIDTH SPACE}") for text in ElementTree.parse(path).getroot().itertext()]


@pytest.fixture(scope="module")
def awkward(tmp_path_factory):
    folder = fit_folder(tmp_path_factory.mktemp("awkward"), AWKWARD[1:], AWKWARD)
    write_report(folder)
    return folder


@pytest.mark.slow
def test_the_page_leads_with_the_verdict_and_keeps_its_order(awkward):
    page = (awkward.path / "report.html").read_text(encoding="utf-8")
    verdict = awkward.read_json("summary.json")["verdict"]
    assert "the baseline logistic" in verdict and f'class="lead warning">{verdict}<' in page
    figures = [
        "confusion",
        "roc",
        "precision-recall",
        "calibration",
        "panel",
        "selection",
        "convergence",
        "epochs",
    ]
    marks = [
        verdict,
        "<h2>How the file was read",
        *(f"figures/{name}.svg" for name in figures),
        "<h2>Chosen settings",
    ]
    assert sorted(marks, key=page.index) == marks
    assert "maximises the probability divided by" in page


@pytest.mark.slow
def test_the_page_needs_nothing_outside_its_folder(awkward):
    links = [
        link for link in Parsed(awkward.path / "report.html").links if not link.startswith(("#", "data:"))
    ]
    assert len(links) > 10 and all(awkward.has(link) for link in links)


@pytest.mark.slow
def test_names_stay_text(awkward):
    page = Parsed(awkward.path / "report.html")
    assert not page.tags & {"script", "i", "u"}
    assert set(AWKWARD) <= set(page.texts)
    assert set(AWKWARD) <= set(figure_texts(awkward.path / "figures/panel.svg"))
    for name in ("confusion", "calibration"):
        assert set(AWKWARD[1:]) <= set(figure_texts(awkward.path / f"figures/{name}.svg"))


@pytest.mark.slow
def test_rebuilding_gives_the_same_bytes_whatever_the_users_settings(awkward, capsys):
    def contents():
        return {path: path.read_bytes() for path in awkward.path.rglob("*") if path.is_file()}

    before = contents()
    with mpl.rc_context({"font.size": 30, "text.usetex": True}):
        settings = dict.copy(mpl.rcParams)
        with pytest.raises(SystemExit) as main_exit:
            main(["report", str(awkward.path)])
        assert dict.copy(mpl.rcParams) == settings
    assert main_exit.value.code == 0 and "report.html" in capsys.readouterr().out
    assert contents() == before


@pytest.mark.slow
def test_a_threshold_is_stated_and_only_our_outdated_figures_are_removed(tmp_path):
    folder = fit_folder(tmp_path, ["well", "ill"], ["a"], threshold=0.125)
    write_report(folder)
    folder.write_text("figures/mine.svg", "<svg/>")
    folder.write_text("epochs.csv", "part,epoch,training_loss,validation_loss\n")
    page = write_report(folder).read_text(encoding="utf-8")
    assert "threshold 0.125" in page and "The positive class is ill" in page
    assert folder.has("figures/mine.svg") and not folder.has("figures/epochs.svg")
    assert any(re.match(r"logistic \(\d", text) for text in figure_texts(tmp_path / "figures/roc.svg"))


@pytest.mark.parametrize(("classes", "features", "rows"), [(2, 60_000, 60_000), (60, 5, 600)])
@pytest.mark.slow
def test_the_page_stays_small(tmp_path, classes, features, rows):
    folder = fit_folder(
        tmp_path, [f"c{code}" for code in range(classes)], list(map(str, range(features))), rows
    )
    assert write_report(folder).stat().st_size < 400_000


def test_long_class_names_are_drawn_whole(tmp_path):
    classes = [f"Invasive {kind} carcinoma of the breast, grade 3" for kind in ("ductal", "lobular", "mixed")]
    write_report(fit_folder(tmp_path, classes, ["a"]))
    for name in ("confusion", "roc", "calibration", "decision-curve"):
        drawn = " ".join(" ".join(figure_texts(tmp_path / f"figures/{name}.svg")).split())
        assert all(each in drawn for each in classes)
    assert whole_name("x" * 40 + "$").replace("\n", "") == "x" * 40 + r"\$"


def test_cells_are_written_for_reading():
    cells = [12345, 0.123456, 1.5e-9, 12345.6, np.True_, None, np.nan, "007"]
    assert list(map(cell_text, cells)) == [
        "12,345",
        "0.123",
        "1.5e-09",
        "12,346",
        "yes",
        *"\N{EN DASH}" * 2,
        "007",
    ]
