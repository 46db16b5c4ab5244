"""One analysis of `explain`, ready to be saved."""

from typing import Any, NamedTuple

import pandas as pd

from raymeta.results.folder import ResultsFolder


class Analysis(NamedTuple):
    about: dict[str, Any]  # `notes`, and whatever else the report needs beside the tables
    tables: dict[str, pd.DataFrame]

    def write(self, folder: ResultsFolder, name: str) -> None:
        """The report shows an analysis only if its JSON exists, so it never mixes two runs' tables."""
        (folder.path / "explain" / f"{name}.json").unlink(missing_ok=True)
        for file, table in self.tables.items():
            folder.write_table(f"explain/{file}.csv", table)
        folder.write_json(f"explain/{name}.json", self.about)
