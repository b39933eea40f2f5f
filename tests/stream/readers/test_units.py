import shutil

import cv2
import numpy as np
import pytest

from depthsign import read
from depthsign.stream.readers.kinect_values import convert_raw_to_mm
from support.recording_formats import (
    get_read_error,
    make_ramp_frames,
    save_frame_file,
    save_in_format,
    stack_depth,
)

CLIP = make_ramp_frames()
DEPTH = CLIP[0].depth
_ROWS, _COLUMNS = np.mgrid[:48, :64]
SLOPE = (1500 + 7 * _COLUMNS + 3 * _ROWS).astype(np.uint16)


def read_array(pixels, directory, **options):
    np.save(directory / "a.npy", pixels)
    return next(read(directory / "a.npy", focal=60, **options)).depth


def test_kinect_disparities_convert_to_millimetres():
    raw = np.array([700, 900, 1000, 0, 1089, 1090, 2047, 5000], np.uint16)
    assert convert_raw_to_mm(raw).tolist() == [887, 1824, 3864, 0, 0, 0, 0, 0]


@pytest.mark.parametrize(
    ("pixels", "cause"),
    [
        ((DEPTH // 16).astype(np.uint8), "8-bit"),
        (cv2.applyColorMap((DEPTH // 16).astype(np.uint8), cv2.COLORMAP_JET), "colour-mapped"),
        (DEPTH // 16, "--depth-scale"),
        (DEPTH // 10, "--depth-scale"),
        (DEPTH * 10, "--depth-scale"),
        (np.where(DEPTH, DEPTH // 3, 2047).astype(np.uint16), "--kinect-raw"),
        ((DEPTH / DEPTH.max()).astype(np.float32), "scaled for display"),
        (np.ones((2, 5000), np.uint16), "limit of 4096"),
        ((SLOPE - 700) << 3, "--depth-scale 0.125"),
        (((SLOPE - 700) << 3) + (_COLUMNS // 22 * 2).astype(np.uint16), "player index"),
    ],
)
@pytest.mark.parametrize("name", ["0.tif", "0.npy"])
def test_values_that_are_not_millimetres_are_rejected(pixels, cause, name, tmp_path):
    save_frame_file(tmp_path / name, pixels)
    assert cause in get_read_error(tmp_path / name, focal=60)


def test_suggested_options_give_millimetres(tmp_path):
    assert np.array_equal(read_array(DEPTH * 10, tmp_path, depth_scale=0.1), DEPTH)
    assert "per unit" in get_read_error(tmp_path / "a.npy", focal=60, depth_scale=0.0001)
    assert np.array_equal(read_array((SLOPE << 3) + 1, tmp_path, depth_scale=0.125), SLOPE)
    raw = np.array([[900, 2047]], np.uint16)
    assert read_array(raw, tmp_path, kinect_raw=True).tolist() == [[1824, 0]]
    assert np.array_equal(read_array(DEPTH * 4, tmp_path, camera="L515"), DEPTH)


def test_kinect_raw_does_not_convert_millimetres(tmp_path):
    near = np.minimum(DEPTH, 1900)
    assert np.array_equal(read_array(near, tmp_path, kinect_raw=True), near)


@pytest.mark.parametrize("step_mm", [1, 10, 20, 50, 256])
def test_quantized_distant_scenes_are_read_unchanged(step_mm, tmp_path):
    scene = (SLOPE + 3000) // step_mm * np.uint16(step_mm)
    assert np.array_equal(read_array(scene, tmp_path), scene)


def test_swapped_bytes_are_restored_with_a_warning(tmp_path, caplog):
    assert np.array_equal(read_array(SLOPE.byteswap(), tmp_path), SLOPE)
    assert "byte order" in caplog.text


def test_real_depth_is_told_from_swapped_and_shifted_depth(shared, tmp_path, caplog):
    paths = sorted((shared / "depth/negatives-train").glob("*.npz"))
    for path in [*paths[::40], *(p for p in paths if p.name.startswith("room"))]:
        caplog.clear()
        depth = next(read(path)).depth
        assert not caplog.text
        assert np.array_equal(read_array(depth.byteswap(), tmp_path), depth), path
        distant = np.where(depth, depth + 2000, 0).astype(np.uint16)
        assert np.array_equal(read_array(distant, tmp_path), distant), path
        np.save(tmp_path / "a.npy", np.minimum(depth, 8000) << 3)
        assert "0.125" in get_read_error(tmp_path / "a.npy", focal=60), path


def test_pgm_values_are_not_scaled_to_the_stated_maximum(tmp_path):
    (tmp_path / "a.pgm").write_bytes(b"P5\n# x\n64 48\n10000\n" + DEPTH.astype(">u2").tobytes())
    assert np.array_equal(next(read(tmp_path / "a.pgm", focal=60)).depth, DEPTH)


def test_blank_first_frame_does_not_determine_the_unit(tmp_path):
    np.save(tmp_path / "a.npy", np.stack([DEPTH * np.nan, DEPTH / 1000]))
    assert np.array_equal(stack_depth(read(tmp_path / "a.npy", focal=60)), [DEPTH * 0, DEPTH])


def test_tum_images_without_their_index_are_ambiguous(tmp_path):
    path, options = save_in_format("tum", tmp_path, CLIP)
    copy = shutil.copytree(path / "depth", tmp_path / "elsewhere")
    assert "--depth-scale 0.2" in get_read_error(copy, **options)
    assert np.array_equal(stack_depth(read(copy, **options, depth_scale=0.2)), stack_depth(CLIP))


@pytest.mark.parametrize(
    ("factor", "header", "calibration", "divisor"),
    [
        (1, "", "", 1),
        (5, "", "", 5),
        (2, "", "", None),
        (2, "", "DepthMapFactor: 2000.0", 2),
        (1, "# file: 'rgbd_dataset_freiburg1_xyz.bag'", "", 5),
        (1, "# file: 'rgbd_dataset_freiburg1_xyz.bag'", "DepthMapFactor: 1000", 1),
    ],
)
def test_depth_index_alone_does_not_imply_the_tum_unit(
    factor, header, calibration, divisor, tmp_path
):
    save_frame_file(tmp_path / "depth/0.png", SLOPE * factor)
    (tmp_path / "depth.txt").write_text(f"\ufeff{header}\r\ntime,file\r\n\r\n1.5,depth\\0.png\r\n")
    (tmp_path / "camera.yaml").write_text(f"%YAML:1.0\n{calibration}")
    if divisor:
        assert np.array_equal(
            next(read(tmp_path, focal=60)).depth, np.rint(SLOPE * factor / divisor)
        )
    else:
        assert "--depth-scale 0.2, or 1" in get_read_error(tmp_path, focal=60)
