"""Reading and writing the files of one study."""

import json
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

import raymeta
from raymeta.descriptions import as_json
from raymeta.errors import UserError
from raymeta.results.files import replacing
from raymeta.results.migration import FORMAT, finished_runs, upgrade
from raymeta.search.storage import EVENTS

if TYPE_CHECKING:
    import pandas as pd

STUDY = "study.json"
FINAL = "final"  # the fit on all rows, beside those of the outer folds
SCHEMA = "model/recipe.json"
FINGERPRINTS = "fingerprints.npz"  # of the training samples, so outside model/


class ResultsFolder:
    """A study's folder. Names are relative to it, every write is atomic, and old formats read as new.

    Attributes
    ----------
    path : pathlib.Path
        Where it is. The object itself can be given wherever a path can.

    See Also
    --------
    raymeta.open_results : Gives a `ResultsFolder`, after checking the folder's format.
    """

    def __init__(self, path: Path) -> None:
        self.path = path

    def __repr__(self) -> str:
        return f"{type(self).__name__}({str(self.path)!r})"

    def __fspath__(self) -> str:
        return str(self.path)

    @property
    def study(self) -> dict[str, Any]:
        """The contents of study.json: the study's `kind`, its `settings` and the libraries' `versions`."""
        if self.has(EVENTS):  # a search keeps its settings in its log, and every release can resume it
            versions = {"raymeta": raymeta.__version__}
            return {"format": FORMAT, "kind": "search", "settings": {}, "versions": versions}
        return self.read_json(STUDY)

    @property
    def earlier_release(self) -> str | None:
        """The release that began the study, if its methods differ from this one's, which cannot resume it."""
        release = self.study["versions"]["raymeta"]
        return None if release.split(".")[:2] == raymeta.__version__.split(".")[:2] else release

    def how_to_go_on(self) -> str:
        """What to do about the study, if it has stopped."""
        if self.earlier_release is None:
            return "Run the same command again to resume."
        return (
            f"Only raymeta {self.earlier_release}, which began it, can resume it. "
            "With this release, run its command again with another results folder."
        )

    def has(self, name: str) -> bool:
        """Whether the folder holds a file of this name."""
        return (self.path / name).exists()

    def write_bytes(self, name: str, content: bytes) -> None:
        with replacing(self.path / name) as draft:
            draft.write_bytes(content)

    def write_text(self, name: str, text: str) -> None:
        self.write_bytes(name, text.encode())

    def write_json(self, name: str, content: Any) -> None:
        self.write_text(name, json.dumps(as_json(content), indent=2, ensure_ascii=False) + "\n")

    def read_json(self, name: str) -> Any:
        """Read a JSON file.

        Parameters
        ----------
        name : str
            Its path inside the folder, such as "summary.json".

        Returns
        -------
        dict
        """
        return self._upgraded(name, self._parsed(name))

    def _upgraded(self, name: str, content: Any) -> Any:
        study = self._parsed(STUDY) if self.has(STUDY) else None
        return upgrade(study, name, content, self.read_json)

    def _parsed(self, name: str) -> Any:
        try:
            return json.loads(self._existing(name).read_bytes())
        except (json.JSONDecodeError, UnicodeDecodeError) as error:
            raise UserError(f"{self.path / name} is damaged: {error}. Restore it from a copy.") from error

    def write_table(self, name: str, frame: "pd.DataFrame") -> None:
        from raymeta.results.tables import write_csv

        write_csv(self.path / name, frame)

    def read_table(self, name: str, text_columns: Iterable[str] = ()) -> "pd.DataFrame":
        """Read a CSV file, with every digit of its numbers and with names exactly as they were given.

        Parameters
        ----------
        name : str
            Its path inside the folder, such as "predictions.csv" or "tables/ranks.csv".
        text_columns : list of str, optional
            Further columns that stay text even if they look like numbers.

        Returns
        -------
        DataFrame
        """
        from raymeta.results.tables import read_csv

        if name == "runs.csv" and not self.has(name) and self.has(STUDY):
            runs = finished_runs(self.path, self.study)
            if runs is not None:
                return runs
        return self._upgraded(name, read_csv(self._existing(name), text_columns))

    def write_arrays(self, name: str, arrays: Mapping[str, Any]) -> None:
        with replacing(self.path / name) as draft, draft.open("wb") as stream:
            np.savez_compressed(stream, allow_pickle=False, **arrays)

    def read_arrays(self, name: str) -> dict[str, np.ndarray]:
        """Read an npz file.

        Parameters
        ----------
        name : str
            Its path inside the folder, such as "curves.npz".

        Returns
        -------
        dict of ndarray
            The arrays, by name.
        """
        with np.load(self._existing(name)) as archive:
            return dict(archive)

    def _existing(self, name: str) -> Path:
        if not self.has(name):
            cure = self.how_to_go_on() if name != STUDY and self.has(STUDY) else ""
            raise UserError(f"{self.path} has no {name}, so its study may be unfinished. {cure}".rstrip())
        return self.path / name


def open_results(path: "str | Path | ResultsFolder", kind: str | None = None) -> ResultsFolder:
    """Open the results folder of a study, from this release or an earlier one.

    Parameters
    ----------
    path : path or ResultsFolder
        The folder.
    kind : {"fit", "compare", "paper"}, optional
        Refuse a study of any other kind.

    Returns
    -------
    ResultsFolder

    Examples
    --------
    >>> from raymeta import compare
    >>> _ = compare("de", "sphere", runs=6, evaluations=1000, diagnostics=False, workers=1, out="de")
    >>> folder = open_results("de")
    >>> folder.study["kind"], len(folder.read_table("runs.csv"))
    ('compare', 12)
    """
    folder = ResultsFolder(Path(path))
    if not (folder.has(STUDY) or folder.has(EVENTS)):
        raise UserError(
            f"{folder.path} is not a results folder: it has no {STUDY}. Give a study's `--out` folder."
        )
    study = folder.study
    if not isinstance(study, dict) or study.get("format") != FORMAT:
        raise UserError(
            f"{folder.path / STUDY} is not in format {FORMAT} or an earlier one. If a newer raymeta wrote "
            "it, upgrade raymeta."
        )
    if kind is not None and study["kind"] != kind:
        raise UserError(
            f"{folder.path} holds a {study['kind']} study. This needs the results of `raymeta {kind}`."
        )
    return folder
