"""`depthsign play` in a real browser, with rendered players."""

from contextlib import closing
from importlib.util import find_spec
from itertools import islice
from pathlib import Path

import numpy as np
import pytest
from playwright.sync_api import expect

import depthsign
from depthsign.game import BOARD_RAISE_M, BOARD_SIZE_M, Game
from depthsign.stream.supervisor import Supervisor
from depthsign.tictactoe import EMPTY_BOARD, place_mark
from depthsign.training.labels import read_labels
from depthsign.training.synthetic.scripts import ScriptedGesture, build_scripted_clip
from depthsign.web.live_pages.play import PlayOutput
from support.browsing import assert_usable_at_all_widths, serve_command
from support.live_runs import XO, SpyOutput, wait_until
from support.page_feeds import feed_frame, make_gesture_event, make_health, make_person


def get_marks(page):
    return page.locator(".cell").evaluate_all("all => all.map(c => c.dataset.mark || '.').join('')")


def test_a_recorded_game_ends_in_the_expected_win(page, fixtures):
    """The recording also has an X out of turn, top left, and an O in a taken cell, top right."""
    supervisor = Supervisor([fixtures / "game.mcap"], mirror=True, unpaced=True)
    spy, play = SpyOutput(), PlayOutput(supervisor, Game(), port=0)
    supervisor.outputs.extend([spy, play])
    page.goto(play.server.url)
    expect(page.locator(".outage")).to_contain_text("Waiting for the camera")
    with supervisor.run_in_background():
        expect(page.locator(".outage")).to_contain_text("finished")

    starts = [(event.label, event.cell) for event in spy.events if event.event == "start"]
    assert starts[2:4] == [("X", (0, 0)), ("O", (0, 2))]
    assert get_marks(page) == ".OX" + ".XO" + "X.."
    expect(page.locator("#headline")).to_have_text("X wins")
    expect(page.locator(".cell.winning")).to_have_count(3)
    expect(page.locator("#X output")).to_have_text("1")
    # The image is cropped to the zoomed area, and must line up with the stage.
    assert 200 < int(page.locator("#scene canvas").get_attribute("width")) < 640
    canvas, stage = page.locator("#scene canvas"), page.locator(".image")
    wait_until(lambda: canvas.bounding_box() == pytest.approx(stage.bounding_box(), abs=1))


def test_the_command_mirrors_and_the_computer_replies(page, tmp_path, fixtures):
    """The X of the first move, which is top left for the camera, is repeated indefinitely."""
    rows = [row for row in read_labels(fixtures / "labels.csv") if row.source.name == "game.mcap"]
    frame = next(islice(depthsign.read(rows[1].source), (rows[1].first + rows[1].last) // 2, None))
    depth = [frame.depth] * 20 + [0 * frame.depth] * 12
    np.savez(tmp_path / "a.npz", depth=depth, fps=10, focal=frame.focal)
    options = "--loop", "--opponent", "perfect", "--area", "0.2,0.15,0.6,0.7"
    with serve_command(tmp_path, "play", "a.npz", *options) as command:
        page.goto(command.url)
        wait_until(lambda: get_marks(page) == "..X" + ".O." + "...")
        expect(page.locator("#O h2")).to_have_text("Computer")


def test_each_rejected_gesture_is_explained_and_only_a_new_opponent_resets(
    page, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    times = (index / 10 for index in range(1000))

    def hold_gesture(event_id, label, person, centre=(0.5, 0.5)):
        """Hold a gesture for 4 s in place of the previous one, with two people in view."""
        if event_id > 1:
            play.event(0, make_gesture_event("X", "end", event_id - 1))
        for time in islice(times, 40):
            feed_frame(
                play,
                time,
                people,
                [make_gesture_event(label, "update", event_id, time, centre=centre, person=person)],
            )

    people, hint = [make_person(1), make_person(2, 1.0)], page.locator("#hint")
    with closing(PlayOutput(Supervisor([XO]), Game(area=(0.1, 0.1, 0.8, 0.8)), port=0)) as play:
        play.on_health([make_health()])
        page.goto(play.server.url)
        hold_gesture(1, "X", person=1)
        expect(hint).to_have_text("Move your X to another cell, or lower it and make it again")
        page.click("#save-clip")
        expect(page.locator("#toast")).to_be_visible()
        assert_usable_at_all_widths(page)
        hold_gesture(2, "X", person=2)
        expect(hint).to_have_text("X belongs to another player")
        hold_gesture(3, "O", person=2)
        expect(hint).to_have_text("It is X's turn")
        hold_gesture(4, "X", person=1)
        hold_gesture(5, "O", person=2)
        expect(hint).to_have_text("That cell is taken")

        with page.expect_response(lambda response: "opponent" in response.url):
            page.get_by_role("button", name="Two players").click()
        hold_gesture(6, "O", person=2, centre=(0.02, 0.5))
        expect(hint).to_have_text("Move your hands into a cell")
        assert get_marks(page) == "..." + ".X." + "..."
        page.get_by_role("button", name="Perfect computer").click()
        expect(page.locator("#headline")).to_have_text("Tic-tac-toe")


@pytest.mark.skipif(not find_spec("anny"), reason="requires the body mesh")
def test_both_marks_can_be_made_in_all_nine_cells_from_one_position():
    cell_width_m, cell_height_m = BOARD_SIZE_M[0] / 3, BOARD_SIZE_M[1] / 3
    moves = [(mark, cell) for mark in "XO" for cell in range(9)]
    shapes = {"X": "cross", "O": "hands"}
    gestures = [
        ScriptedGesture(
            shapes[m], (c % 3 - 1) * cell_width_m, (c // 3 - 1) * cell_height_m - BOARD_RAISE_M
        )
        for m, c in moves
    ]
    clip = build_scripted_clip(
        2, [ScriptedGesture("cross"), *gestures], "640x480", 5, 1.8, hold_s=1.5
    )
    detector, aggregator, events = depthsign.Detector("xo"), depthsign.Aggregator(), []
    for frame in clip.render_frames():
        events += aggregator.update(detector.detect(frame), frame)

    opening, *holds = clip.build_labels(Path("cells"))
    failures = []
    for (mark, cell), hold in zip(moves, holds, strict=True):
        game = Game()
        for row in (opening, hold):
            game.turn = mark
            for event in events:
                if row.covers_frame(event.frame):
                    game.handle_event(event, frame)
        if game.cells != place_mark(EMPTY_BOARD, cell, mark):
            failures.append((mark, cell))
    assert not failures
