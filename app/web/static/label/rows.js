// Label rows and edits, as in app/web/labelling/label_file.py. A row's values identify it.

const KEY_FIELDS = ["first", "last", "box", "object", "extra_columns", "is_ignored"];

/** Formats a row's label as the user types it: "O" or "O/hands". */
export const formatName = ({ label, shape }) =>
  shape && shape !== label ? `${label}/${shape}` : label;

export const coversFrame = (row, frame) => row.first <= frame && frame <= (row.last ?? Infinity);

/** Must match `_get_row_key` on the server. */
export const getRowKey = (row) =>
  JSON.stringify([
    row.label.toLowerCase(),
    row.shape.toLowerCase(),
    KEY_FIELDS.map((name) => row[name]),
  ]);

export const isEqualRow = (a, b) => getRowKey(a) === getRowKey(b);
export const sortRows = (rows) => rows.toSorted((a, b) => a.first - b.first);

const countEqualRows = (rows, row) => rows.filter((other) => isEqualRow(other, row)).length;

/** Returns the edit that removes and adds these rows, given the current `rows`. */
export function createEdit(rows, remove, add) {
  const counts = [...remove, ...add].map((row) => countEqualRows(rows, row));
  return { remove, add, expected_counts: counts };
}

/** Returns the edit that reverts `edit`. */
export function invertEdit(edit) {
  const { remove, add, expected_counts: before } = edit;
  const after = [...remove, ...add].map(
    (row, index) => before[index] - countEqualRows(remove, row) + countEqualRows(add, row),
  );
  const counts = [...after.slice(remove.length), ...after.slice(0, remove.length)];
  return { ...edit, remove: add, add: remove, expected_counts: counts };
}

/** Returns the rows after `edit`. They are unchanged if it was applied already, or conflicts. */
export function applyEdit(rows, { remove, add, expected_counts: expectedCounts }) {
  if (`${createEdit(rows, remove, add).expected_counts}` !== `${expectedCounts}`) return rows;
  const remaining = [...rows];
  for (const row of remove) {
    const index = remaining.findLastIndex((other) => isEqualRow(other, row));
    remaining.splice(index, 1);
  }
  return sortRows([...remaining, ...add]);
}
