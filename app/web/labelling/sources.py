"""Finds the recordings, photos and existing annotations that `depthsign label` is given."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path

from depthsign.detect.errors import InputError
from depthsign.stream.readers import find_recordings
from depthsign.stream.readers.formats import IMAGE_SUFFIXES
from depthsign.stream.readers.photos import PHOTO_SUFFIXES, find_photos
from depthsign.stream.readers.sequences.frame_files import is_depth_candidate
from depthsign.training.labels import Label, group_by_source, is_label_source, read_labels
from depthsign.training.labels.formats import DEFAULT_FILE_NAME

_RECORDING_INDEX_NAMES = ("depth.txt", "index.txt", "metadata.yaml")


@dataclass(frozen=True)
class LabelSource:
    """A recording or a photo to label."""

    path: Path
    is_photo: bool


def find_label_sources(
    paths: Iterable[Path], notify: Callable[[str], None]
) -> tuple[list[LabelSource], list[Label]]:
    """Expand the command's arguments.

    Args:
        paths: Recordings, photos, label files in any format, or directories of those.
        notify: Receives a warning about annotations in a directory that cannot be read.

    Returns:
        Each recording and photo once, and the existing annotations that were found.
    """
    sources: list[LabelSource] = []
    annotations: list[Label] = []
    for path in paths:
        is_index = path.name.lower() in _RECORDING_INDEX_NAMES
        if path.is_file() and is_label_source(path) and not is_index:
            found, labels = [], _read_annotations(path)
        else:
            found, labels = _find_sources(path), []
            is_plain_directory = path.is_dir() and (found[0].is_photo or found[0].path == path)
            if (
                is_plain_directory
                and not (path / DEFAULT_FILE_NAME).exists()
                and is_label_source(path)
            ):
                try:
                    labels = _read_annotations(path)
                except InputError as error:
                    notify(f"the annotations in {path} are ignored: {error}")
            if labels and not found[0].is_photo and path not in group_by_source(labels):
                found = []  # The directory holds only annotations.
        sources += found + [_classify_source(source) for source in group_by_source(labels)]
        annotations += labels
    if not sources:
        raise InputError(f"{path}: names no recording or photo; pass those as PATH")
    unique_sources: dict[Path, LabelSource] = {}
    for source in sources:
        unique_sources.setdefault(source.path.resolve(), source)
    return list(unique_sources.values()), annotations


def _read_annotations(path: Path) -> list[Label]:
    """Skip missing images, as data sets are often copied in part, unless all are missing."""
    labels = [label for label in read_labels(path, check_sources=False) if label.source.exists()]
    return labels or read_labels(path)


def _find_sources(path: Path) -> list[LabelSource]:
    recordings = [Path(name) for name in find_recordings([path])]
    if recordings == [path] and (photos := _find_photos(path)):
        return [LabelSource(photo, is_photo=True) for photo in photos]
    return [LabelSource(recording, is_photo=False) for recording in recordings]


def _classify_source(path: Path) -> LabelSource:
    return LabelSource(path, is_photo=path.is_file() and bool(_find_photos(path)))


def _find_photos(path: Path) -> list[Path]:
    """Return no photos for a depth recording, which may consist of PNG files too."""
    try:
        photos = [photo for photo in find_photos([path]) if photo.suffix.lower() in PHOTO_SUFFIXES]
    except InputError:
        return []
    samples = {photo.parent: photo for photo in photos if photo.suffix.lower() in IMAGE_SUFFIXES}
    return [] if any(map(is_depth_candidate, samples.values())) else photos
