import subprocess
import sys

import cv2
import numpy as np
import pillow_heif
import pytest
from PIL import Image

from depthsign import Detection, InputError
from depthsign.detect import drawing
from depthsign.stream.readers import photos
from support.recording_formats import make_ramp_frames

RGB = np.random.default_rng(0).integers(0, 256, (3, 5, 3), np.uint8).repeat(16, 0).repeat(16, 1)
BGR, GREY = RGB[..., ::-1], RGB[..., 0]
READ_INVALID_PHOTOS = """
import contextlib, sys
from depthsign import InputError
from depthsign.stream.readers import photos
for name in sys.argv[1:]:
    with contextlib.suppress(InputError):
        list(photos.read_images(name))
"""


@pytest.mark.parametrize("orientation", range(1, 9))
def test_jpeg_orientation_matches_opencv(orientation, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(RGB).save(tmp_path / "a.JPG", exif=exif, subsampling=0)
    expected = cv2.imread(str(tmp_path / "a.JPG")).astype(int)
    assert expected.shape == ((48, 80, 3) if orientation < 5 else (80, 48, 3))
    assert abs(photos.read_photo(tmp_path / "a.JPG") - expected).max() <= 2


@pytest.mark.parametrize("orientation", [1, 3, 6])
@pytest.mark.parametrize("format_name", ["JPEG", "PNG", "TIFF", "WEBP"])
def test_header_size_matches_the_oriented_pixels(orientation, format_name, tmp_path):
    exif = Image.Exif()
    exif[0x0112] = orientation
    Image.fromarray(RGB).save(tmp_path / "a", format_name, exif=exif)
    size = (48, 80) if orientation == 6 else (80, 48)
    assert photos.read_photo_size(tmp_path / "a") == size
    assert photos.read_photo(tmp_path / "a").shape[1::-1] == size


@pytest.mark.parametrize("name", ["IMG.HEIC", "IMG.jpg"])
def test_heic_is_read_upright_under_any_suffix(name, tmp_path, monkeypatch):
    exif = Image.Exif()
    exif[0x0112] = 6
    heif = pillow_heif.from_bytes("RGB", (80, 48), RGB.tobytes())
    heif.save(tmp_path / name, quality=-1, chroma=444, exif=exif.tobytes())
    assert abs(photos.read_photo(tmp_path / name) - np.rot90(BGR, -1).astype(int)).max() <= 3
    assert photos.read_photo_size(tmp_path / name) == (48, 80)
    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(InputError, match=f"{name}: .*HEIC.*pip install pillow-heif"):
        photos.read_photo(tmp_path / name)


@pytest.mark.parametrize(
    ("name", "image", "expected"),
    [
        ("grey.png", Image.fromarray(GREY), GREY),
        ("grey16.png", Image.fromarray(GREY.astype(np.uint16) * 257), GREY),
        ("opaque.png", Image.fromarray(RGB).convert("RGBA"), BGR),
        ("clear.png", Image.fromarray(np.dstack([RGB, GREY * 0])), BGR * 0 + 255),
        ("palette.gif", Image.fromarray(RGB).quantize(), BGR),
        ("print.tif", Image.fromarray(RGB).convert("CMYK"), BGR),
        ("é b.bmp", Image.fromarray(RGB), BGR),
    ],
)
def test_every_pixel_format_is_converted(name, image, expected, tmp_path):
    image.save(tmp_path / name)
    pixels = photos.read_photo(tmp_path / name)
    assert pixels.dtype == np.uint8 and np.array_equal(pixels, expected)


def test_invalid_photos_are_rejected_with_their_cause(tmp_path):
    Image.fromarray(RGB).save(tmp_path / "a.jpg")
    (tmp_path / "half.jpg").write_bytes((tmp_path / "a.jpg").read_bytes()[:-200])
    (tmp_path / "huge.pgm").write_bytes(b"P5 20000 20000 255\n")
    for name in ("text.heic", "text.mp4"):
        (tmp_path / name).write_text("no image")
    causes = {
        "half.jpg": "truncated",
        "huge.pgm": "limit of 128",
        "text.heic": "save it as JPEG",
        "text.mp4": "not a video",
        "absent.jpg": "cannot open",
    }
    for name, cause in causes.items():
        with pytest.raises(InputError, match=f"{name}: .*{cause}"):
            list(photos.read_images(str(tmp_path / name)))
    # FFmpeg's log level is fixed by a process's first video, which another test may have written.
    command = [sys.executable, "-c", READ_INVALID_PHOTOS, *causes]
    assert subprocess.run(command, cwd=tmp_path, capture_output=True, check=True).stderr == b""


def test_directories_are_listed_in_order_without_other_files(tmp_path):
    names = ["2.JPG", "10.png", "inner/1.jpeg"]
    (tmp_path / "inner").mkdir()
    for name in (*names, "._2.JPG", "notes.txt"):
        (tmp_path / name).touch()
    assert photos.find_photos([tmp_path]) == [tmp_path / name for name in names]
    assert (
        len(photos.find_photos_and_videos([str(tmp_path)], excluded_directory=tmp_path / "inner"))
        == 2
    )


def test_video_gives_its_frames_in_order(tmp_path):
    path = str(tmp_path / "a.mp4")
    video = cv2.VideoWriter(path, cv2.VideoWriter.fourcc(*"mp4v"), 10, (80, 48))
    for level in range(0, 250, 50):
        video.write(np.full((48, 80, 3), level, np.uint8))
    video.release()
    actual = [(n, round(p.mean() / 50), p.shape) for n, p in photos.read_images(path, rotate=90)]
    assert actual == [(n, n, (80, 48, 3)) for n in range(5)]


@pytest.mark.parametrize("image", [make_ramp_frames(1)[0], GREY.copy(), BGR.copy()])
def test_drawing_paints_the_box_on_a_copy(image):
    before = drawing.create_canvas(image)
    annotated = drawing.draw(image, [Detection("X", "cross", (10, 20, 30, 20), 0.9)])
    assert np.array_equal(drawing.create_canvas(image), before)
    assert (annotated[39, 10:40] == annotated[39, 10]).all() and (annotated[39] != before[39]).any()
    assert np.array_equal(annotated[40:], before[40:])


def test_near_is_bright_and_no_reading_is_black():
    depth = np.array([[700, 9000, 0]], np.uint16).repeat(9, 0).repeat(9, 1)
    near, far, none = drawing.colourize_depth(depth)[4, 4::9].sum(1)
    assert near > far > none == 0
