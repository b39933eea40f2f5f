"""Tic-tac-toe rules and computer strategies."""

import random
from functools import cache

type Cells = tuple[str, ...]
"""Nine marks in row-major order: "X", "O", or "" for a free cell."""

EMPTY_BOARD: Cells = ("",) * 9
OPPOSITE_MARK = {"X": "O", "O": "X"}
WINNING_LINES = (
    *((0, 1, 2), (3, 4, 5), (6, 7, 8)),
    *((0, 3, 6), (1, 4, 7), (2, 5, 8)),
    *((0, 4, 8), (2, 4, 6)),
)
BLOCK_PROBABILITY = 0.7


def find_winning_line(cells: Cells) -> tuple[int, int, int] | None:
    """Return the indices of three cells in a line that hold the same mark, or None."""
    lines = ((a, b, c) for a, b, c in WINNING_LINES if "" != cells[a] == cells[b] == cells[c])
    return next(lines, None)


def place_mark(cells: Cells, index: int, mark: str) -> Cells:
    """Return a copy of `cells` with `mark` at `index`."""
    return (*cells[:index], mark, *cells[index + 1 :])


def choose_perfect_move(cells: Cells, mark: str, rng: random.Random) -> int:
    """Choose a move by minimax: the fastest win, else a draw, else the slowest loss.

    Args:
        cells: A board with a free cell.
        mark: The side to move.
        rng: Breaks ties.

    Returns:
        The cell's index.
    """
    values = {
        index: _evaluate_position(place_mark(cells, index, mark), mark)
        for index in _find_free_cells(cells)
    }
    return rng.choice([index for index, value in values.items() if value == max(values.values())])


def choose_beatable_move(cells: Cells, mark: str, rng: random.Random) -> int:
    """Choose a move with one ply of lookahead: win, else usually block. A fork beats it.

    Args:
        cells: A board with a free cell.
        mark: The side to move.
        rng: Decides whether to block, and chooses among the other moves.

    Returns:
        The cell's index.
    """
    for side in (mark, OPPOSITE_MARK[mark]) if rng.random() < BLOCK_PROBABILITY else (mark,):
        for index in _find_free_cells(cells):
            if find_winning_line(place_mark(cells, index, side)):
                return index
    return rng.choice(_find_free_cells(cells))


def _find_free_cells(cells: Cells) -> list[int]:
    return [index for index, mark in enumerate(cells) if not mark]


@cache
def _evaluate_position(cells: Cells, last_mark: str) -> int:
    """Return the negamax value for the side that moved last. A faster win has a higher value."""
    free_cells, next_mark = _find_free_cells(cells), OPPOSITE_MARK[last_mark]
    if find_winning_line(cells):
        return 1 + len(free_cells)
    replies = (place_mark(cells, index, next_mark) for index in free_cells)
    return -max((_evaluate_position(reply, next_mark) for reply in replies), default=0)
