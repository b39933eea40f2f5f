"""Converts between the rows of a label CSV file and `Label`s."""

import math
import re
from functools import cache, lru_cache, partial
from pathlib import Path

from depthsign.detect.detection import Box
from depthsign.detect.errors import InputError
from depthsign.stream.readers.photos import PHOTO_SUFFIXES
from depthsign.training.labels import csv_columns
from depthsign.training.labels.csv_numbers import NumberFormat
from depthsign.training.labels.csv_table import CsvRecord, escape_formula, parse_table
from depthsign.training.labels.label import FIRST_PASS, NEGATIVE_LABEL, Label
from depthsign.training.labels.source_paths import SourceResolver, format_source
from depthsign.training.labels.text_files import read_text

_NUMERIC_CELL = re.compile(r"[\[({]?\s*-?[0-9][0-9.,:;\s-]*(m?s|sec|px)?[\])}]?")
_DATE = re.compile(r"[0-9]{1,4}[.-][0-9]{1,2}[.-][0-9]{2,4}\b")


class LabelTable:
    """The text of a label CSV file, with the meaning of its columns."""

    def __init__(self, path: Path, text: str) -> None:
        """Split `text`, the content of the file at `path`, into a header and data rows.

        Raises:
            InputError: The file has no valid header.
        """
        table = parse_table(path, text, csv_columns.is_header)
        if table is None:
            raise InputError(
                f"{path}: has no header row with the columns source and label; start the file "
                f"with {','.join(csv_columns.STANDARD_HEADINGS)}"
            )
        self.path, self.csv, self.headings = path, table, table.header.cells
        try:
            self.columns = csv_columns.map_columns(self.headings)
        except InputError as error:
            raise InputError(f"{path}, line {table.header.line_number}: {error}") from error
        self.extra_columns = [
            (heading, index)
            for index, heading in enumerate(self.headings)
            if heading and index not in self.columns.values()
        ]
        self.rows = [
            record
            for record in table.records
            if record.line_number > table.header.line_number
            and not record.is_blank_or_comment()
            and not csv_columns.repeats_header(record.cells, self.headings)
        ]
        self._number_format = NumberFormat(
            (self.get_cell(row, name) for row in self.rows for name in csv_columns.NUMERIC_FIELDS),
            table.separator,
        )
        self._format_source = cache(partial(format_source, directory=path.parent))

    def get_cell(self, row: CsvRecord, field: str) -> str:
        """Return the text of `field` in `row`, or "" if there is no such cell."""
        index = self.columns.get(field, len(row.cells))
        return row.cells[index] if index < len(row.cells) else ""

    def parse_field(self, row: CsvRecord, field: str) -> float | None:
        """Return the value of the numeric `field` in `row`, or None if it is blank."""
        return self._number_format.parse_number(self.get_cell(row, field), field)

    def parse_labels(self, resolver: SourceResolver) -> list[Label]:
        """Parse every data row.

        Args:
            resolver: Finds the sources on disk.

        Returns:
            One label for each of `rows`.

        Raises:
            InputError: A row is invalid. The message names its line.
        """
        is_foreign = not self._has_standard_heading("source")
        resolve_source = cache(partial(resolver.resolve_source, self.path, search=is_foreign))
        labels = []
        for row in self.rows:
            try:
                self._check_cells(row)
                labels.append(self._parse_label(row, resolve_source(self.get_cell(row, "source"))))
                self._reject_unread_columns(labels[-1])
            except InputError as error:
                raise InputError(f"{self.path}, line {row.line_number}: {error}") from error
        return labels

    def format_cells(self, label: Label) -> dict[str, str]:
        """Return the text of each field of `label`, in this file's conventions."""
        numbers: dict[str, float | None] = {"first": label.first, "last": label.last}
        x, y, width, height = label.box or (0, 0, 0, 0)
        box = {"x": x, "y": y, "w": width, "h": height}
        if "xmax" in self.columns:
            box = {"x": x, "y": y, "xmax": x + width, "ymax": y + height}
        numbers |= box if label.box else dict.fromkeys(box)
        texts = {
            "source": self._format_source(label.source),
            "label": label.label,
            "shape": label.shape,
            "pass": label.pass_,
            "object": label.object,
            "is_ignored": "1" if label.is_ignored else "",
        }
        return {field: escape_formula(text) for field, text in texts.items()} | {
            field: self._number_format.format_number(value) for field, value in numbers.items()
        }

    def _has_standard_heading(self, field: str) -> bool:
        return field in self.columns and self.headings[self.columns[field]].casefold() == field

    def _check_cells(self, row: CsvRecord) -> None:
        if any(row.cells[len(self.headings) :]):
            raise InputError(
                f"has more cells ({len(row.cells)}) than headings ({len(self.headings)}); quote "
                f"any cell that contains {self.csv.separator!r}"
            )
        for field in ("source", "label"):
            if not self.get_cell(row, field):
                raise InputError(f"{field} is empty; fill it in, or remove the row")

    def _parse_label(self, row: CsvRecord, source: Path) -> Label:
        first = last = None
        # For a photo, an alternative heading such as `frame` is one of the user's own columns.
        if not _is_photo(source) or self._has_standard_heading("first"):
            first, last = _parse_span(self.parse_field(row, "first"), self.parse_field(row, "last"))
        box_fields = [field for field in csv_columns.BOX_FIELDS if field in self.columns]
        return Label(
            source=source,
            label=self.get_cell(row, "label"),
            shape=self.get_cell(row, "shape"),
            first=first,
            last=last,
            box=_parse_box({field: self.parse_field(row, field) for field in box_fields}),
            pass_=self.get_cell(row, "pass").removesuffix(".0") or FIRST_PASS,
            object=self.get_cell(row, "object"),
            line_number=row.line_number,
            extra_columns=tuple(
                (heading, row.cells[index])
                for heading, index in self.extra_columns
                if any(row.cells[index : index + 1])
            ),
            is_ignored=self.get_cell(row, "is_ignored").casefold() in ("1", "1.0", "true", "yes"),
        )

    def _reject_unread_columns(self, label: Label) -> None:
        """Reject a row that lacks a span or a box, and seems to have one in an unknown column."""
        if not label.extra_columns:
            return
        missing = []
        if label.first == label.last and not _is_photo(label.source):
            missing.append("first" if label.first is None else "last")
        if label.box is None and label.label.casefold() != NEGATIVE_LABEL:
            missing.append("x")
        for field in missing:
            cells = [
                (heading, text)
                for heading, text in label.extra_columns
                if csv_columns.resembles_field(heading, field) and _is_numeric(text)
            ]
            # Beside the standard columns, only a complete span or box is evidence enough.
            min_count = (
                {"first": 2, "last": math.inf, "x": 4}[field] if field in self.columns else 1
            )
            if sum(len(re.findall(r"[0-9.:]+", text)) for _, text in cells) >= min_count:
                expected = "x, y, w, h, in pixels" if field == "x" else "first, last, in frames"
                raise InputError(
                    f"column '{cells[0][0]}' has the value '{cells[0][1][:40]}', but its heading "
                    f"is unknown; use the columns {expected}, or rename it if it is unrelated"
                )


def read_csv(path: Path, resolver: SourceResolver) -> list[Label]:
    """Read a label CSV file.

    Args:
        path: The file.
        resolver: Finds the sources on disk.

    Returns:
        One label for each data row.
    """
    return LabelTable(path, read_text(path)).parse_labels(resolver)


def has_label_header(text: str) -> bool:
    """Return whether the start of a file, `text`, contains the header of a label CSV file."""
    return parse_table(Path(), text.replace('"', ""), csv_columns.is_header) is not None


def _is_numeric(text: str) -> bool:
    return bool(_NUMERIC_CELL.fullmatch(text)) and not _DATE.match(text)


@lru_cache(maxsize=64)
def _is_photo(source: Path) -> bool:
    return source.suffix.lower() in PHOTO_SUFFIXES


def _parse_span(first: float | None, last: float | None) -> tuple[int | None, int | None]:
    if first is None:
        if last is not None:
            raise InputError(f"last is {last:g} without first; fill in first")
        return None, None
    last = first if last is None else last
    if first < 0 or first % 1 or last % 1:
        raise InputError(f"first is {first:g} and last is {last:g}; expected whole frames from 0")
    if last < first:
        raise InputError(f"last ({last:g}) is before first ({first:g}); swap them")
    return int(first), int(last)


def _parse_box(cells: dict[str, float | None]) -> Box | None:
    values = [value for value in cells.values() if value is not None]
    if not values:
        return None
    if blank := [field for field, value in cells.items() if value is None]:
        raise InputError(f"{blank[0]} is empty; specify all four of {', '.join(cells)}, or none")
    x, y, width, height = values
    if "xmax" in cells:
        width, height = width - x, height - y
    if width <= 0 or height <= 0:
        raise InputError(f"the box size is {width:g}x{height:g}; w and h must be above 0")
    if max(values) <= 1:
        raise InputError(f"box {tuple(values)} is in fractions of the image; expected pixels")
    return x, y, width, height
