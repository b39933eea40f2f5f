import errno
import os
import stat

import cv2
import numpy as np
import pytest
from PIL import Image

from depthsign import InputError
from depthsign.detect import files


@pytest.fixture
def path(tmp_path):
    (tmp_path / "a.txt").write_text("old")
    return tmp_path / "a.txt"


def test_replacing_keeps_the_mode_and_the_symlink(path):
    path.chmod(0o600)
    (link := path.with_name("link")).symlink_to(path.name)
    with files.write_atomically(link) as file:
        assert stat.S_IMODE(os.fstat(file.fileno()).st_mode) == 0o600
        file.write(b"new")
    assert link.is_symlink() and path.read_text() == "new"
    assert stat.S_IMODE(path.stat().st_mode) == 0o600


def test_failed_write_leaves_only_the_old_file(path):
    with (
        pytest.raises(InputError, match=r"a\.txt.*free some"),
        files.write_atomically(path) as file,
    ):
        file.write(b"partial")
        raise OSError(errno.ENOSPC, "No space left on device")
    assert list(path.parent.iterdir()) == [path] and path.read_text() == "old"


def test_read_only_file_is_not_replaced(path, monkeypatch):
    monkeypatch.setattr(os, "access", lambda *_: False)  # Root may write to any file.
    with pytest.raises(InputError, match="Permission denied"), files.write_atomically(path):
        pass
    assert list(path.parent.iterdir()) == [path] and path.read_text() == "old"


def test_pipe_is_written_in_place(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    with open(os.open(pipe, os.O_RDONLY | os.O_NONBLOCK), "rb") as reader:  # noqa: PTH123
        with files.write_atomically(pipe) as file:
            file.write(b"data")
        assert reader.read() == b"data" and pipe.is_fifo()


def test_longest_file_name_can_be_written(tmp_path):
    with files.write_atomically(tmp_path / ("a" * 255)) as file:
        file.write(b"data")
    assert (tmp_path / ("a" * 255)).read_text() == "data"


def test_output_check_rejects_inputs_and_foreign_files(path):
    (link := path.with_name("link")).hardlink_to(path)
    files.check_output_path(path, ["kinect", path.with_name("absent")], lambda _: True)
    for arguments, cause in (
        ((link, [path]), "also an input"),
        ((path, [], lambda _: False), "not created by"),
        ((path.parent,), "directory"),
        ((path.parent / "absent/a",), "No such file"),
    ):
        with pytest.raises(InputError, match=cause):
            files.check_output_path(*arguments)
    with pytest.raises(InputError, match="cannot write to the directory"):
        files.make_directory(path / "below")


@pytest.mark.parametrize("suffix", [".png", ".jpg"])
def test_only_own_images_are_replaced_or_deleted(suffix, tmp_path):
    encoded = cv2.imencode(suffix, np.full((8, 8), 128, np.uint8))[1].tobytes()
    (foreign := tmp_path / f"a{suffix}").write_bytes(encoded)
    own = files.write_image(foreign, encoded)
    assert own.name == f"a-2{suffix}" and files.write_image(foreign, encoded) == own
    with Image.open(own) as image:
        assert (np.asarray(image) == 128).all()
    for image_path in (foreign, own, own):
        files.delete_file(image_path, files.is_own_image)
    assert list(tmp_path.iterdir()) == [foreign] and foreign.read_bytes() == encoded
