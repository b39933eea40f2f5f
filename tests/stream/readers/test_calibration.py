import json

import numpy as np
import pytest

from depthsign import InputError, read
from support.recording_formats import get_read_error, make_ramp_frames, save_image, save_mcap

CLIP = make_ramp_frames(2)
MATRIX = [[71.5, 0, 35], [0, 71.5, 20], [0, 0, 1]]
ROS_YAML = """image_width: {}
image_height: {}
camera_name: {}
camera_matrix: {{rows: 3, cols: 3, data: [{fx}, 0, {cx}, 0, {fx}, {cy}, 0, 0, 1]}}
"""
FILES = {
    "camera_info.YAML": "\ufeff" + ROS_YAML.format(64, 48, "d", fx=71.5, cx=35, cy=20),
    "double size.yml": ROS_YAML.format(128, 96, "d", fx=143, cx=70.5, cy=40.5),
    "opencv.yml": "%YAML:1.0\n---\ncameraMatrix: !!opencv-matrix\n   rows: 3\n   dt: d\n"
    "   data: [ 7.15e+01, 0., 35., 0.,\n       71.5, 20., 0., 0., 1. ]\n",
    "orb.yaml": "%YAML:1.0\nCamera.fx: 71.5\nCamera.fy: 71.5\nCamera.cx: 35\nCamera.cy: 20\n",
    "open3d.json": json.dumps(
        {"width": 64, "height": 48, "intrinsic_matrix": np.ravel(MATRIX, "F").tolist()}
    ),
    "nested.json": "\ufeff"
    + json.dumps({"color": {"fx": 99}, "depth": {"FX": 71.5, "FY": 71.5, "ppx": 35, "ppy": 20}}),
    "matrix.json": json.dumps(MATRIX),
    "K.txt": "71.5 0 35\n0 71.5 20\n0 0 1",
    "printed.txt": f"K = {np.array(MATRIX)}",
    "spreadsheet.csv": "\ufeffCamera 2;;\r\n;;\r\n71,5;0;35\r\n0;71,5;20\r\n\r\n0;0;1\r\n",
    "quoted.csv": '"71.5","0","35"\n"0","71.5","20"\n"0","0","1"\n',
    "decimal commas.txt": "71,5\t0\t35\n0\t71,5\t20\n0\t0\t1",
    "intrinsic/intrinsic_depth.txt": "71.5 0 35 0\n0 71.5 20 0\n0 0 1 0\n0 0 0 1",
    "calibration.txt": "71.5 71.5 35 20",
    "table.csv": "Lens 1\n\nSerial;CY;cx;Fy;fx\n8412;20;35;71,5;71,5\n",
    "values.txt": "Fx = 71,5\nFy = 71,5\ncx: 35\ncy: 20",
}


@pytest.fixture
def capture(tmp_path):
    for frame in CLIP:
        save_image(tmp_path / f"depth/{frame.number}.png", frame.depth)
        np.savetxt(tmp_path / f"depth/{frame.number}.pose.txt", np.eye(4))
    return tmp_path


@pytest.mark.parametrize("name", FILES)
def test_calibration_beside_the_frames_is_used(name, capture):
    (capture / name).parent.mkdir(exist_ok=True)
    (capture / name).write_text(FILES[name], "utf-8")
    (capture / "color_intrinsics.txt").write_text("99 0 32\n0 99 24\n0 0 1")
    for path in (capture, capture / "depth", capture / "depth/1.png"):
        frame = next(read(path, camera="kinect"))
        assert (frame.focal, frame.centre) == (71.5, (35.5, 20.5))
    assert next(read(capture, focal=80)).focal == 80


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"intrinsics.txt": "71.5 0 35\n0 71.5"}, "intrinsics.txt holds no camera matrix"),
        ({"camera.json": '{"fx": 71.5,}'}, "line 1 column"),
        ({"camera.json": '{"fx": 71.5, "fy": Infinity}'}, "holds no camera matrix"),
        ({"K.txt": "525 0 320\n0 525 240\n0 0 1"}, "K.txt is not for 64x48"),
        ({"a.yaml": ROS_YAML.format(128, 72, "d", fx=90, cx=64, cy=36)}, "not for 64x48"),
        ({"a.yaml": ROS_YAML.format(64, 48, "rgb_A00", fx=90, cx=32, cy=24)}, "colour camera"),
        ({"K.txt": FILES["K.txt"], "a.json": '{"fx": 90}'}, "disagree"),
    ],
)
def test_unusable_calibration_is_named(files, cause, capture):
    for name, text in files.items():
        (capture / name).write_text(text)
    assert cause in get_read_error(capture)
    assert next(read(capture, focal=80)).centre == (32, 24)


def test_calibration_named_for_depth_is_preferred(capture):
    (capture / "camera.json").write_text('{"fx": 90}')
    (capture / "depth_camera.json").write_text('{"fx": 70}')
    assert next(read(capture)).focal == 70


@pytest.mark.parametrize("depth_scale", [4000, 0.00025])
def test_depth_scale_in_a_calibration_applies_to_images_only(depth_scale, tmp_path):
    save_image(tmp_path / "0.png", CLIP[0].depth * 4)
    np.savez(tmp_path / "clip.npz", depth=CLIP[0].depth, focal=60)
    (tmp_path / "camera.json").write_text(json.dumps({"K": MATRIX, "depth_scale": depth_scale}))
    for name in ("0.png", "clip.npz"):
        assert np.array_equal(next(read(tmp_path / name)).depth, CLIP[0].depth)


@pytest.mark.parametrize(("fx", "fy"), [(40, 80), (90, 60)])
def test_non_square_pixels_keep_their_position_in_metres(fx, fy, tmp_path):
    depth = np.full((48, 64), 3000, np.uint16)
    depth[10:20, 40:50] = 2000
    save_image(tmp_path / "0.png", depth)
    (tmp_path / "K.txt").write_text(f"{fx} 0 31.5\n0 {fy} 23.5\n0 0 1")
    frame = next(read(tmp_path))
    y, x = np.argwhere(frame.depth == 2000).max(0) + 1
    assert frame.position(x, y, 2) == pytest.approx((2 * 18 / fx, 2 * -4 / fy, 2), abs=0.001)


def test_camera_name_scales_with_the_frame_and_never_replaces_intrinsics(tmp_path):
    np.save(tmp_path / "a.npy", CLIP[0].depth)
    assert next(read(tmp_path / "a.npy", camera="Kinect")).focal == pytest.approx(57.58)
    assert "512x424" in get_read_error(tmp_path / "a.npy", camera="kinect2")
    assert next(read(save_mcap(tmp_path / "a.mcap", CLIP), camera="kinect")).focal == 60
    with pytest.raises(InputError, match="one of kinect"):
        read(tmp_path / "a.npy", camera="pinhole")
