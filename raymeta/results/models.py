"""A model as files: JSON, safetensors for networks and skops for the rest. Loading runs no code from them."""

import json
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, BadZipFile

import numpy as np
import safetensors.numpy

from raymeta import optimizers
from raymeta.data.preprocess import Preprocessor
from raymeta.errors import UserError
from raymeta.results.folder import ResultsFolder, as_json
from raymeta.targets import target_from_dict
from raymeta.targets.panel_model import PanelModel

MODEL = "model.json"
FINAL = "final"
RECIPE = "model/recipe.json"
FINGERPRINTS = "fingerprints.npz"  # of the training samples, so outside model/
# Beyond the types that skops trusts itself.
TRUSTED_TYPES = ["sklearn.tree._tree.Tree", "raymeta.estimators.convolutional.ConvolutionalClassifier"]
ROW_HOLDERS = ("_fit_X", "support_vectors_")  # of nearest neighbours and support vector machines


def holds_training_rows(files: Mapping[str, bytes]) -> bool:
    """Whether the model with these `model_files` is made of patients' values."""
    return json.loads(files[MODEL])["holds_training_rows"]


def model_files(model: PanelModel) -> dict[str, bytes]:
    """The contents of a model's folder, by file name."""
    files, members = {}, []
    for number, member in enumerate(model.members):
        if isinstance(member, model.target.network):
            name, settings = f"member-{number}.safetensors", _network_settings(member)
            files[name] = safetensors.numpy.save(member.to_arrays())
        else:
            import skops.io

            name, settings = f"member-{number}.skops", None
            files[name] = skops.io.dumps(member, compression=ZIP_DEFLATED)
        members.append({"file": name, "network": settings})
    description = {
        "features": model.features,
        "target": model.target.to_dict(),
        "holds_training_rows": any(hasattr(each, name) for each in model.members for name in ROW_HOLDERS),
        "preprocessing": model.preprocessor.to_dict(),
        "members": members,
        "calibration": asdict(model.calibration),
    }
    return files | {MODEL: json.dumps(as_json(description), indent=1).encode()}


def _network_settings(network: Any) -> dict[str, Any]:
    optimizer = network.optimizer and optimizers.resolve(network.optimizer).label
    return network.get_params() | {"optimizer": optimizer}


def load_model(path: str | Path) -> PanelModel:
    """The model in a folder such as RESULTS/model/final."""
    folder = ResultsFolder(Path(path))
    saved = folder.read_json(MODEL)
    try:
        calibration: dict[str, Any] = {
            name: np.array(value) if isinstance(value, list) else value
            for name, value in saved["calibration"].items()
        }
        target = target_from_dict(saved.get("target") or _target_of_format_1(folder, saved))
        return PanelModel(
            saved["features"],
            target,
            Preprocessor.from_dict(saved["preprocessing"]),
            [
                _load_member(folder.path / each["file"], each["network"], target.network)
                for each in saved["members"]
            ],
            target.calibration(**calibration),
        )
    except (OSError, KeyError, TypeError, BadZipFile, safetensors.SafetensorError) as error:
        raise UserError(
            f"Cannot load the model in {path}: {error}. Restore the folder from a copy."
        ) from error


def _target_of_format_1(folder: ResultsFolder, saved: Mapping[str, Any]) -> dict[str, Any]:
    positive = ResultsFolder(folder.path.parents[1]).read_json("summary.json")["positive"]
    code = None if positive is None else saved["classes"].index(positive)
    return {"task": "classification", "classes": saved["classes"], "positive": code}


def _load_member(path: Path, network_settings: dict[str, Any] | None, network: Any) -> Any:
    if network_settings is not None:
        return network.from_arrays(network_settings, safetensors.numpy.load_file(path))
    import skops.io

    return skops.io.load(path, trusted=TRUSTED_TYPES)
