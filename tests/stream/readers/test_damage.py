"""Truncations and bit flips give intact frames and a one-line error, never wrong pixels."""

import numpy as np
import pytest

from depthsign import InputError, read
from support.recording_formats import (
    EPOCH_NS,
    generate_corruptions,
    list_frame_fields,
    make_ramp_frames,
    save_in_format,
    save_mcap,
    stack_depth,
)

CLIP = make_ramp_frames(4)


def read_until_error(path, **options):
    frames = []
    try:
        frames.extend(read(path, **options))
    except InputError as error:
        assert str(path) in str(error) and "\n" not in str(error)
        return frames, True
    return frames, False


@pytest.mark.parametrize("format_name", ["native mcap", "npz", "png unpadded"])
def test_checksummed_formats_give_intact_frames_or_an_error(format_name, tmp_path, caplog, capfd):
    path, options = save_in_format(format_name, tmp_path, CLIP)
    expected = list_frame_fields(read(path, **options))
    file = path / "2.PNG" if path.is_dir() else path
    error_count = 0
    for is_flipped, data in generate_corruptions(file.read_bytes(), 400):
        file.write_bytes(data)
        caplog.clear()
        frames, has_error = read_until_error(path, **options)
        assert list_frame_fields(frames) == expected[: len(frames)]
        assert len(frames) == 4 or has_error or (not is_flipped and "ends early" in caplog.text)
        error_count += has_error
    assert error_count > 100 and not capfd.readouterr().err


def test_every_bit_flip_in_mcap_framing_is_harmless_or_reported(tmp_path):
    clip = [f.replace(depth_mm=f.depth[:2, :2], stamp_ns=EPOCH_NS + f.number) for f in CLIP[:2]]
    path = save_mcap(tmp_path / "a.mcap", clip)
    intact = path.read_bytes()
    chunk_starts = [i - 41 for i in range(len(intact)) if intact.startswith(b"zstd", i)][:2]
    for offset in {*range(50), *(start + i for start in chunk_starts for i in range(64))}:
        for bit in range(8):
            flipped = bytes([intact[offset] ^ 1 << bit])
            path.write_bytes(intact[:offset] + flipped + intact[offset + 1 :])
            frames, has_error = read_until_error(path)
            expected = clip[: len(frames)] if has_error else clip
            assert list_frame_fields(frames) == list_frame_fields(expected), (offset, bit)


@pytest.mark.parametrize(
    "format_name",
    ["ros1 16UC1", "ros2 db3 alone", "ros2 db3 zstd alone", "npy", "tiff", "pgm", "ffv1"],
)
def test_other_formats_fail_in_one_line(format_name, tmp_path, capfd):
    path, options = save_in_format(format_name, tmp_path, CLIP[:3])
    file = max(path.glob("frame*")) if path.is_dir() else path
    for is_flipped, data in generate_corruptions(file.read_bytes(), 120):
        file.write_bytes(data)
        frames, _ = read_until_error(path, **options)
        if frames and not is_flipped:
            assert np.array_equal(stack_depth(frames), stack_depth(CLIP[: len(frames)]))
    assert not capfd.readouterr().err
