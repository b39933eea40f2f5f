"""Applies the labeller's edits to a CSV file that other programs may change at any time."""

import dataclasses
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path
from typing import Annotated

import msgspec

from depthsign.detect.errors import InputError
from depthsign.detect.files import is_same_file
from depthsign.training.labels import NEGATIVE_LABEL, Label, LabelDocument
from depthsign.training.labels.source_paths import fold_name

_FrameIndex = Annotated[int, msgspec.Meta(ge=0, le=1 << 40)]
_Coordinate = Annotated[float, msgspec.Meta(ge=-1e6, le=1e6)]
_Length = Annotated[float, msgspec.Meta(gt=0, le=1e6)]


class EditRejectedError(InputError):
    """An edit is invalid or conflicts with the file, so that a retry cannot succeed."""


class Row(msgspec.Struct, frozen=True):
    """The fields of a `Label` that the page sees. A row has no id; its values identify it."""

    label: str
    shape: str = ""
    first: _FrameIndex | None = None
    last: _FrameIndex | None = None
    box: tuple[_Coordinate, _Coordinate, _Length, _Length] | None = None
    object: str = ""
    extra_columns: tuple[tuple[str, str], ...] = ()
    is_ignored: bool = False


class Edit(msgspec.Struct, frozen=True):
    """A compare-and-swap on the rows of one source and pass.

    The nth added row replaces the nth removed row in place. The counts make an edit idempotent, and
    reveal that another program has changed one of its rows.
    """

    remove: list[Row]
    add: list[Row]
    expected_counts: list[int]
    """For each row of `remove`, then of `add`: how many equal rows exist before the edit."""


class LabelFile:
    """The label file at `path`, indexed by source. It need not exist, but its directory must."""

    def __init__(self, path: Path) -> None:
        if not path.parent.is_dir():
            raise InputError(f"{path.parent}: no such directory; create it, or pass another -o")
        self.path = path.absolute()
        self.document = LabelDocument(path)
        self._indexed_labels: list[Label] | None = None
        self._indices_by_path: dict[str, list[int]] = {}
        self._get_path_key = cache(lambda source: fold_name(str(source.resolve())))

    def get_rows(self, source: Path, pass_: str) -> list[Row]:
        """Return the rows of one source and pass, as of the last `document.reload()` or edit."""
        return [_to_row(self.document.labels[index]) for index in self._find_rows(source, pass_)]

    def list_names(self) -> list[str]:
        """Return the sorted names in use, as "label" or "label/shape", without `none`."""
        names = {
            row.label if row.shape in ("", row.label) else f"{row.label}/{row.shape}"
            for row in self.document.labels
        }
        return sorted(names - {NEGATIVE_LABEL})

    def import_labels(self, labels: list[Label]) -> bool:
        """Append labels from another file, unless one of their sources has rows already.

        Args:
            labels: The rows to copy.

        Returns:
            Whether they were copied. Only the first run copies them, so that edits persist.
        """
        if not labels or any(self._find_rows(row.source, row.pass_) for row in labels):
            return False
        self.document.apply_edit(append=labels)
        return True

    def apply_edit(self, source: Path, pass_: str, edit: Edit) -> None:
        """Apply an edit and save the file, unless the file already shows its result.

        Args:
            source: The recording or photo.
            pass_: The labelling pass.
            edit: The rows to remove and add.

        Raises:
            EditRejectedError: The edit is invalid, or another program has changed its rows.
            InputError: The file cannot be read or written at present.
        """
        self.document.reload()
        labels, indices_by_key = self.document.labels, defaultdict(list)
        for index in self._find_rows(source, pass_):
            indices_by_key[_get_row_key(_to_row(labels[index]))].append(index)
        removed_keys, added_keys = (list(map(_get_row_key, x)) for x in (edit.remove, edit.add))
        before = Counter(dict(zip(removed_keys + added_keys, edit.expected_counts, strict=False)))
        after = before + Counter(added_keys) - Counter(removed_keys)
        current = Counter({key: len(indices_by_key[key]) for key in removed_keys + added_keys})
        if not Counter(removed_keys) <= before:
            raise EditRejectedError(f"expected_counts={edit.expected_counts} lacks a removed row")
        if current == after:
            return
        if current != before:
            raise EditRejectedError(f"the row was changed in {self.path.name} by another program")

        indices = [indices_by_key[key].pop() for key in removed_keys]
        replacements = {
            index: dataclasses.replace(labels[index], **msgspec.structs.asdict(row))
            for index, row in zip(indices, edit.add, strict=False)
        }
        appended = [
            Label(source, pass_=pass_, **msgspec.structs.asdict(row))
            for row in edit.add[len(indices) :]
        ]
        try:
            self.document.apply_edit(
                replace=replacements, remove=indices[len(edit.add) :], append=appended
            )
        except InputError as error:
            if isinstance(error.__cause__, OSError):
                raise
            raise EditRejectedError(str(error)) from error

    def _find_rows(self, source: Path, pass_: str) -> list[int]:
        labels = self.document.labels
        if labels is not self._indexed_labels:
            self._indexed_labels, self._indices_by_path = labels, {}
            for index, label in enumerate(labels):
                self._indices_by_path.setdefault(self._get_path_key(label.source), []).append(index)
        # Only the file system can tell whether paths that differ in case are the same file.
        return [
            index
            for index in self._indices_by_path.get(self._get_path_key(source), ())
            if labels[index].pass_ == pass_
            and (labels[index].source == source or is_same_file(labels[index].source, source))
        ]


def _to_row(label: Label) -> Row:
    fields = {name: getattr(label, name) for name in Row.__struct_fields__}
    # Boxes are written with two decimals, and a row must equal itself after a write.
    fields["box"] = label.box and tuple(round(value, 2) for value in label.box)
    return Row(**fields)


def _get_row_key(row: Row) -> Row:
    """Ignore letter case, which the reader may change. `getRowKey` in the page must match."""
    return msgspec.structs.replace(row, label=row.label.lower(), shape=row.shape.lower())
