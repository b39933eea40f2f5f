"""`teach --view` in a real browser."""

import itertools
import threading
import time
from contextlib import closing

import numpy as np
from playwright.sync_api import expect

from depthsign import Frame, InputError
from depthsign.detect.model import load_model
from depthsign.training.labels import read_labels
from depthsign.web.live_pages.teach import TeachPage
from depthsign.web.live_pages.teaching_worker import TeachingWorker
from depthsign.workflows.prompts import build_prompts, compute_end_times
from depthsign.workflows.teaching import TeachingSession
from support.browsing import assert_usable_at_all_widths, serve_command
from support.live_runs import XO

FPS = 10
SUBJECTS = (1, 3, 5, 7)
PROMPTS = build_prompts("swipe", len(SUBJECTS) + 1)[:-3]
"""The recording ends after two of the prompts for negatives."""


def build_session_frames(shared):
    """Follow the prompts with real development clips. Nobody is in view in the last take."""

    def load_clip(action, subject):
        with np.load(shared / f"depth/negatives-train/utd_a{action:02}_s{subject}_t1.npz") as clip:
            return clip["depth"][:: round(clip["fps"] / FPS)], float(clip["focal"])

    swipes = [load_clip(1, subject)[0] for subject in SUBJECTS]
    swipes.append(0 * swipes[0])
    other_clips, focals = zip(*(load_clip(action, 1) for action in (4, 22, 23, 26)), strict=True)
    other_depths, depths = itertools.cycle(np.concatenate(other_clips)), []
    for prompt, end_s in zip(PROMPTS, compute_end_times(PROMPTS), strict=True):
        if prompt.label == "swipe":
            depths += [*swipes.pop(0)]
        starts_take = prompt.text.startswith("Stand still") or not depths
        rest_depth = swipes[0][0] if starts_take else depths[-1]
        while len(depths) <= end_s * FPS:
            depths.append(next(other_depths) if prompt.label == "none" else rest_depth)
    return [
        Frame(depth, focals[0], index / FPS, number=index) for index, depth in enumerate(depths)
    ]


def test_a_movement_is_taught_and_tried_in_the_page_alone(page, tmp_path, monkeypatch, shared):
    monkeypatch.chdir(tmp_path)
    frames, has_seen_prompt = build_session_frames(shared), threading.Event()
    first_take_s = compute_end_times(PROMPTS)[2]

    def open_frames():
        """Record without pacing, but pause once in a take. Preview that take at its own pace."""
        if worker.status.activity:
            for frame in frames:
                yield frame
                if frame.time >= first_take_s + 0.95:
                    has_seen_prompt.wait()
        else:
            for frame in frames[round((first_take_s - 1) * FPS) :]:
                yield frame
                time.sleep(1 / FPS)

    worker = TeachingWorker(TeachingSession("swipe"), open_frames, lambda model: model.kind)
    with closing(TeachPage(worker, take_count=3, port=0)) as teach:
        page.goto(teach.server.url)
        expect(page.locator("#people .skeleton")).to_have_count(1)
        expect(page.locator("#train")).to_be_disabled()
        page.fill("#take-count", "5")
        page.click("#record")
        try:
            expect(page.locator("#instruction.gesture")).to_contain_text("Now: swipe")
            expect(page.locator("#countdown")).to_have_text("3")
        finally:
            has_seen_prompt.set()

        expect(page.locator(".take")).to_have_count(5)
        expect(page.locator(".take .skeleton")).to_have_count(4)
        expect(page.locator(".take").last).to_contain_text("no person")
        page.get_by_role("button", name="Delete take 5").click()
        expect(page.locator(".take")).to_have_count(4)
        assert [row.label for row in read_labels("swipe.takes/labels.csv")].count("swipe") == 4

        page.click("#train")
        expect(page.locator("#prompt")).to_contain_text("Training")
        expect(page.locator("#report")).to_contain_text("depthsign run --model swipe.npz")
        assert load_model("swipe.npz").kind == "keypoints"
        expect(page.locator("body:has(.card.active):has(.trail) #prompt")).to_contain_text(
            "Recognized"
        )
        assert_usable_at_all_widths(page)


def test_failures_are_shown_and_the_page_stays_usable(page, tmp_path, monkeypatch):
    def open_frames():
        raise InputError("no camera found")

    monkeypatch.chdir(tmp_path)
    worker = TeachingWorker(TeachingSession("wave"), open_frames, str)
    with closing(TeachPage(worker, take_count=3, port=0)) as teach:
        page.goto(teach.server.url)
        expect(page.locator(".outage")).to_contain_text("no camera found")
        page.click("#record")
        expect(page.locator("#report.error")).to_have_text("no camera found")
        page.fill("#take-count", "31")
        page.click("#record")
        expect(page.locator("#toast")).to_have_text("takes must be from 1 to 30, got 31")
    assert not list(tmp_path.iterdir())


def test_the_command_records_only_on_request_and_can_be_stopped(page, tmp_path):
    with serve_command(tmp_path, "teach", "wave", XO, "--view", "--loop") as command:
        page.goto(command.url)
        expect(page.locator("#take-count")).to_have_value("5")
        expect(page.locator(".outage")).to_be_hidden()
        assert not list(tmp_path.iterdir())
        page.click("#record")
        expect(page.locator("#prompt")).to_have_text("Get ready")
        page.click("#stop")
        expect(page.locator("#prompt")).to_contain_text("Press Record")
    assert command.process.returncode == 0


def test_a_missing_source_is_a_one_line_error(run_cli):
    output = run_cli("teach", "wave", "missing.mcap", "--view", "--port", 0, expected_status=2)
    [line] = output.stderr.splitlines()
    assert "missing.mcap" in line
