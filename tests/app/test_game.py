import itertools
import random

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st

from depthsign import Frame
from depthsign.game import (
    BOARD_SIZE_M,
    GESTURE_SIZE_M,
    IDLE_TIMEOUT_S,
    OWNER_TIMEOUT_S,
    RESULT_DISPLAY_S,
    Game,
    compute_board_area,
)
from depthsign.tictactoe import (
    EMPTY_BOARD,
    OPPOSITE_MARK,
    choose_beatable_move,
    choose_perfect_move,
    find_winning_line,
    place_mark,
)
from support.page_feeds import make_gesture_event

FRAME = Frame(np.zeros((480, 640), np.uint16), focal=575.8)


class GameDriver:
    """Sends a game the events of simulated gestures."""

    def __init__(self, *arguments, fps=30, **options):
        self.game = Game(*arguments, seed=1, **options)
        self.time, self.fps, self.ids = 0.0, fps, itertools.count(1)
        self.person_ids = set()

    def get_cell_centre(self, cell):
        x, y, width, height = self.game.area
        return x + width * (cell % 3 + 0.5) / 3, y + height * (cell // 3 + 0.5) / 3

    def move_gesture(self, label, centres, person=None):
        """Send one gesture with a frame at each centre, and return its last rejection."""
        event_id = next(self.ids)
        for index, centre in enumerate(centres):
            self.advance_time(1 / self.fps)
            event = make_gesture_event(
                label,
                "update" if index else "start",
                event_id,
                self.time,
                centre=centre,
                person=person,
            )
            self.game.handle_event(event, FRAME)
        rejection = self.game.get_state()["gestures"][0]["rejection"]
        self.game.handle_event(make_gesture_event(label, "end", event_id, self.time), FRAME)
        return rejection

    def hold_gesture(self, label, cell, seconds=1.2, person=None):
        centres = [self.get_cell_centre(cell)] * round(seconds * self.fps)
        return self.move_gesture(label, centres, person)

    def play_moves(self, *cells):
        for cell in cells:
            self.hold_gesture(self.game.turn, cell)

    def advance_time(self, seconds):
        self.time += seconds
        self.game.advance_time(self.time, self.person_ids)


def open_game(*arguments, mark="X", person=None, **options):
    driver = GameDriver(*arguments, **options)
    driver.hold_gesture(mark, 4, person=person)
    return driver


@pytest.mark.parametrize("fps", [10, 15, 30])
@pytest.mark.parametrize("mark", "XO")
def test_the_opening_mark_moves_first_and_opening_is_not_a_move(mark, fps):
    driver = GameDriver(fps=fps)
    driver.hold_gesture(mark, 4, seconds=0.7)
    assert driver.game.phase == "waiting"
    driver.hold_gesture(mark, 4, seconds=5)
    assert (driver.game.phase, driver.game.turn, driver.game.cells) == (
        "playing",
        mark,
        EMPTY_BOARD,
    )


def test_rejected_and_brief_gestures_make_no_move():
    driver = open_game()
    driver.play_moves(0)
    assert driver.hold_gesture("X", 1) == "turn"
    assert driver.hold_gesture("O", 0) == "taken"
    assert driver.move_gesture("O", [(0.01, 0.01)] * 40) == "outside"
    driver.hold_gesture("O", 1, seconds=0.6)
    driver.hold_gesture("O", 1, seconds=0.6)
    driver.move_gesture(
        "O", [driver.get_cell_centre(cell) for cell in (1, 2, 5) for _ in range(18)]
    )
    assert driver.game.cells == place_mark(EMPTY_BOARD, 0, "X")


def test_a_sustained_opening_gesture_has_a_reason_and_plays_in_another_cell():
    assert GameDriver().hold_gesture("X", 4, seconds=3) == "repeat"
    driver = GameDriver(area=(0.2, 0.2, 0.6, 0.6))
    driver.move_gesture("X", [driver.get_cell_centre(cell) for cell in (4, 0) for _ in range(40)])
    assert driver.game.cells == place_mark(EMPTY_BOARD, 0, "X")


def test_a_mark_belongs_to_its_player_while_they_are_in_view():
    driver = open_game(person=1)
    driver.person_ids = {1, 2, 3}
    assert driver.hold_gesture("X", 0, seconds=5, person=3) == "bystander"
    driver.hold_gesture("X", 1, person=1)
    driver.hold_gesture("O", 2, person=2)
    assert driver.hold_gesture("X", 3, person=2) == "bystander"
    driver.hold_gesture("X", 4, person=1)
    assert driver.hold_gesture("O", 5, person=1) == "bystander"

    driver.person_ids = {1, 3, 4}  # Person 2 has left, and returned as person 4.
    driver.advance_time(OWNER_TIMEOUT_S + 0.1)
    driver.hold_gesture("O", 6, person=4)
    assert driver.game.cells == ("", "X", "O", "", "X", "", "O", "", "")


def test_a_gesture_without_a_person_is_not_rejected():
    driver = open_game(person=1)
    driver.person_ids = {1}
    driver.hold_gesture("X", 0, person=None)
    assert driver.game.cells[0] == "X"


def test_a_bystander_does_not_keep_an_idle_game_open():
    driver = open_game(person=1, fps=10)
    driver.person_ids = {1, 2}
    driver.hold_gesture("X", 0, seconds=IDLE_TIMEOUT_S + 0.2, person=2)
    assert driver.game.phase == "waiting"


def test_choosing_the_current_opponent_keeps_the_match():
    driver = open_game()
    driver.play_moves(0)
    driver.game.set_opponent("human")
    assert driver.game.cells[0] == "X"
    driver.game.set_opponent("perfect")
    assert (driver.game.phase, driver.game.cells) == ("waiting", EMPTY_BOARD)


def test_tremor_at_a_cell_boundary_keeps_the_dwell_time():
    driver = open_game()
    edge, y = driver.game.area[0] + driver.game.area[2] / 3, driver.get_cell_centre(0)[1]
    driver.move_gesture("X", [(edge - 0.005, y), (edge + 0.005, y)] * 15)
    assert driver.game.cells == place_mark(EMPTY_BOARD, 0, "X")


def test_other_labels_are_ignored():
    game = Game()
    for time in range(5):
        game.handle_event(make_gesture_event("wave", time=time), FRAME)
    assert game.phase == "waiting"


def test_a_win_a_draw_and_a_new_game_need_only_gestures():
    driver = open_game()
    driver.play_moves(0, 3, 1, 4, 2)
    assert (driver.game.phase, driver.game.get_state()["winning_line"]) == ("over", (0, 1, 2))
    driver.hold_gesture("X", 4)
    assert driver.game.winner == "X", "a cheer must not clear the result"
    driver.advance_time(RESULT_DISPLAY_S)
    driver.hold_gesture("O", 4)
    assert (driver.game.cells, driver.game.turn) == (EMPTY_BOARD, "O")
    driver.play_moves(0, 1, 2, 4, 3, 5, 7, 6, 8)
    assert (driver.game.phase, driver.game.scores) == ("over", {"X": 1, "O": 0, "draw": 1})


def test_the_winning_gesture_when_sustained_starts_no_new_game():
    driver = open_game()
    driver.play_moves(0, 3, 1, 4)
    assert driver.hold_gesture("X", 2, seconds=10) == "repeat"
    assert driver.game.winner == "X"


def test_an_idle_game_is_reset():
    driver = open_game()
    driver.play_moves(0)
    driver.advance_time(IDLE_TIMEOUT_S - 1)
    assert driver.game.phase == "playing"
    driver.advance_time(2)
    assert (driver.game.phase, driver.game.cells) == ("waiting", EMPTY_BOARD)


def test_the_computer_takes_the_other_mark_and_no_one_can_move_for_it():
    driver = open_game("perfect", mark="O")
    driver.play_moves(0)
    assert driver.game.cells.count("X") == 0
    driver.hold_gesture("X", 8, seconds=3)
    assert driver.game.cells == place_mark(place_mark(EMPTY_BOARD, 0, "O"), 4, "X")


def collect_winners(strategy, cells, turn, rng):
    """Return the winners of all the games that X can play against `strategy`."""
    if line := find_winning_line(cells):
        return {cells[line[0]]}
    if all(cells):
        return {None}
    free = [cell for cell in range(9) if not cells[cell]]
    moves = free if turn == "X" else [strategy(cells, "O", rng)]
    assert set(moves) <= set(free)
    games = (
        collect_winners(strategy, place_mark(cells, cell, turn), OPPOSITE_MARK[turn], rng)
        for cell in moves
    )
    return set().union(*games)


@pytest.mark.parametrize("first", "XO")
def test_only_the_beatable_strategy_can_lose(first):
    rng = random.Random(0)
    assert collect_winners(choose_perfect_move, EMPTY_BOARD, first, rng) == {"O", None}
    assert collect_winners(choose_beatable_move, EMPTY_BOARD, first, rng) == {"X", "O", None}


def test_the_board_is_centred_on_the_player_and_sized_in_metres():
    x, y, width, height = compute_board_area(
        make_gesture_event("X", centre=(0.4, 0.55), z_m=2), FRAME
    )
    assert (x + width / 2, y + height / 2) == pytest.approx((0.4, 0.55 - 0.06 * 575.8 / 2 / 480))
    assert np.multiply((width * 640, height * 480), 2 / 575.8) == pytest.approx(BOARD_SIZE_M)


def test_a_ring_over_the_head_puts_the_board_at_the_chest():
    _, y, _, height = compute_board_area(
        make_gesture_event("O", centre=(0.5, 0.3), z_m=2.5, shape="arms"), FRAME
    )
    assert (y + height / 2 - 0.3) * 480 * 2.5 / 575.8 == pytest.approx(0.3 - 0.06)


@given(st.floats(0, 1), st.floats(0, 1), st.floats(0.6, 8))
def test_an_x_in_any_cell_is_entirely_in_view(x, y, z_m):
    area = compute_board_area(make_gesture_event("X", centre=(x, y), z_m=z_m), FRAME)
    for start, side, pixels, gesture_m in zip(
        area[:2], area[2:], (640, 480), GESTURE_SIZE_M, strict=True
    ):
        half = gesture_m / 2 * 575.8 / z_m / pixels
        assert 0 <= start < start + side <= 1 + 1e-9
        assert start + side / 6 - half >= -1e-9
        assert start + side * 5 / 6 + half <= 1 + 1e-9


def test_a_fixed_area_is_kept():
    assert open_game(area=(0.1, 0.2, 0.3, 0.4)).game.area == (0.1, 0.2, 0.3, 0.4)


@given(
    st.lists(st.tuples(st.sampled_from("XO"), st.integers(0, 8), st.floats(0.2, 2)), max_size=30)
)
def test_random_gestures_keep_the_rules(holds):
    driver = open_game(fps=10)
    for hold in holds:
        phase, before = driver.game.phase, driver.game.cells
        driver.hold_gesture(*hold)
        after = driver.game.cells
        assert abs(after.count("X") - after.count("O")) <= 1
        if phase == "playing":
            changes = [(i, old, after[i]) for i, old in enumerate(before) if old != after[i]]
            assert changes in ([], [(hold[1], "", hold[0])])
