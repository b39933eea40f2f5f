"""CSV files as people and spreadsheets save them, parsed so that every byte can be written back."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from itertools import takewhile
from pathlib import Path

from depthsign.detect.errors import InputError

MAX_TITLE_LINES = 30
_SEPARATORS = ",;\t|"
_FORMULA_PREFIXES = ("=", "+", "-", "@", "'")


@dataclass(frozen=True)
class CsvRecord:
    """One row of the file, which may span several lines."""

    line_number: int
    text: str
    """The row's exact text, with its line ending."""
    cells: list[str]
    """The unquoted, stripped and unescaped values."""

    def is_blank_or_comment(self) -> bool:
        """Return whether the row holds no data."""
        if self.text.startswith("# "):
            return True
        return not any(self.cells[1:]) and "".join(self.cells)[:1] in ("", "#")


@dataclass(frozen=True)
class CsvTable:
    """A whole file: `byte_order_mark` and the text of all `records` add up to it."""

    byte_order_mark: str
    separator: str
    records: list[CsvRecord]
    header: CsvRecord

    def replace_cells(self, record_text: str, values: Mapping[int, str]) -> str:
        """Change some cells of a row, and keep every other character.

        Args:
            record_text: The row's text, with its line ending.
            values: The new values by column index. A short row is extended.

        Returns:
            The row's new text.
        """
        separator, content = self.separator, record_text.rstrip("\r\n")
        # The csv module does not report a cell's extent, so this pattern follows its grammar.
        pattern = rf'( *(?:"(?:[^"]|"")*"?)?[^{separator}]*)[{separator}]'
        cells = re.findall(pattern, content + separator)
        cells += [""] * (max(values, default=0) + 1 - len(cells))
        for index, value in values.items():
            needs_quotes = re.search(rf'^#|["\n{separator}]', value)
            cells[index] = '"' + value.replace('"', '""') + '"' if needs_quotes else value
        return separator.join(cells) + record_text[len(content) :]


def parse_table(path: Path, text: str, is_header: Callable[[list[str]], bool]) -> CsvTable | None:
    """Split CSV text into rows, with the separator that yields a header.

    Args:
        path: The file's path, for error messages.
        text: The file's content.
        is_header: Tests whether a row's cells are the header.

    Returns:
        The table, or None if no header lies within `MAX_TITLE_LINES`.
    """
    content = text.removeprefix("\ufeff")
    for separator in _SEPARATORS:
        records = _parse_records(path, content, separator)
        leading = []
        for record in takewhile(lambda record: record.line_number <= MAX_TITLE_LINES, records):
            leading.append(record)
            if is_header(record.cells):
                byte_order_mark = text[: len(text) - len(content)]
                return CsvTable(byte_order_mark, separator, [*leading, *records], record)
    return None


def escape_formula(text: str) -> str:
    """Make a text cell that a spreadsheet will not evaluate. `parse_table` reverses this.

    Args:
        text: Any text.

    Returns:
        The stripped text, after an apostrophe if it starts like a formula.
    """
    text = text.strip().replace("\r\n", "\n").replace("\r", "\n")
    return f"'{text}" if text.startswith(_FORMULA_PREFIXES) else text


def _parse_records(path: Path, text: str, separator: str) -> Iterator[CsvRecord]:
    lines = list(io.StringIO(text, newline=""))
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=separator, skipinitialspace=True)
    start, has_unpaired_quote = 0, text.count('"') % 2
    try:
        for row in reader:
            if has_unpaired_quote and reader.line_num > start + 1:
                raise csv.Error("a quoted cell extends over the following lines")
            cells = [_unescape_formula(cell.strip().strip("\ufeff\u200b")) for cell in row]
            yield CsvRecord(start + 1, "".join(lines[start : reader.line_num]), cells)
            start = reader.line_num
    except csv.Error as error:
        raise InputError(f"{path}, line {start + 1}: {error}; is a quote left open?") from error


def _unescape_formula(cell: str) -> str:
    return cell[1:] if cell.startswith("'") and cell[1:].startswith(_FORMULA_PREFIXES) else cell
