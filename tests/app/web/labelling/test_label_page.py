"""`depthsign label` in a real browser. Most tests run the server in-process."""

import threading
from contextlib import ExitStack, closing
from pathlib import Path

import cv2
import numpy as np
import pytest
from playwright.sync_api import expect

from depthsign import Detection, Detector
from depthsign.detect.boxes import compute_iou
from depthsign.training.evaluation import evaluate
from depthsign.training.labels import read_labels
from depthsign.web.labelling.label_file import LabelFile
from depthsign.web.labelling.labeller import Labeller
from depthsign.web.labelling.sources import LabelSource
from support.browsing import (
    MARKUP,
    RequestBlocker,
    assert_usable_at_all_widths,
    drag_over,
    serve_command,
)
from support.live_runs import TRAINING_TIMEOUT_S, run_command, wait_until

HEADER = "source,label,first,last,note\n"
LABELS = Path("labels.csv")


@pytest.fixture(autouse=True)
def working_directory(tmp_path, monkeypatch):
    """Holds a.npz: 40 frames of 80x60, each further away than the last."""
    monkeypatch.chdir(tmp_path)
    depth = np.broadcast_to(np.arange(1000, 3000, 50, np.uint16)[:, None, None], (40, 60, 80))
    np.savez("a.npz", depth=depth, fps=30, focal=72)


def start_labeller(port=0, names=("X",), **options):
    sources = [LabelSource(Path("a.npz"), is_photo=False)]
    return closing(Labeller(sources, LabelFile(LABELS), names=names, port=port, **options))


@pytest.fixture
def open_labeller(page):
    def open_labeller(rows=None, **options):
        if rows:
            LABELS.write_text(HEADER + rows)
        labeller = stack.enter_context(start_labeller(**options))
        open_page(page, labeller.server.url)
        return labeller

    with ExitStack() as stack:
        yield open_labeller


def open_page(page, url):
    page.goto(url)
    wait_for_frame(page)
    expect(page.locator("#frame-range")).not_to_contain_text("still reading")


def press_keys(page, keys):
    for key in keys.split():
        page.keyboard.press(key)


def drag_box(page, size, start, end):
    """Drag between two points in the image's own pixels."""
    drag_over(page, ".image", np.divide(start, size), np.divide(end, size))


def wait_for_frame(page, frame=0):
    expect(page.locator(".image")).to_have_attribute("data-frame", str(frame))


def seek_frame(page, frame):
    press_keys(page, "Home" + " Shift+ArrowRight" * (frame // 10) + " ArrowRight" * (frame % 10))
    wait_for_frame(page, frame)


def read_saved_labels(page):
    expect(page.locator("#save-status")).to_contain_text("Saved in")
    return read_labels(LABELS)


def read_saved_rows(page):
    return [(row.label, row.first, row.last, row.box) for row in read_saved_labels(page)]


def test_a_clip_is_labelled_in_two_passes_reloaded_and_trained_on(page, tmp_path, fixtures):
    clip = fixtures / "game.mcap"
    ground_truth = [row for row in read_labels(fixtures / "labels.csv") if row.source == clip]
    crosses = [row for row in ground_truth if row.label == "X"]
    ring = next(row for row in ground_truth if row.label == "O")

    def mark_span(key, row):
        seek_frame(page, row.first + 1)
        press_keys(page, f"{key} i" + " ArrowRight" * (row.last - row.first - 2) + " o")
        wait_for_frame(page, row.last - 1)

    with serve_command(tmp_path, "label", clip, "--label", "X") as command:
        open_page(page, command.url)
        mark_span(0, ring)
        for cross in crosses:
            mark_span(1, cross)
            seek_frame(page, cross.first + 4)
            expect(page.locator(".proposal")).to_have_count(1)
            press_keys(page, "Enter")
            assert not page.locator(".proposal").count()
        page.reload()  # Without waiting for the last edit to be saved.
        expect(page.locator("#rows button")).to_have_count(len(crosses) + 1)

        page.get_by_role("button", name="Pass 2").click()
        expect(page.get_by_role("button", name="Pass 2")).to_have_attribute("aria-pressed", "true")
        wait_for_frame(page)
        assert not page.locator("#rows button").count()
        for cross in crosses:
            mark_span(1, cross)
            x, y, width, height = cross.box
            drag_box(page, (640, 480), (x, y), (x + width, y + height))
        page.reload()
        expect(page.locator("#rows button")).to_have_count(len(crosses))
        rows = [row for row in read_saved_labels(page) if row.label == "X"]
    assert command.count_notices("Next: depthsign train labels.csv -o model.npz")

    for row, pass_, cross in zip(rows, sorted("12" * len(crosses)), crosses * 2, strict=True):
        assert (row.pass_, row.first, row.last) == (pass_, cross.first + 1, cross.last - 1)
        assert compute_iou(row.box, cross.box) > (0.5 if pass_ == "1" else 0.9)
    result = run_command("train", "labels.csv", "-o", "x.npz", timeout=TRAINING_TIMEOUT_S)
    assert result.returncode == 0 and "IoU" in result.stderr, result.stderr
    metrics = evaluate(Detector("x.npz"), ground_truth).event_figures()
    assert (metrics["found"], metrics["false"]) == (len(crosses), 0)


def test_photos_are_boxed_with_the_pointer_and_names_stay_text(page, tmp_path):
    Path("photos").mkdir()
    for name, shape in (("a é#&.png", (200, 300)), ("b.jpg", (3000, 4000))):
        Path("photos", name).write_bytes(cv2.imencode(name[-4:], np.zeros(shape, np.uint8))[1])
    with serve_command(tmp_path, "label", "photos") as command:
        open_page(page, command.url)
        drag_box(page, (300, 200), (20, 30), (120, 90))
        expect(page.locator("#toast")).to_contain_text("name a label")
        press_keys(page, "l")
        page.keyboard.type(f"={MARKUP}\n")
        drag_box(page, (300, 200), (120, 90), (20, 30))
        drag_box(page, (300, 200), (70, 60), (80, 65))  # Moves the box.
        drag_box(page, (300, 200), (130, 95), (150, 125))  # Resizes it by a corner.
        expect(page.locator("#boxes .box")).to_have_text(f"={MARKUP}")
        assert page.locator("img").count() == 1  # The logo.

        press_keys(page, "n")
        expect(page.locator(".image canvas")).to_have_attribute("width", "2560")
        drag_box(page, (4000, 3000), (2000, 1500), (4100, 3100))
        small, large = read_saved_labels(page)
    assert (small.source.name, small.label, small.first) == ("a é#&.png", f"={MARKUP}", None)
    assert small.box == pytest.approx((30, 35, 120, 90), abs=1)
    assert large.box == pytest.approx((2000, 1500, 2000, 1500), abs=8)
    assert command.count_notices("Next: depthsign train labels.csv --method hog -o model.npz")


def test_keys_undo_and_a_stopped_server_lose_nothing(page):
    expected = {
        ("none", 0, 10, None),
        ("T", 20, 22, (31, 24, 17, 12)),
        ("T", 23, 23, (31, 25, 17, 12)),
    }
    with start_labeller(names=["T/wide"]) as labeller:
        open_page(page, labeller.server.url)
        press_keys(page, "0 i Shift+ArrowRight o 1 Shift+ArrowRight b a Shift+D c c c k s")
        assert set(read_saved_rows(page)) == expected
        assert [row.shape for row in read_labels(LABELS)] == ["", "wide", "wide"]
        press_keys(page, "Delete ArrowUp Delete")
        assert read_saved_rows(page) == [("none", 0, 10, None)]
        page.reload()
        expect(page.locator("#rows button")).to_have_count(1)
        press_keys(page, "z z z y")
        assert set(read_saved_rows(page)) == expected
        wait_for_frame(page, 23)

    press_keys(page, "Shift+ArrowRight 1 i End o")
    expect(page.locator("#save-status")).to_contain_text("Not saved yet")
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto("about:blank")
    with start_labeller(labeller.server.port):
        page.goto(labeller.server.url)
        expect(page.locator("#rows button")).to_have_count(4)
        assert set(read_saved_rows(page)) == {*expected, ("T", 33, 39, None)}


def test_a_conflicting_edit_is_dropped_and_does_not_block_the_next(page, open_labeller):
    blocker = RequestBlocker(page, "**/api/rows?*")
    open_labeller("a.npz,X,0,5,\n")
    blocker.is_enabled = True  # Hides the change from the page.
    LABELS.write_text(HEADER + "a.npz,X,0,8,\n")
    press_keys(page, "ArrowDown ArrowRight o")
    expect(page.locator("#save-status")).to_contain_text("Not saved: the row was changed")
    blocker.is_enabled = False
    expect(page.locator("#rows button")).to_have_text(["X0–8no box"])  # noqa: RUF001
    press_keys(page, "End i")
    assert read_saved_rows(page) == [("X", 0, 8, None), ("X", 39, 39, None)]


def test_the_page_follows_the_file_and_reports_when_it_is_unreadable(page, open_labeller):
    open_labeller("A.NPZ,X,0,5,\nother.npz,O/hands,0,1,\nother.npz,wave,0,1,\n", names=())
    expect(page.locator("#rows button")).to_have_count(1)
    expect(page.locator("#names button")).to_have_text(["1O/hands", "2X", "3wave", "0none"])

    LABELS.write_text("source,label,shape\nother.npz,O,arms\n")
    expect(page.locator("#rows button")).to_have_count(0)
    expect(page.locator("#toast")).to_contain_text("Another program")
    expect(page.locator("#names")).to_contain_text("O/arms")

    LABELS.write_text(HEADER + "a.npz,X,9,five,\n")
    expect(page.locator("#save-status")).to_contain_text("line 2")
    page.reload()
    expect(page.locator(".outage")).to_contain_text("line 2")
    LABELS.write_text(HEADER + "a.npz,X,5,9,\n")
    expect(page.locator("#rows button")).to_have_count(1)
    LABELS.unlink()
    expect(page.locator("#rows button")).to_have_count(0)


def test_deleting_one_of_several_similar_rows_keeps_the_others(page, open_labeller):
    open_labeller("a.npz,X,0,5,first\na.npz,X,0,5,second\na.npz,x,0,5,second\n")
    press_keys(page, "ArrowUp Delete")
    assert [row.extra_columns[0][1] for row in read_saved_labels(page)] == ["first", "second"]
    press_keys(page, "z ArrowDown Delete")
    assert [row.extra_columns[0][1] for row in read_saved_labels(page)] == ["second", "second"]


def test_the_image_is_covered_until_it_is_the_named_frame(page, open_labeller):
    blocker = RequestBlocker(page, "**/api/image?*")
    open_labeller()
    blocker.is_enabled = True
    press_keys(page, "End")
    expect(page.locator(".outage")).to_contain_text("Cannot show this frame")
    blocker.is_enabled = False
    wait_for_frame(page, 39)
    expect(page.locator(".outage")).to_be_hidden()


def test_a_box_or_proposal_between_i_and_o_joins_the_span(page, open_labeller):
    class BlockedDetector:
        reads_depth, is_released = True, threading.Event()

        def copy(self):
            return self

        def detect(self, frame):
            self.is_released.wait()
            return [Detection("X", "cross", (40, 30, 20, 20), 0.9)]

    open_labeller(create_detector=BlockedDetector)
    try:
        press_keys(page, "i ArrowRight ArrowRight")
        wait_for_frame(page, 2)
        drag_box(page, (80, 60), (10, 10), (30, 40))
        press_keys(page, "ArrowRight ArrowRight o Shift+ArrowRight i ArrowRight Enter")
        expect(page.locator("#toast")).to_contain_text("still working")
    finally:
        BlockedDetector.is_released.set()
    expect(page.locator(".proposal")).to_have_count(1)
    press_keys(page, "Enter ArrowRight o")
    assert read_saved_rows(page) == [("X", 0, 4, (10, 10, 20, 30)), ("X", 14, 16, (40, 30, 20, 20))]


def test_the_layout_is_usable_and_the_timeline_takes_drags_during_a_toast(page, open_labeller):
    open_labeller("a.npz,wave,0,5,a note\n")
    press_keys(page, "k")
    expect(page.locator("#toast")).to_be_visible()
    page.keyboard.down("Shift")
    drag_over(page, "#timeline", (0.76, 0.5), (0.51, 0.5))
    page.keyboard.up("Shift")
    assert read_saved_rows(page)[1:] == [("X", 20, 30, None)]
    assert_usable_at_all_widths(page)


def test_skeletons_trails_and_hand_speeds_show_where_a_movement_is(page, shared):
    """A real development clip of a swipe, after two seconds of its first frame."""
    with np.load(shared / "depth/negatives-train/utd_a01_s1_t1.npz") as clip:
        depth = np.concatenate([clip["depth"][[0] * 60], clip["depth"]])
        np.savez("a.npz", depth=depth, fps=30, focal=clip["focal"])
    with start_labeller() as labeller:
        open_page(page, labeller.server.url)
        seek_frame(page, 50)
        expect(page.locator(".skeleton")).to_have_count(1)
        get_trail_length = "paths => Math.max(...paths.map((path) => path.getTotalLength()))"
        assert page.locator(".trail").evaluate_all(get_trail_length) < 10
        seek_frame(page, 90)
        assert page.locator(".trail").evaluate_all(get_trail_length) > 40
        steps = page.locator("#hand-speed path").get_attribute("d").split("h1")
    heights = [-float(step.rpartition("V")[2]) for step in steps[:-1]]
    assert len(heights) == len(depth)
    assert max(heights[20:60]) < 0.1 < 0.4 < max(heights[60:])


def test_the_pass_option_overrides_an_open_tab_and_survives_a_reload(page):
    second_pass = page.get_by_role("button", name="Pass 2")
    with start_labeller() as labeller:
        open_page(page, labeller.server.url)
        wait_until(lambda: "pass=1" in page.evaluate("location.hash"))
    with start_labeller(labeller.server.port, pass_="2"):
        expect(second_pass).to_have_attribute("aria-pressed", "true")
        page.reload()
        expect(second_pass).to_have_attribute("aria-pressed", "true")
        wait_for_frame(page)
        page.get_by_role("button", name="Pass 1").click()
        expect(second_pass).to_have_attribute("aria-pressed", "false")


def test_a_directory_of_takes_is_edited_in_its_own_label_file(tmp_path):
    Path("wave.takes").mkdir()
    Path("a.npz").rename("wave.takes/a.npz")
    Path("wave.takes/labels.csv").write_text(HEADER + "a.npz,wave,0,5,\n")
    with serve_command(tmp_path, "label", "wave.takes") as command:
        wait_until(lambda: command.count_notices("Stop with Ctrl-C"))
    assert command.count_notices("1 rows. Next: depthsign teach wave --takes 0")
    assert not LABELS.exists()


@pytest.mark.parametrize(
    ("arguments", "expected"),
    [
        (["missing.mcap"], "missing.mcap"),
        (["a.doc"], "not a recording"),
        (["a.npz", "-o", "coco.json"], "-o must be a CSV file"),
        ([".", "--mirror"], "mirror=True"),
    ],
)
def test_bad_input_is_a_one_line_error(run_cli, arguments, expected):
    Path("a.doc").write_text("hello")
    [line] = run_cli("label", *arguments, "--port", 0, expected_status=2).stderr.splitlines()
    assert expected in line
