"""Gesture-controlled tic-tac-toe. It reads no clock: time comes from events and frames."""

import random
from collections.abc import Container
from dataclasses import dataclass
from typing import Any, Literal

from depthsign.detect.aggregation.grid import FULL_IMAGE_AREA, Area, find_grid_cell
from depthsign.detect.detection import Event
from depthsign.detect.errors import InputError
from depthsign.detect.frame import Frame
from depthsign.tictactoe import (
    EMPTY_BOARD,
    OPPOSITE_MARK,
    choose_beatable_move,
    choose_perfect_move,
    find_winning_line,
    place_mark,
)

COMPUTER_STRATEGIES = {"beatable": choose_beatable_move, "perfect": choose_perfect_move}
DWELL_S = 0.8
COMPUTER_DELAY_S = 0.9
RESULT_DISPLAY_S = 2.5
"""The minimum time between a result and the next game, so that a cheer does not start one."""
IDLE_TIMEOUT_S = 60.0
OWNER_TIMEOUT_S = 3.0
"""A mark is released after its owner's absence, because they return with a new person id."""

BOARD_SIZE_M = (0.69, 0.57)
BOARD_RAISE_M = 0.06
"""The board's offset above the opening gesture, because an X below the ribs is hard to make."""
GESTURE_SIZE_M = (0.44, 0.34)
"""The size of an X, which is detected only when it is entirely in view."""
HEAD_TO_CHEST_M = 0.3
CELL_HYSTERESIS = 0.12
"""A gesture keeps its cell until it is this many cell widths outside it, to absorb tremor."""

type Rejection = Literal["inactive", "repeat", "bystander", "turn", "outside", "taken"]
"""Why holding a gesture has no effect. "repeat" means that it must be lowered or moved first."""


@dataclass
class _HeldGesture:
    event: Event
    cell: int | None
    held_s: float = 0.0
    is_consumed: bool = False
    """It has taken effect, and has stayed in its cell since."""


@dataclass
class _Owner:
    person_id: int
    last_seen_s: float


class Game:
    """A gesture held for `DWELL_S` opens a game or makes a move. The opening mark moves first.

    A mark belongs to the person who first plays it in a game, for as long as they are in view.

    Args:
        opponent: "human", or a key of `COMPUTER_STRATEGIES`.
        area: Normalized board bounds. None positions the board at each opening gesture.
        seed: Seeds the computer's moves.
    """

    def __init__(
        self, opponent: str = "human", area: Area | None = None, seed: int | None = None
    ) -> None:
        self._fixed_area, self._rng = area, random.Random(seed)
        self._gestures: dict[int, _HeldGesture] = {}
        self._time_s = self._last_move_s = self._last_gesture_s = 0.0
        self.area = area or FULL_IMAGE_AREA
        self.opponent = "human"
        self._reset_match()
        self.set_opponent(opponent)

    def set_opponent(self, opponent: str) -> None:
        """Start a new match against `opponent`, unless that is the current opponent."""
        if opponent not in ("human", *COMPUTER_STRATEGIES):
            raise InputError(f"opponent must be human, beatable or perfect, got {opponent!r}")
        if opponent != self.opponent:
            self.opponent = opponent
            self._reset_match()

    def handle_event(self, event: Event, frame: Frame) -> None:
        """Apply one event.

        Args:
            event: A start, update or end. Labels other than X and O are ignored.
            frame: Any recent frame, for the image size and the focal length.
        """
        self.advance_time(event.time, {event.person})
        if event.event == "end" or event.label not in OPPOSITE_MARK:
            self._gestures.pop(event.id, None)
            return
        cell = self._find_cell(event)
        gesture = self._gestures.setdefault(event.id, _HeldGesture(event, cell))
        step_s, gesture.event = event.time - gesture.event.time, event
        if self.phase == "playing" and not self._is_in_same_cell(gesture):
            gesture.cell, gesture.held_s, gesture.is_consumed, step_s = cell, 0.0, False, 0.0
        rejection = self._find_rejection(gesture)
        if rejection != "bystander":
            self._last_gesture_s = self._time_s
        gesture.held_s = 0.0 if rejection else gesture.held_s + step_s
        if gesture.held_s < DWELL_S - 1e-6:
            return
        if self.phase == "playing":
            assert gesture.cell is not None
            self._make_move(gesture.cell)
        else:
            self._open_game(event, frame)
        gesture.is_consumed = True
        if event.person is not None:
            self._owners[event.label] = _Owner(event.person, self._time_s)

    def advance_time(self, time_s: float, person_ids: Container[int | None] = ()) -> None:
        """Apply the timeouts, and make the computer's move when it is due.

        Args:
            time_s: The current frame's time in seconds.
            person_ids: People who are in view at that time.
        """
        self._time_s = max(self._time_s, time_s)
        for mark, owner in list(self._owners.items()):
            if owner.person_id in person_ids:
                owner.last_seen_s = self._time_s
            elif self._time_s - owner.last_seen_s > OWNER_TIMEOUT_S:
                del self._owners[mark]
        if self.phase != "waiting" and self._time_s - self._last_gesture_s > IDLE_TIMEOUT_S:
            self._reset_match()
        is_due = self._time_s - self._last_move_s >= COMPUTER_DELAY_S
        if self.phase == "playing" and self.turn == self.computer_mark and is_due:
            self._make_move(COMPUTER_STRATEGIES[self.opponent](self.cells, self.turn, self._rng))

    @property
    def winner(self) -> str | None:
        """The mark that has three in a line, if any."""
        line = find_winning_line(self.cells)
        return self.cells[line[0]] if line else None

    def get_state(self) -> dict[str, Any]:
        """Return the JSON fields that the page draws."""
        gestures = [
            {
                "mark": gesture.event.label,
                "centre": gesture.event.centre,
                "cell": gesture.cell,
                "progress": min(gesture.held_s / DWELL_S, 1),
                "rejection": self._find_rejection(gesture),
            }
            for gesture in self._gestures.values()
        ]
        names = ("phase", "opponent", "area", "cells", "turn", "computer_mark", "winner", "scores")
        return {name: getattr(self, name) for name in names} | {
            "winning_line": find_winning_line(self.cells),
            "gestures": gestures,
        }

    def _reset_match(self) -> None:
        self.phase: Literal["waiting", "playing", "over"] = "waiting"
        self.cells, self.turn, self.computer_mark = EMPTY_BOARD, "X", ""
        self.scores = {"X": 0, "O": 0, "draw": 0}
        self._owners: dict[str, _Owner] = {}

    def _find_rejection(self, gesture: _HeldGesture) -> Rejection | None:
        mark, person_id = gesture.event.label, gesture.event.person
        if self.phase == "over" and self._time_s - self._last_move_s < RESULT_DISPLAY_S:
            return "inactive"
        if self.phase == "playing":
            # A gesture with no person is accepted, so that a tracking failure cannot block a game.
            if mark in self._owners and person_id not in (None, self._owners[mark].person_id):
                return "bystander"
            if mark != self.turn or self.turn == self.computer_mark:
                return "inactive" if gesture.is_consumed else "turn"
            if gesture.cell is None:
                return "outside"
            if self.cells[gesture.cell]:
                return "taken"
        return "repeat" if gesture.is_consumed else None

    def _open_game(self, event: Event, frame: Frame) -> None:
        self.area = self._fixed_area or compute_board_area(event, frame)
        self.phase, self.cells, self.turn, self._owners = "playing", EMPTY_BOARD, event.label, {}
        has_computer = self.opponent in COMPUTER_STRATEGIES
        self.computer_mark = OPPOSITE_MARK[event.label] if has_computer else ""
        for gesture in self._gestures.values():
            gesture.cell = self._find_cell(gesture.event)
            gesture.held_s, gesture.is_consumed = 0.0, True

    def _make_move(self, cell: int) -> None:
        self.cells = place_mark(self.cells, cell, self.turn)
        self.turn, self._last_move_s = OPPOSITE_MARK[self.turn], self._time_s
        if self.winner or all(self.cells):
            self.phase = "over"
            self.scores[self.winner or "draw"] += 1
            for gesture in self._gestures.values():
                gesture.is_consumed = True

    def _find_cell(self, event: Event) -> int | None:
        cell = find_grid_cell(event.centre, self.area)
        return None if cell is None else cell[0] * 3 + cell[1]

    def _is_in_same_cell(self, gesture: _HeldGesture) -> bool:
        if gesture.cell is None:
            return self._find_cell(gesture.event) is None
        (x, y), (left, top, width, height) = gesture.event.centre, self.area
        row, column = divmod(gesture.cell, 3)
        cell_x, cell_y = (x - left) / width * 3 - column, (y - top) / height * 3 - row
        return max(abs(cell_x - 0.5), abs(cell_y - 0.5)) <= 0.5 + CELL_HYSTERESIS


def compute_board_area(event: Event, frame: Frame) -> Area:
    """Position a board within the player's reach, so that a gesture in any cell is in view.

    Args:
        event: The opening gesture.
        frame: Any recent frame, for the image size and the focal length.

    Returns:
        Normalized board bounds (x, y, width, height).
    """
    assert event.position is not None
    row_count, column_count = frame.depth.shape
    pixels_per_metre = frame.focal / event.position[2]
    x_scale, y_scale = pixels_per_metre / column_count, pixels_per_metre / row_count
    offset_m = (HEAD_TO_CHEST_M if event.shape == "arms" else 0.0) - BOARD_RAISE_M
    centre_x, centre_y = event.centre[0], event.centre[1] + offset_m * y_scale
    x, width = _fit_axis(centre_x, BOARD_SIZE_M[0] * x_scale, GESTURE_SIZE_M[0] * x_scale)
    y, height = _fit_axis(centre_y, BOARD_SIZE_M[1] * y_scale, GESTURE_SIZE_M[1] * y_scale)
    return x, y, width, height


def _fit_axis(centre: float, length: float, gesture_length: float) -> tuple[float, float]:
    """Return the board's start and length on one axis. All values are fractions of the image."""
    # The centres of the outer cells are a third of the length from the board's centre.
    length = min(length, 1.0, max(1.5 * (1 - gesture_length), 0.3))
    margin = min(max(length / 2, length / 3 + gesture_length / 2), 0.5)
    return min(max(centre, margin), 1 - margin) - length / 2, length
