"""Libraries that a plain install leaves out, and the command that brings each."""

import os
import shlex
import sys
from importlib import import_module
from importlib.util import find_spec
from types import ModuleType
from typing import NamedTuple

from raymeta.errors import UserError


class Extra(NamedTuple):
    name: str  # in pyproject.toml
    requirements: tuple[str, ...]


EXTRAS = {
    "anndata": Extra("anndata", ("anndata>=0.12",)),
    "biom": Extra("biom", ("biom-format>=2.1.16", "h5py>=3.10")),
    "imblearn": Extra("balance", ("imbalanced-learn>=0.14.2",)),
    "ioh": Extra("bbob", ("ioh>=0.3.18",)),
    "opfunu": Extra("opfunu", ("opfunu>=1.0.1", "setuptools>=65.5,<81")),
    "optuna": Extra("tpe", ("optuna>=4.0",)),
    "pyreadstat": Extra("readstat", ("pyreadstat>=1.3.9",)),
    "rdata": Extra("r", ("rdata>=1.1",)),
    "skorch": Extra("papers", ("skorch>=1.1", "torch>=2.6")),
    "torch": Extra("torch", ("torch>=2.6",)),
}
# Other libraries' optimizers, with what pip needs to be told. They are in no extra, as their pins would bind
# everyone. mealpy asks for NumPy 1.26, which raymeta cannot use, but it runs on NumPy 2.
RIVALS = {"cma": ("cma",), "mealpy": ("--no-deps", "mealpy"), "nevergrad": ("nevergrad",)}


def import_optional(module: str, purpose: str) -> ModuleType:
    """Import a module of an optional library. `purpose` starts the error: "Reading R files" needs ..."""
    try:
        return import_library(module)
    except ImportError as error:
        raise _missing(module, purpose, f"cannot be imported ({error})") from error


def import_library(module: str) -> ModuleType:
    """Import a library that builds on scikit-learn, such as skops.

    Beside array-api-compat, which anndata brings, scikit-learn 1.6 fails such an import unless a variable
    for SciPy is set. By then SciPy has read its own settings, so setting it for a moment changes nothing.
    """
    try:
        return import_module(module)
    except RuntimeError as error:
        if "SCIPY_ARRAY_API" not in str(error):
            raise
    from unittest.mock import patch

    with patch.dict(os.environ, SCIPY_ARRAY_API="1"):
        return import_module(module)


def require(module: str, purpose: str) -> None:
    """Check, before any work starts, that an optional library is there. This saves the time of its import."""
    if find_spec(module) is None:
        raise _missing(module, purpose, "is not installed")


def _missing(module: str, purpose: str, cause: str) -> UserError:
    library = module.partition(".")[0]
    # The command names the libraries, since an index may hold a stranger's package called raymeta.
    if find_spec("pip") is None:
        installer = ["uv", "pip", "install", "--python", sys.executable]
    else:
        installer = [sys.executable, "-m", "pip", "install"]
    if library in RIVALS:
        command = shlex.join([*installer, *RIVALS[library]])
        return UserError(f"{purpose} needs {library}, which {cause}. Run: {command}")
    extra = EXTRAS[library]
    command = shlex.join([*installer, *extra.requirements])
    return UserError(
        f"{purpose} needs {library}, which {cause}. "
        f'In the folder of raymeta, run pip install ".[{extra.name}]", or from anywhere: {command}'
    )
