import json

import numpy as np
import pytest

from depthsign import read
from support.recording_formats import get_read_error, make_ramp_frames, save_video, stack_depth

CLIP = make_ramp_frames(3)


def test_depth_track_is_chosen_by_title(tmp_path):
    frames = list(read(save_video(tmp_path / "a.mkv", CLIP, ["IR", "DEPTH"]), focal=60))
    assert np.array_equal(stack_depth(frames), stack_depth(CLIP) + 1)
    assert [frame.time for frame in frames] == [0, 0.04, 0.08]
    path = save_video(tmp_path / "b.mkv", CLIP, ["left", "right"])
    assert "--topic left or right" in get_read_error(path, focal=60)
    assert np.array_equal(next(read(path, focal=60, topic="Right")).depth, CLIP[0].depth + 1)


def test_azure_calibration_is_cropped_to_the_depth_mode(tmp_path):
    cameras = [
        {"Location": f"CALIBRATION_CameraLocation{name}", "Intrinsics": {"ModelParameters": values}}
        for name, values in (("PV0", [0.5, 0.5, 0.47, 0.63]), ("D0", [0.51, 0.49, 0.492, 0.492]))
    ]
    attachment = json.dumps({"CalibrationInformation": {"Cameras": cameras}}).encode() + b"\0"
    frames = make_ramp_frames(2, 320, 288)
    frame = next(read(save_video(tmp_path / "a.mkv", frames, ["DEPTH"], attachment=attachment)))
    assert (frame.focal, *frame.centre) == pytest.approx((251.904, 165.12, 160.88))


def test_truncated_video_is_read_with_a_warning(tmp_path, caplog):
    frames = make_ramp_frames(75)
    path = save_video(tmp_path / "a.mkv", frames)
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 3])
    depth = stack_depth(read(path, focal=60))
    assert np.array_equal(depth, stack_depth(frames[: len(depth)]))
    assert "ends early" in caplog.text
