"""A model as files: JSON, safetensors, and skops for scikit-learn. Loading runs no code from them."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile

import numpy as np
import safetensors.numpy

from raymeta import optimizers
from raymeta.descriptions import as_json
from raymeta.errors import UserError
from raymeta.estimators.named_models import NETWORKS
from raymeta.extras import import_library
from raymeta.models.linear import Linear
from raymeta.models.trees import Forest
from raymeta.preprocessing import scales  # noqa: F401  # a saved step is found only once it is imported
from raymeta.preprocessing.step import Preprocessing
from raymeta.results.folder import ResultsFolder
from raymeta.targets import Target, target_from_dict
from raymeta.targets.panel_model import PanelModel

MODEL = "model.json"
# Beyond the types that skops trusts itself.
TRUSTED_TYPES = [
    "sklearn.tree._tree.Tree",
    "raymeta.estimators.convolutional.ConvolutionalClassifier",
    "raymeta.estimators.cox.CoxRegression",
    "raymeta.models.trees.random_forest.ForestRegressor",
    "raymeta.models.scikit.RidgeRegressor",
]
ARRAYS: dict[str, Any] = {"linear": Linear, "trees": Forest}  # members that are tuples of arrays
ROW_HOLDERS = ("_fit_X", "support_vectors_")  # of nearest neighbours and support vector machines


def holds_training_rows(files: Mapping[str, bytes]) -> bool:
    """Whether the model with these `model_files` is made of patients' values."""
    return json.loads(files[MODEL])["holds_training_rows"]


def model_files(model: PanelModel) -> dict[str, bytes]:
    """The contents of a model's folder, by file name."""
    files = {}
    members = []
    for number, (member, weight) in enumerate(zip(model.members, model.weights, strict=True)):
        kind = _kind(member, model.target)
        suffix, content = _member_file(member, kind)
        name = f"member-{number}.{suffix}"
        files[name] = content
        settings = _network_settings(member) if kind == "network" else None
        members.append({"file": name, "kind": kind, "weight": weight, "network": settings})
    description = {
        "features": model.features,
        "target": model.target.to_dict(),
        "holds_training_rows": any(map(_is_made_of_rows, model.members)),
        "preprocessing": model.preprocessing.to_state(),
        "members": members,
        "calibration": asdict(model.calibration),
    }
    files[MODEL] = json.dumps(as_json(description), indent=1).encode()
    return files


def _member_file(member: Any, kind: str) -> tuple[str, bytes]:
    """Its suffix and its content."""
    if kind == "network":
        return "safetensors", safetensors.numpy.save(member.to_arrays())
    if kind in ARRAYS:
        arrays = {name: np.ascontiguousarray(array) for name, array in member._asdict().items()}
        return "safetensors", safetensors.numpy.save(arrays)
    return "skops", import_library("skops.io").dumps(member, compression=ZIP_DEFLATED)


def _is_made_of_rows(member: Any) -> bool:
    estimator = getattr(member, "regressor_", member)  # a regressor is wrapped, to scale its target
    return any(hasattr(estimator, name) for name in ROW_HOLDERS)


def _kind(member: Any, target: Target) -> str:
    kinds = {"network": NETWORKS[target.task], **ARRAYS}
    return next((kind for kind, cls in kinds.items() if isinstance(member, cls)), "scikit-learn")


def _network_settings(network: Any) -> dict[str, Any]:
    optimizer = network.optimizer and optimizers.resolve(network.optimizer).label
    return network.get_params() | {"optimizer": optimizer}


def load_model(path: str | Path) -> PanelModel:
    """The model in a folder such as RESULTS/model/final."""
    path = Path(path).resolve()
    results = ResultsFolder(path.parents[1])
    saved = results.read_json(f"{path.parent.name}/{path.name}/{MODEL}")
    try:
        return _model_from(saved, path)
    except (OSError, KeyError, TypeError, ValueError, BadZipFile, safetensors.SafetensorError) as error:
        raise UserError(
            f"Cannot load the model in {path}: {error}. Restore the folder from a copy."
        ) from error


def _model_from(saved: Mapping[str, Any], path: Path) -> PanelModel:
    target = target_from_dict(saved["target"])
    preprocessing = Preprocessing.from_state(saved["preprocessing"])
    columns = len(preprocessing.sources)
    members = [_load_member(path / entry["file"], entry, target, columns) for entry in saved["members"]]
    weights = [entry["weight"] for entry in saved["members"]]
    fields: dict[str, Any] = {
        name: np.array(value) if isinstance(value, list) else value
        for name, value in saved["calibration"].items()
    }
    calibration = target.calibration(**fields)
    return PanelModel(saved["features"], target, preprocessing, members, weights, calibration)


def _load_member(path: Path, entry: Mapping[str, Any], target: Target, columns: int) -> Any:
    if entry["kind"] == "network":
        return NETWORKS[target.task].from_arrays(entry["network"], safetensors.numpy.load_file(path))
    if entry["kind"] in ARRAYS:
        member = ARRAYS[entry["kind"]](**safetensors.numpy.load_file(path))
        if isinstance(member, Forest):
            member.check(columns)
        return member
    skops_io = import_library("skops.io")
    return skops_io.load(path, trusted=TRUSTED_TYPES)
