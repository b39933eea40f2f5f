"""Edits a label CSV file in place, and keeps every byte that the edit does not concern."""

import os
from collections.abc import Collection, Iterable, Mapping, Sequence
from pathlib import Path

from depthsign.detect.errors import InputError
from depthsign.detect.files import write_atomically
from depthsign.training.labels.csv_columns import STANDARD_HEADINGS
from depthsign.training.labels.csv_rows import LabelTable
from depthsign.training.labels.csv_table import escape_formula
from depthsign.training.labels.label import FIRST_PASS, Label, unify_spellings
from depthsign.training.labels.source_paths import SourceResolver
from depthsign.training.labels.text_files import read_text


class LabelDocument:
    """A label CSV file that may not exist yet. Rows with a missing source are kept.

    Attributes:
        path: The file.
        labels: The rows in file order. `apply_edit` identifies a row by its index here.
    """

    def __init__(self, path: str | os.PathLike[str]) -> None:
        """Open the file at `path`. A missing or blank file has no rows.

        Raises:
            InputError: The file is unreadable or has an invalid row.
        """
        self.path = Path(path)
        self._text = self._read_file()
        self.labels = self._parse_labels(self._text)

    def reload(self) -> bool:
        """Read the file again.

        Returns:
            Whether its content changed.

        Raises:
            InputError: The file is now invalid. The document is then unchanged.
        """
        text = self._read_file()
        if text == self._text:
            return False
        self._text, self.labels = text, self._parse_labels(text)
        return True

    def apply_edit(
        self,
        *,
        replace: Mapping[int, Label] | None = None,
        remove: Collection[int] = (),
        append: Iterable[Label] = (),
    ) -> None:
        """Edit rows and save the file atomically. A column that the edit needs is added.

        Args:
            replace: New values by index in `labels`. Only the cells whose value differs are
                written; the user's own columns stay, whatever `extra_columns` holds.
            remove: The indices in `labels` of rows to delete.
            append: Rows to add at the end, with their `extra_columns`.

        Raises:
            InputError: A new row is invalid, the file cannot be written, or another program has
                changed the file so that the indices are stale. Nothing is written then.
        """
        if self.reload() and (replace or remove):
            raise InputError(f"{self.path}: changed on disk since it was read; repeat the edit")
        changes = {index: (self.labels[index], new) for index, new in (replace or {}).items()}
        text = edit_text(self.path, self._text, changes, remove, list(append))
        labels = self._parse_labels(text)
        with write_atomically(self.path) as file:
            file.write(text.encode())
        self._text, self.labels = text, labels

    def _read_file(self) -> str:
        return read_text(self.path) if self.path.exists() else ""

    def _parse_labels(self, text: str) -> list[Label]:
        if _is_blank(text):
            return []
        resolver = SourceResolver(check_sources=False)
        return unify_spellings(LabelTable(self.path, text).parse_labels(resolver))


def edit_text(
    path: Path,
    text: str,
    changes: Mapping[int, tuple[Label, Label]],
    removed: Collection[int],
    appended: Sequence[Label],
) -> str:
    """Apply an edit to the content of a label CSV file.

    Args:
        path: The file, which sources are relative to.
        text: Its content. Blank text gets the standard header.
        changes: (old, new) by data row index.
        removed: The indices of the data rows to delete.
        appended: The rows to add at the end.

    Returns:
        The new content.
    """
    is_new = _is_blank(text)
    table = LabelTable(path, ",".join(STANDARD_HEADINGS) + "\n" if is_new else text)
    updates = {index: _find_changed_cells(table, index, *pair) for index, pair in changes.items()}
    new_rows = list(map(table.format_cells, appended))

    headings, columns = list(table.headings), dict(table.columns)
    for cells in (*updates.values(), *new_rows):
        for field, value in cells.items():
            implied = {"pass": FIRST_PASS, "last": cells.get("first", "")}.get(field, "")
            if field not in columns and value != implied:
                columns[field] = len(headings)
                headings.append(field)

    def index_cells(cells: Mapping[str, str]) -> dict[int, str]:
        return {columns[field]: value for field, value in cells.items() if field in columns}

    new_cells = list(map(index_cells, new_rows))
    for label, indexed in zip(appended, new_cells, strict=True):
        for heading, value in label.extra_columns:
            indexed[_claim_column(headings, heading, indexed)] = escape_formula(value)

    csv, header = table.csv, table.csv.header
    texts = {record.line_number: record.text for record in csv.records}
    new_headings = dict(list(enumerate(map(escape_formula, headings)))[len(table.headings) :])
    texts[header.line_number] = csv.replace_cells(header.text, new_headings)
    for index, cells in updates.items():
        row = table.rows[index]
        texts[row.line_number] = csv.replace_cells(row.text, index_cells(cells))
    for index in removed:
        texts[table.rows[index].line_number] = ""
    text = "".join(texts.values())
    newline = header.text[len(header.text.rstrip("\r\n")) :] or "\n"
    if appended and not text.endswith(("\r", "\n")):
        text += newline
    blank_row = csv.separator * (len(headings) - 1) + newline
    text += "".join(csv.replace_cells(blank_row, indexed) for indexed in new_cells)
    # Excel reads UTF-8 only after a byte-order mark.
    return ("\ufeff" if is_new and not text.isascii() else csv.byte_order_mark) + text


def _is_blank(text: str) -> bool:
    return not text.removeprefix("\ufeff").strip()


def _find_changed_cells(table: LabelTable, index: int, old: Label, new: Label) -> dict[str, str]:
    old_cells, new_cells = table.format_cells(old), table.format_cells(new)
    if table.parse_field(table.rows[index], "last") is None:
        old_cells["last"] = new_cells["first"]  # a blank `last` follows `first`
    return {field: value for field, value in new_cells.items() if value != old_cells[field]}


def _claim_column(headings: list[str], heading: str, occupied: Collection[int]) -> int:
    """Return the first column named `heading` that is not `occupied`; add one if there is none."""
    for index, name in enumerate(headings):
        if name == heading and index not in occupied:
            return index
    headings.append(heading)
    return len(headings) - 1
