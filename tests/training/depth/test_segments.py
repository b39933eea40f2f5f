"""Reading a pose's frames, and finding its box and anchor."""

import numpy as np
import pytest

import depthsign
from depthsign.detect.boxes import compute_iou
from depthsign.training.depth.anchoring import create_anchored_example, find_anchor_offset
from depthsign.training.depth.examples import BoxedFrame, measure_examples
from depthsign.training.depth.foreground import find_foreground_box
from depthsign.training.depth.segments import read_pose_segments
from depthsign.training.labels import Label
from support.block_figures import ARMS_BOX, FOCAL, create_frames, draw_close_ring, draw_figure


def read_segment(depths, *rows):
    [segment] = read_pose_segments(list(rows), lambda _: create_frames(depths))
    return segment


def get_uncropped_box(view):
    x, y, width, height = view.box
    return x + 100 - view.frame.centre[0], y + 80 - view.frame.centre[1], width, height


def anchor_view(view):
    return create_anchored_example(view, find_anchor_offset([view], mirror=True))


@pytest.mark.parametrize("leg_shift_px", [0, 5], ids=["still", "a leg shifts"])
def test_a_span_is_boxed_by_its_foreground(tmp_path, leg_shift_px):
    depths = [draw_figure()] * 15 + [draw_figure(True, leg_shift_px)] * 10 + [draw_figure()] * 15
    segment = read_segment(depths, Label(tmp_path, "T", first=15, last=24))
    assert len(segment.views) == 10
    assert all(compute_iou(get_uncropped_box(view), ARMS_BOX) > 0.9 for view in segment.views)


def test_a_thin_tilted_pose_is_boxed_whole():
    depth = draw_figure()
    depth[36:42, 10:62] = depth[54:60, 98:150] = 2000
    found = find_foreground_box(depth, draw_figure(), FOCAL, size_m=np.array([1.4, 0.1]))
    assert compute_iou(found.box, (10, 36, 140, 24)) > 0.8


def test_a_passer_by_is_not_boxed(tmp_path):
    depths = [draw_figure(15 <= index < 25) for index in range(40)]
    for index, depth in enumerate(depths):
        depth[60:, 5 * index : 5 * index + 9] = 1500
    views = read_segment(depths, Label(tmp_path, "T", first=15, last=24)).views
    assert views and all(compute_iou(get_uncropped_box(view), ARMS_BOX) > 0.9 for view in views)


@pytest.mark.parametrize("step_mm", [0, 500], ids=["one distance", "stepping back"])
def test_a_wall_beside_every_segment_is_removed_and_the_person_is_not(tmp_path, step_mm):
    depths = [draw_figure(True, shift_px=40) for _ in range(3)]
    for index, depth in enumerate(depths):
        depth[depth < 3000] += step_mm * index
        depth[:, 165:] = 2100
    rows = [Label(tmp_path, "T", "", 10 * n, 10 * n, (80, 44, 80, 8)) for n in range(3)]
    frames = create_frames([depth for depth in depths for _ in range(10)])
    for segment, depth in zip(read_pose_segments(rows, lambda _: frames), depths, strict=True):
        actual = segment.views[0].frame.depth
        assert (actual == depth[48, 90]).sum() == (depth == depth[48, 90]).sum()
        assert (actual == depth[70, 120]).any() and (actual[:100] == 2100).any() == (not step_mm)


def test_a_long_segment_keeps_few_frames_and_both_passes(tmp_path):
    rows = [Label(tmp_path, "T", "", 0, 1999, ARMS_BOX, pass_) for pass_ in "12"]
    segment = read_segment([draw_figure(True)] * 2000, *rows)
    numbers = [view.frame.number for view in segment.views]
    assert segment.pass_count == 2
    assert 30 <= len(numbers) <= 60 and max(numbers) > 1800


def test_simultaneous_poses_are_visible_in_each_others_segments(tmp_path):
    spans = {"a": (0, 4), "b": (4, 6), "c": (7, 9)}
    rows = [Label(tmp_path, label, "", *span, ARMS_BOX) for label, span in spans.items()]
    segments = read_pose_segments(rows, lambda _: create_frames([draw_figure(True)] * 10))
    assert [segment.visible_labels for segment in segments] == [("a", "b"), ("a", "b"), ("c",)]


def test_a_flipped_example_keeps_its_box_and_anchor_on_the_pose():
    example = anchor_view(BoxedFrame(*create_frames([draw_figure(True)]), ARMS_BOX))
    flipped = example.flip_horizontally()
    assert flipped.box == (80, 44, 80, 8)
    assert flipped.frame.depth[int(flipped.anchor[1]), int(flipped.anchor[0])] == 1900


def test_a_rings_anchor_is_not_in_its_hole():
    rows, columns = np.mgrid[:100, :100]
    ring = abs(np.hypot(rows - 50, columns - 50) - 20) < 5
    frame = depthsign.Frame(2000 * ring.astype(np.uint16), FOCAL)
    x, y = anchor_view(BoxedFrame(frame, (25, 25, 50, 50))).anchor
    assert ring[int(y), int(x)]


def test_a_close_pose_is_measured_at_its_own_distance_or_not_at_all():
    [[width_m, *_]] = measure_examples([anchor_view(BoxedFrame(*draw_close_ring(340)))])
    assert width_m == pytest.approx(0.1, rel=0.02)
    assert anchor_view(BoxedFrame(*draw_close_ring(140))) is None
