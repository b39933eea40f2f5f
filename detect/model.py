"""The model file: an `.npz` of plain arrays with JSON metadata, for every kind of detector."""

import json
import os
import zipfile
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from depthsign.detect.errors import InputError
from depthsign.detect.files import write_atomically

FORMAT_VERSION = 1
DEPTH_KINDS = ("depth", "keypoints", "combined")
MODEL_KINDS = (*DEPTH_KINDS, "hog", "cascade")
BUILT_IN_DIRECTORY = Path(__file__).parent / "models"
MAX_MODEL_BYTES = 256 << 20


@dataclass(frozen=True)
class Model:
    """A trained detector as data.

    `meta["templates"]` lists an object for each shape, with at least `label` and `shape`.
    `meta["training"]` and `meta["figures"]` are flat objects that `depthsign info` shows. The
    other keys and the arrays are specific to the kind, whose loader must validate them before a
    kernel indexes with them.
    """

    kind: str
    meta: dict[str, Any]
    arrays: dict[str, NDArray[Any]]
    name: str = "model"

    @property
    def reads_depth(self) -> bool:
        """Whether the model takes depth frames rather than photos."""
        return self.kind in DEPTH_KINDS

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the model to `path` atomically."""
        header = json.dumps({"format": FORMAT_VERSION, "kind": self.kind, **self.meta})
        entries: dict[str, Any] = {"meta": np.frombuffer(header.encode(), np.uint8), **self.arrays}
        with write_atomically(path) as file:
            np.savez_compressed(file, **entries)


ModelSource = str | os.PathLike[str] | Model


def load_model(name: str | os.PathLike[str]) -> Model:
    """Load one model.

    Args:
        name: A built-in model's name, a model file, or an OpenCV Haar cascade `.xml`.

    Returns:
        The model, named `name`.

    Raises:
        InputError: The file is missing, damaged or not a model.
    """
    built_in = {path.stem: path for path in BUILT_IN_DIRECTORY.glob("*.npz")}
    path = built_in.get(str(name), Path(name))
    if not path.is_file():
        path = built_in.get(str(name).lower(), path)
    if not path.is_file():
        raise InputError(
            f"{name}: no such model; give a model file or one of {', '.join(sorted(built_in))}"
        )
    if path.suffix.lower() == ".xml":
        from depthsign.detect.cascade.xml_format import read_cascade_xml

        return read_cascade_xml(path)
    try:
        arrays = _read_arrays(path)
        meta = json.loads(arrays.pop("meta").tobytes())
        version, kind = meta.pop("format"), meta.pop("kind")
        if version > FORMAT_VERSION or kind not in MODEL_KINDS:
            raise InputError(
                f"{name}: format {version}, kind {kind!r} needs a newer depthsign; upgrade it"
            )
        model = Model(kind, meta, arrays, str(name))
        for part in (model, *split_model(model)):
            names = [text for pair in list_shapes([part]) for text in pair]
            if not names or not all(isinstance(text, str) for text in names):
                raise ValueError(f"templates need a label and a shape as text, got {names}")
    except InputError:
        raise
    except Exception as error:  # zipfile, numpy and json each raise many types on corrupt data
        raise InputError(
            f"{name}: not a depthsign model, or damaged ({error}); copy or train it again"
        ) from error
    return model


def load_models(models: ModelSource | Sequence[ModelSource]) -> list[Model]:
    """Load the models that one detector runs together.

    Args:
        models: One or more of what `load_model` accepts, or loaded models.

    Returns:
        At least one model. Either all of them read depth or none does.
    """
    sources = [models] if isinstance(models, str | os.PathLike | Model) else models
    loaded = [source if isinstance(source, Model) else load_model(source) for source in sources]
    if not loaded:
        raise InputError(f"models must name at least one model, such as 'xo', got {models!r}")
    if len({model.reads_depth for model in loaded}) > 1:
        raise InputError(
            f"models must be depth models or photo models, not both, got "
            f"{', '.join(model.name for model in loaded)}; run them separately"
        )
    return loaded


def list_shapes(models: Iterable[Model]) -> list[tuple[str, str]]:
    """Return the (label, shape) of every template of `models`, in order."""
    return [
        (template["label"], template["shape"])
        for model in models
        for template in model.meta["templates"]
    ]


def combine_models(models: Sequence[Model]) -> Model:
    """Pack depth and keypoint models into one model, so that they can share a file.

    Args:
        models: Models of kind "depth" or "keypoints".

    Returns:
        A model of kind "combined", or the only model if there is one.
    """
    if len(models) == 1:
        return models[0]
    meta: dict[str, Any] = {
        "templates": [template for model in models for template in model.meta["templates"]],
        "parts": [{"kind": model.kind, **model.meta} for model in models],
    }
    for section in ("training", "figures"):
        meta[section] = dict(
            item for model in models for item in model.meta.get(section, {}).items()
        )
    arrays = {
        f"{index}/{key}": array
        for index, model in enumerate(models)
        for key, array in model.arrays.items()
    }
    return Model("combined", meta, arrays)


def split_model(model: Model) -> list[Model]:
    """Return the models that `combine_models` packed, or `[model]` for any other kind."""
    if model.kind != "combined":
        return [model]
    parts = []
    for index, stored_meta in enumerate(model.meta["parts"]):
        meta, prefix = dict(stored_meta), f"{index}/"
        if (kind := meta.pop("kind")) not in ("depth", "keypoints"):
            raise ValueError(f"part {index} must be a depth or keypoints model, got {kind!r}")
        arrays = {
            key.removeprefix(prefix): array
            for key, array in model.arrays.items()
            if key.startswith(prefix)
        }
        parts.append(Model(kind, meta, arrays, model.name))
    if list_shapes(parts) != list_shapes([model]):
        raise ValueError(f"its parts have the shapes {list_shapes(parts)}, not its own")
    return parts


def _read_arrays(path: Path) -> dict[str, NDArray[Any]]:
    with zipfile.ZipFile(path) as archive:
        if sum(entry.file_size for entry in archive.infolist()) > MAX_MODEL_BYTES:
            raise InputError(
                f"{path}: over the {MAX_MODEL_BYTES >> 20} MB limit for a model; is it a recording?"
            )
        if corrupt_entry := archive.testzip():
            raise ValueError(f"bad checksum in {corrupt_entry}")
    with np.load(path, allow_pickle=False) as arrays:
        return dict(arrays)
