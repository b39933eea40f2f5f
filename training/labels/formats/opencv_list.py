"""The output of `opencv_annotation`: a line with a path, a box count and the boxes."""

import re
from itertools import batched
from pathlib import Path

from depthsign.detect.errors import InputError
from depthsign.training.labels.formats import annotations
from depthsign.training.labels.label import Label
from depthsign.training.labels.source_paths import SourceResolver
from depthsign.training.labels.text_files import read_lines

_LINE = r"(\S.*?\.[A-Za-z]\w*)[ \t]+([0-9]+)((?:[ \t]+-?[0-9]+)*)"
SIGNATURE = re.compile(rf"(?:\s|#.*\n)*+{_LINE}[ \t]*$", re.MULTILINE)


def read_opencv_list(path: Path, resolver: SourceResolver) -> list[Label]:
    """Read a data set.

    Args:
        path: The text file.
        resolver: Finds the images on disk.

    Returns:
        The labels of every image. The format has no class names.
    """
    labels = []
    for line_number, line in read_lines(path):
        with annotations.prefix_errors(f"{path}, line {line_number}"):
            match = re.fullmatch(_LINE, line)
            values = match[3].split() if match else []
            if not match or len(values) != 4 * float(match[2]):
                raise InputError(
                    f"'{line[:60]}' is not a path, a box count, and x, y, w, h for each box"
                )
            photo = resolver.resolve_source(path, match[1], search=True)
            boxes = [
                annotations.create_box_label(photo, None, box)
                for box in batched(map(float, values), 4, strict=True)
            ]
            labels += annotations.mark_negative_if_empty(photo, boxes)
    return labels
