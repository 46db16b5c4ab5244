"""A folder imports only from those above it, and only two import Ray."""

import ast
from pathlib import Path

import pytest

import raymeta

ORDER = """kernels optimizers spaces problems preprocessing data reading models analysis targets selection
networks engine search estimators tune results procedure report studies papers cli"""
FOLDERS = ORDER.split()


def imported_by(folder):
    for file in (Path(raymeta.__file__).parent / folder).rglob("*.py"):
        for node in ast.walk(ast.parse(file.read_text())):
            if isinstance(node, ast.Import):
                yield from (alias.name.split(".") for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                yield from ([*node.module.split("."), alias.name] for alias in node.names)


@pytest.mark.parametrize("folder", FOLDERS)
def test_imports_go_one_way(folder):
    imports = list(imported_by(folder))
    ours = {path[1] for path in imports if path[0] == "raymeta" and len(path) > 1}
    if folder == "data":
        ours.discard("reading")  # the public loaders, which are named there for type checkers
    assert not ours & set(FOLDERS[FOLDERS.index(folder) + 1 :])
    assert folder in ("engine", "tune") or all(path[0] != "ray" for path in imports)
