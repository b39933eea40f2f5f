"""`depthsign.train`: one entry point for every kind of model."""

import inspect
import logging
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import Any

import cv2
from PIL import Image

from depthsign.detect.errors import InputError
from depthsign.detect.files import PathLike, check_output_path
from depthsign.detect.model import Model, load_model
from depthsign.stream.readers import find_recordings, read
from depthsign.stream.readers.photos import PHOTO_SUFFIXES
from depthsign.training.labels import Label, read_labels, reject_frame_transforms
from depthsign.training.photo_pipeline import PHOTO_OPTIONS, train_photo_model
from depthsign.training.ranges import check_range
from depthsign.training.settings import InsufficientDataError, ProgressCallback, TrainingSettings

METHODS = ("auto", "keypoints", "depth", *PHOTO_OPTIONS)
_READ_OPTIONS = inspect.signature(read).parameters.keys() - {"path", "threads"}


def train(
    labels: PathLike | None = None,
    output: PathLike | None = None,
    *,
    method: str = "auto",
    negatives: PathLike | Iterable[PathLike] = (),
    positives: PathLike | None = None,
    label: str | None = None,
    aspect: float | None = None,
    flip: bool = True,
    seed: int = 0,
    threads: int | None = None,
    progress: ProgressCallback | None = None,
    notify: Callable[[str], None] | None = None,
    **options: Any,
) -> Model:
    """Train a model, as `depthsign train` does.

    Args:
        labels: A label file in any supported format, or a directory with one subdirectory of
            recordings for each label.
        output: The `.npz` file to write. Only a model file is replaced. None writes nothing.
        method: "keypoints" or "depth" for recordings; "hog" or "cascade" for photos. "auto" chooses
            for each label of recordings, and uses "hog" for photos.
        negatives: Recordings, photos or directories without the gesture or object.
        positives: For photos: a directory of crops, or one image of the object.
        label: For photos: the label to learn, or the name of `positives`.
        aspect: The box's width over its height, instead of the learned ratio.
        flip: Whether a pose's or an object's mirror image counts too. Movements are not mirrored.
        seed: The same seed gives the same model.
        threads: The number of threads; None uses every core.
        progress: Called with a description of the current step and the completed fraction.
        notify: Called with each warning; None sends them to the `depthsign` logger.
        **options: The keywords of `read`, such as `focal`, and the command's options for photos,
            such as `cell_size` or `stages`.

    Returns:
        The model, which `Detector` accepts.

    Raises:
        InputError: An argument or an input is invalid, or there is too little data.
    """
    if method.lower() not in METHODS:
        raise InputError(f"method={method!r} is not one of {', '.join(METHODS)}")
    if labels is None and positives is None:
        raise InputError("no labels were given; pass a label file, or --positives for photos")
    settings = TrainingSettings(
        aspect,
        flip,
        seed,
        (os.process_cpu_count() or 1) if threads is None else threads,
        progress or (lambda description, fraction: None),
        notify or logging.getLogger("depthsign").warning,
    )
    check_range("seed", seed, 0, float("inf"))
    check_range("threads", settings.threads, 1, 1024)
    if aspect is not None:
        check_range("aspect", aspect, 0.05, 20)
    if output is not None:
        check_model_path(output := Path(output))
    if isinstance(negatives, str | os.PathLike):
        negatives = [negatives]
    rows = [] if labels is None else read_labels(labels)
    method = _resolve_method(method.lower(), rows, positives)
    read_options = {name: options.pop(name) for name in _READ_OPTIONS & options.keys()}
    options = _select_method_options(method, options | {"positives": positives, "label": label})

    with limit_opencv_threads():
        if method in PHOTO_OPTIONS:
            model = train_photo_model(
                method,
                None if labels is None else Path(labels),
                None if positives is None else Path(positives),
                list(map(Path, negatives)),
                settings,
                label=label,
                orientation=read_options,
                options=options,
            )
        else:
            from depthsign.training.recordings.pipeline import train_recording_model

            if any(row.box for row in rows):
                reject_frame_transforms(read_options)
            try:
                model = train_recording_model(
                    rows,
                    list(map(Path, find_recordings(negatives, read_options.get("topic")))),
                    partial(read, **read_options),
                    settings,
                    method=method,
                    boxes_path=output and output.with_suffix(".boxes.png"),
                )
            except InsufficientDataError as error:
                raise InputError(f"{labels}: {error}") from error
    if output is not None:
        model.save(output)
    return model


def check_model_path(path: Path) -> None:
    """Check, before training, that a model can be saved without destroying another file.

    Args:
        path: The model file to write.

    Raises:
        InputError: The name does not end in .npz, the path is not writable, or it holds
            something other than a model, such as a recording.
    """
    if path.suffix.lower() != ".npz":
        raise InputError(f"{path}: a model's name must end in .npz, as in {path.stem}.npz")
    check_output_path(path, is_replaceable=_is_model_file)


@contextmanager
def limit_opencv_threads() -> Iterator[None]:
    """Disable OpenCV's thread pool in the block, so that `threads` bounds the cores in use."""
    previous_count = cv2.getNumThreads()
    cv2.setNumThreads(1)
    try:
        yield
    finally:
        cv2.setNumThreads(previous_count)


def _is_model_file(path: Path) -> bool:
    try:
        load_model(path)
    except InputError:
        return False
    return True


def _resolve_method(method: str, rows: list[Label], positives: PathLike | None) -> str:
    has_photos = positives is not None or (bool(rows) and _is_photo(rows[0].source))
    return "hog" if method == "auto" and has_photos else method


def _is_photo(path: Path) -> bool:
    """Distinguish a photo from a recording, which may be one 16-bit image."""
    if path.suffix.lower() not in PHOTO_SUFFIXES:
        return False
    with suppress(OSError, Image.DecompressionBombError), Image.open(path) as image:
        return not image.mode.startswith(("I", "F"))
    return True  # the photo reader reports the error


def _select_method_options(method: str, options: Mapping[str, Any]) -> dict[str, Any]:
    """Return the method's own options, and reject any other that is not None."""
    given = {name: value for name, value in options.items() if value is not None}
    for name, value in given.items():
        methods = [
            key for key, names in PHOTO_OPTIONS.items() if name in (*names, "positives", "label")
        ]
        if not methods:
            raise InputError(f"{name}={value!r} is not an option of train")
        if method not in methods:
            raise InputError(
                f"--{name.replace('_', '-')} is not for --method {method}; "
                f"leave it out, or give --method {' or '.join(methods)}"
            )
    return {name: value for name, value in given.items() if name in PHOTO_OPTIONS.get(method, ())}
