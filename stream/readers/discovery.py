"""Finds the separate recordings in a directory tree."""

import os
from collections.abc import Iterable, Iterator
from pathlib import Path

from depthsign.stream.readers.arrays import ARRAY_SUFFIXES, count_frames
from depthsign.stream.readers.formats import (
    BAG_SUFFIXES,
    DEPTH_VIDEO_SUFFIXES,
    FAKENECT_NAME_PATTERN,
    FRAME_SUFFIXES,
    INDEX_NAMES,
    find_depth_directory,
    select_bag_files,
    select_frame_files,
)
from depthsign.stream.readers.listing import (
    filter_by_suffix,
    group_by_pattern,
    list_directory,
    validate_path_exists,
)


def is_recording_path(path: Path) -> bool:
    """Return whether `path` is a directory, or has a recording's suffix and is not a model."""
    suffix = path.suffix.lower()
    if suffix == ".npz" and not path.is_dir():
        return bool(count_frames(path))
    suffixes = (*ARRAY_SUFFIXES, *BAG_SUFFIXES, *DEPTH_VIDEO_SUFFIXES, *FRAME_SUFFIXES)
    return path.is_dir() or suffix in suffixes or path.name.lower() in INDEX_NAMES


def find_recordings(paths: Iterable[str | os.PathLike[str]], topic: str | None = None) -> list[str]:
    """Expand each directory of recordings, recursively.

    Args:
        paths: Recordings, or directories of them.
        topic: Of a directory's bag files, skip those that lack this topic, if another has it.

    Returns:
        The recordings in natural order, each starting with its path as it was given. A path that
        holds none is returned itself, so that reading it reports the cause.
    """
    recordings = []
    for path in paths:
        validate_path_exists(path)
        recordings += list(_search_directory(os.fspath(path), topic)) or [os.fspath(path)]
    return recordings


def _search_directory(directory: str, topic: str | None) -> Iterator[str]:
    if not Path(directory).is_dir():
        return
    files = list_directory(Path(directory))
    bags = select_bag_files(files)
    if _has_index_file(files, bags):
        yield directory
        return
    frame_files, depth_directory = select_frame_files(files), find_depth_directory(files)
    is_recording = not bags and bool(depth_directory or _contains_depth(frame_files))
    if is_recording:
        yield directory
    if topic and len(bags) > 1:
        from depthsign.stream.readers.ros.bags import may_contain_topic

        bags = [bag for bag in bags if may_contain_topic(bag, topic)] or bags
    clips = {*bags, *_select_depth_videos(filter_by_suffix(files, DEPTH_VIDEO_SUFFIXES))}
    for file in set(filter_by_suffix(files, ARRAY_SUFFIXES)).difference(frame_files * is_recording):
        # Beside frames, an unreadable or single-frame array is more likely metadata than a clip.
        frame_count = count_frames(file)
        if (frame_count or 0) > 1 if is_recording else frame_count != 0:
            clips.add(file)
    # `Path` would normalize "./clips/" to "clips", and a source keeps the user's spelling.
    yield from (os.path.join(directory, file.name) for file in files if file in clips)  # noqa: PTH118
    if not (depth_directory and is_recording):
        for entry in files:
            if entry.is_dir() and not entry.is_symlink():
                yield from _search_directory(os.path.join(directory, entry.name), topic)  # noqa: PTH118


def _has_index_file(files: list[Path], bags: list[Path]) -> bool:
    """Whether the directory is one TUM recording, fakenect dump or ROS 2 bag."""
    names = {file.name.lower() for file in files}
    return (
        "depth.txt" in names
        or ("metadata.yaml" in names and any(bag.suffix.lower() != ".bag" for bag in bags))
        or ("index.txt" in names and any(map(FAKENECT_NAME_PATTERN.fullmatch, names)))
    )


def _contains_depth(frame_files: list[Path]) -> bool:
    if not frame_files:
        return False
    from depthsign.stream.readers.sequences.frame_files import is_depth_candidate

    largest_groups = sorted(group_by_pattern(frame_files).values(), key=len, reverse=True)[:9]
    samples = (group[index] for group in largest_groups for index in {0, len(group) // 2})
    return any(map(is_depth_candidate, samples))


def _select_depth_videos(videos: list[Path]) -> list[Path]:
    if not videos:
        return []
    from depthsign.stream.readers.video import has_depth_track

    return list(filter(has_depth_track, videos))
