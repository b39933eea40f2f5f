"""Maps the headings of a label CSV file to the fields of a `Label`."""

import re
from functools import lru_cache

from depthsign.detect.errors import InputError

STANDARD_HEADINGS = ("source", "label", "first", "last", "x", "y", "w", "h")
BOX_FIELDS = ("x", "y", "w", "h", "xmax", "ymax")
NUMERIC_FIELDS = ("first", "last", *BOX_FIELDS)

# Each field takes the first of its headings that is present and still free. Any other column is
# the user's own, so `start` is a span only in a file without `first`.
_HEADINGS = {
    "source": "source filename filepath imagepath imagename imagefile recording image file path "
    "video clip",
    "label": "label class classname labelname category gesture",
    "first": "first firstframe startframe framestart beginframe start begin from frame",
    "last": "last lastframe endframe frameend stopframe end stop to",
    "x": "x xmin minx left bboxx x0 x1",
    "y": "y ymin miny top bboxy y0 y1",
    "w": "w bboxw bboxwidth boxwidth width",
    "h": "h bboxh bboxheight boxheight height",
    "xmax": "xmax maxx right x2 x1",
    "ymax": "ymax maxy bottom y2 y1",
    "shape": "shape",
    "pass": "pass",
    "object": "object",
    "is_ignored": "isignored",
}
_SPAN_END_WORDS = "last|end|stop|finish|until|to|out|offset|duration|length|frames|t1|t2"
_UNREAD_PATTERNS = {
    "first": rf"first|start|begin|from|in|onset|frame|time|span|range|t0|{_SPAN_END_WORDS}",
    "last": _SPAN_END_WORDS,
    "x": r"b?box|bndbox|rect|rectangle|roi|region|coords|coordinates|cent(er|re)|left|top|c?[xy]"
    r"|[xy](c|min|max|cent(er|re)|[0-9])",
}


def is_header(cells: list[str]) -> bool:
    """Return whether a row's `cells` name a source column and a label column."""
    names = set(map(_normalize_heading, cells))
    return all(names.intersection(_HEADINGS[field].split()) for field in ("source", "label"))


def repeats_header(cells: list[str], headings: list[str]) -> bool:
    """Return whether a row's `cells` repeat `headings`, as in two concatenated files."""
    return (
        _normalize_heading(cells[0]) == _normalize_heading(headings[0])
        and is_header(cells)
        and all(
            _normalize_heading(cell) in ("", _normalize_heading(heading))
            for cell, heading in zip(cells, headings, strict=False)
        )
    )


def map_columns(headings: list[str]) -> dict[str, int]:
    """Assign columns to fields.

    Args:
        headings: The header's cells.

    Returns:
        The column index of each field that the file has. A box has `x`, `y`, and either `w` and
        `h` or `xmax` and `ymax`.

    Raises:
        InputError: A field has two columns, or the box columns are incomplete.
    """
    names = list(map(_normalize_heading, headings))
    columns: dict[str, int] = {}
    for field, candidates in _HEADINGS.items():
        for name in candidates.split():
            if name in names and names.index(name) not in columns.values():
                if names.count(name) > 1:
                    raise InputError(f"two columns have the heading '{name}'; rename one")
                columns[field] = names.index(name)
                break
    for size, corner in (("w", "xmax"), ("h", "ymax")):
        if size in columns and corner in columns:
            # Beside corners, `width` and `height` are the image's, as in TensorFlow's CSV.
            del columns[size if names[columns[size]] in ("width", "height") else corner]
    present = [field for field in BOX_FIELDS if field in columns]
    if present in (["x", "y", "w", "h"], ["x", "y", "xmax", "ymax"]):
        return columns
    if any(names[columns[field]] == field for field in present):
        raise InputError(
            f"the box has only {', '.join(headings[columns[field]] for field in present)}; "
            "expected the columns x, y, w, h or xmin, ymin, xmax, ymax"
        )
    return {field: index for field, index in columns.items() if field not in present}


@lru_cache(maxsize=1024)
def resembles_field(heading: str, field: str) -> bool:
    """Test whether an unmapped heading may be meant as a span or a box.

    Args:
        heading: The heading of one of the user's own columns.
        field: "first" for any part of a span, "last" for its end, or "x" for any part of a box.

    Returns:
        Whether a word of `heading` is a usual name for that field.
    """
    words = re.split(r"[\W_]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", heading).casefold())
    return any(re.fullmatch(_UNREAD_PATTERNS[field], word) for word in words)


@lru_cache(maxsize=1024)
def _normalize_heading(cell: str) -> str:
    return re.sub(r"[(\[](px|pixels?|frames?)[)\]]$|[\s_-]", "", cell.casefold())
