"""Numbers as spreadsheets format them in any locale."""

import math
import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from depthsign.detect.errors import InputError

_MISSING_VALUES = frozenset({"", "-", "na", "n/a", "#n/a", "nan", "null", "none"})
_NUMBER = re.compile(r"[+-]?([0-9]+[.,]?[0-9]*|[.,][0-9]+)(e[+-]?[0-9]+)?")
_AMBIGUOUS_NUMBER = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
_DEFAULT_DECIMAL_MARKS = {",": ".", ";": ","}


class NumberFormat:
    """The decimal mark and thousands separator of one file."""

    def __init__(self, cells: Iterable[str], separator: str) -> None:
        """Infer the format from the unambiguous numbers in `cells`, or else from `separator`."""
        marks = {
            mark
            for number in map(_normalize_number, set(cells))
            for mark in ".,"
            if mark in number
            and _NUMBER.fullmatch(number)
            and not _AMBIGUOUS_NUMBER.fullmatch(number)
        }
        self._decimal_mark = None if marks else _DEFAULT_DECIMAL_MARKS.get(separator)
        self._thousands_separator = None
        if len(marks) == 1:
            self._decimal_mark, self._thousands_separator = (
                (".", ",") if "." in marks else (",", ".")
            )

    def parse_number(self, cell: str, field: str) -> float | None:
        """Parse a numeric cell.

        Args:
            cell: The cell's text.
            field: The column's name, for error messages.

        Returns:
            The value, or None if the cell is blank or marks a missing value.

        Raises:
            InputError: The cell is not a finite number, or its separator is ambiguous.
        """
        text = _normalize_number(cell)
        if text in _MISSING_VALUES:
            return None
        if _AMBIGUOUS_NUMBER.fullmatch(text) and (mark := text[-4]) != self._decimal_mark:
            if mark != self._thousands_separator:
                raise InputError(
                    f"{field} is '{text}', which may mean {text.replace(mark, '')} or a fraction; "
                    "format the column without thousands separators"
                )
            text = text.replace(mark, "")
        value = float(text.replace(",", ".")) if _NUMBER.fullmatch(text) else math.nan
        if not abs(value) < 1e9:
            raise InputError(f"{field} is '{cell[:40]}'; expected a plain number")
        return value

    def format_number(self, value: float | None) -> str:
        """Format `value` with at most two decimals, which no locale reads as thousands."""
        if value is None:
            return ""
        return f"{value:z.2f}".rstrip("0").rstrip(".").replace(".", self._decimal_mark or ".")


@lru_cache(maxsize=1 << 16)
def _normalize_number(cell: str) -> str:
    """Remove units and unambiguous thousands separators."""
    text = unicodedata.normalize("NFKC", cell).casefold().replace("\N{MINUS SIGN}", "-")
    if both_marks := re.fullmatch(r"(-?[0-9]{1,3})([.,])([0-9]{3})(?!\2)[.,]([0-9]+)", text):
        return f"{both_marks[1]}{both_marks[3]}{text[both_marks.start(4) - 1 :]}"
    return re.sub(r"(?<=[0-9])[\s'\u2019](?=[0-9]{3}\b)|\s*px$|^'", "", text)
