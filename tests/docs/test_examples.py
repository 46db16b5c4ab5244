"""The manual's Python examples and `raymeta` commands run, each page from top to bottom.

The tutorials run as printed. In the guides, which show the commands of a real study, `fit` and
`compare` get smaller budgets and leave their figures undrawn. The commands of `jobs/` are run by
tests/papers, and those of Ray by tests/cluster.
"""

import re
import shlex
import sys
from pathlib import Path

import pytest

import raymeta
from raymeta.cli import main

DOCS = Path(__file__).resolve().parents[2] / "docs"
BLOCK = re.compile(r"^```(\w*)\n(.*?)^```", re.MULTILINE | re.DOTALL)
PAGES = {page.relative_to(DOCS).as_posix(): page.read_text() for page in sorted(DOCS.rglob("*.md"))}
FINDINGS = {  # what each tutorial's text says
    "tutorials/panel.md": """
assert len(summary["panel"]) <= 5 and summary["scores"]["raymeta"]["balanced_accuracy"]["mean"] > 0.9
reading = summary["reading"]
assert (reading["samples"], reading["features"], summary["positive"]) == (529, 30, "malignant")
assert len(open("predictions.csv").readlines()) == 41
""",
    "tutorials/tune.md": """
assert (len(results), results.num_errors) == (15, 0)
assert model(best).fit(X_train, y_train).score(X_test, y_test) > 0.9
""",
    "scripts.md": """
from raymeta import Search
search = Search.read("tuned")
assert search.best.value < 1 and len(search.best.curve) == 20
""",
    "tutorials/compare.md": """
assert study.read_table("tables/ranks.csv")["optimizer"].tolist()[-1] == "random"
assert study.has("figures/critical-difference.svg")
""",
}


def steps(text):
    """A page's Python blocks as text, and its commands as lists of arguments."""
    for language, code in BLOCK.findall(text):
        if language == "python":
            yield code
        elif language in ("sh", ""):
            lines = code.replace("\\\n", " ").splitlines()
            yield from (shlex.split(line, comments=True)[1:] for line in lines if line.startswith("raymeta "))


def run(step, names):
    if isinstance(step, list):
        if step[0] == "tune":  # each trial spends seconds on importing torch
            step[step.index("--evaluations") + 1] = "2"
        with pytest.raises(SystemExit) as ended:
            main(step)
        assert ended.value.code == 0, f"raymeta {shlex.join(step)}"
    elif module := re.match(r"# (\w+)\.py\n", step):
        Path(f"{module[1]}.py").write_text(step)
        sys.modules.pop(module[1], None)
    else:
        exec(step, names)


def shrink_studies(monkeypatch):
    fit, compare = raymeta.fit, raymeta.compare

    def small_fit(*arguments, folds=2, permutations=0, **options):
        folds = folds if folds == "batch" else 2
        options |= {"evaluations": 2, "address": None}
        if options.get("max_features") != "all":
            options["selector"] = {"evaluations": 20, **options.get("selector", {})}
        return fit(*arguments, folds=folds, permutations=min(permutations, 1), **options)

    def small_compare(*arguments, **options):
        return compare(*arguments, **options | {"runs": 2, "evaluations": 8, "diagnostics": False})

    monkeypatch.setattr(raymeta, "fit", small_fit)
    monkeypatch.setattr(raymeta, "compare", small_compare)
    monkeypatch.setattr("raymeta.studies.compare.cec.TIMED_EVALUATIONS", 200)


@pytest.fixture(scope="module")
def one_ray():
    with raymeta.tune.connected_ray(workers=1):
        yield


def cases():
    """Pages that need Ray come last, so that no other finds it running."""
    with_ray = {name: "connected_ray():" in text for name, text in PAGES.items() if list(steps(text))}
    for name in sorted(with_ray, key=with_ray.get):
        yield pytest.param(name, marks=[pytest.mark.slow, *[pytest.mark.ray] * with_ray[name]])


@pytest.mark.parametrize("page", list(cases()))
def test_a_page_runs(page, users_files, monkeypatch, request):
    monkeypatch.chdir(users_files)
    monkeypatch.setenv("SLURM_CPUS_PER_TASK", "1")  # on one core, a study with default workers starts no Ray
    if request.node.get_closest_marker("ray"):
        request.getfixturevalue("one_ray")
    if page not in FINDINGS:
        shrink_studies(monkeypatch)
        request.getfixturevalue("undrawn")
        request.getfixturevalue("small_forests")
    names = {"__name__": "__main__"}
    for step in [*steps(PAGES[page]), FINDINGS.get(page, "")]:
        run(step, names)


def test_no_page_for_users_needs_the_shared_folder():
    assert {name for name, text in PAGES.items() if "../shared" in text} <= {
        "developing.md",
        "performance.md",
    }
