"""Formats metrics as plain-text tables for a terminal, and as HTML for a notebook."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from html import escape

from depthsign.training.figures import Metrics

type MetricSpecs = Mapping[str, tuple[str, str, str]]
"""(heading, format specification, description) by metric key."""


@dataclass(frozen=True)
class Table:
    """Rows of text. Each row is a heading, one value for each column, and a description."""

    title: str
    columns: Sequence[str]
    rows: Sequence[tuple[str, Sequence[str], str]]

    def format_lines(self) -> list[str]:
        """Return the table as aligned lines of plain text."""
        rows = [(f"  {heading}", values, note) for heading, values, note in self.rows]
        rows.insert(0, (self.title, self.columns, ""))
        heading_width = max(18, *(len(heading) for heading, _, _ in rows))
        columns = zip(*(values for _, values, _ in rows), strict=True)
        widths = [2 + max(map(len, column)) for column in columns]
        lines = []
        for heading, values, note in rows:
            cells = "".join(map(str.rjust, values, widths, strict=True))
            lines.append(f"{heading:{heading_width}}{cells}  {note}".rstrip())
        return lines

    def format_html(self) -> str:
        """Return the table as an HTML element."""
        header = "".join(f"<th>{escape(text)}</th>" for text in (self.title, *self.columns, ""))
        body = "".join(
            f"<tr><th>{escape(heading)}</th>"
            + "".join(f"<td>{escape(value)}</td>" for value in values)
            + f'<td style="text-align: left">{escape(note)}</td></tr>'
            for heading, values, note in self.rows
        )
        return f"<table><thead><tr>{header}</tr></thead><tbody>{body}</tbody></table>"


class Report(ABC):
    """A result that `print` shows as plain-text tables, and a notebook as HTML tables."""

    @abstractmethod
    def build_sections(self) -> list[Table | str]:
        """Return the tables, and the sentences that follow them."""

    def format_lines(self) -> list[str]:
        """Return the report as lines of plain text."""
        return [
            line
            for section in self.build_sections()
            for line in ([section] if isinstance(section, str) else [*section.format_lines(), ""])
        ]

    def __str__(self) -> str:
        return "\n".join(self.format_lines())

    def _repr_html_(self) -> str:
        return "".join(
            f"<p>{escape(section)}</p>" if isinstance(section, str) else section.format_html()
            for section in self.build_sections()
        )


def build_metric_table(
    title: str, specs: MetricSpecs, columns: Sequence[tuple[str, Metrics]]
) -> Table:
    """Build a table with one row for each metric.

    Args:
        title: The table's title.
        specs: The metrics to show.
        columns: (heading, metrics) for each column.

    Returns:
        The table.
    """
    rows = [
        (heading, [format_metric(metrics[key], spec) for _, metrics in columns], description)
        for key, (heading, spec, description) in specs.items()
    ]
    return Table(title, [heading for heading, _ in columns], rows)


def format_metric(value: float | None, spec: str) -> str:
    """Return `value` formatted by `spec`, or "-" if it is None."""
    return "-" if value is None else format(value, spec)
