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
    files, members = {}, []
    for number, (member, weight) in enumerate(zip(model.members, model.weights, strict=True)):
        name, kind, settings = f"member-{number}.safetensors", _kind(member, model.target), None
        if kind == "network":
            files[name], settings = safetensors.numpy.save(member.to_arrays()), _network_settings(member)
        elif kind in ARRAYS:
            files[name] = safetensors.numpy.save(
                {key: np.ascontiguousarray(each) for key, each in member._asdict().items()}
            )
        else:
            skops_io = import_library("skops.io")
            name = f"member-{number}.skops"
            files[name] = skops_io.dumps(member, compression=ZIP_DEFLATED)
        members.append({"file": name, "kind": kind, "weight": weight, "network": settings})
    description = {
        "features": model.features,
        "target": model.target.to_dict(),
        "holds_training_rows": any(
            hasattr(getattr(each, "regressor_", each), name) for each in model.members for name in ROW_HOLDERS
        ),
        "preprocessing": model.preprocessing.to_state(),
        "members": members,
        "calibration": asdict(model.calibration),
    }
    return files | {MODEL: json.dumps(as_json(description), indent=1).encode()}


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
        calibration: dict[str, Any] = {
            name: np.array(value) if isinstance(value, list) else value
            for name, value in saved["calibration"].items()
        }
        target = target_from_dict(saved["target"])
        preprocessing = Preprocessing.from_state(saved["preprocessing"])
        members = [
            _load_member(path / each["file"], each, target, len(preprocessing.sources))
            for each in saved["members"]
        ]
        weights = [each["weight"] for each in saved["members"]]
        return PanelModel(
            saved["features"], target, preprocessing, members, weights, target.calibration(**calibration)
        )
    except (OSError, KeyError, TypeError, ValueError, BadZipFile, safetensors.SafetensorError) as error:
        raise UserError(
            f"Cannot load the model in {path}: {error}. Restore the folder from a copy."
        ) from error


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
