import json
import os
import re
import sys

import pytest

from depthsign.stream.cameras import kinect_usb
from depthsign.stream.diagnosis import diagnose_camera
from support.live_runs import run_command

pytestmark = pytest.mark.skipif(sys.platform != "linux", reason="reads Linux's device table")


@pytest.fixture
def check_devices(tmp_path, monkeypatch):
    """Create a sysfs tree for devices given as product[:revision], and check it."""
    monkeypatch.setattr(kinect_usb, "FIRMWARE_DIRECTORIES", ())
    monkeypatch.setenv("LIBFREENECT_FIRMWARE_PATH", str(tmp_path))

    def check_devices(devices, driver=None, nodes=True):
        for number, device in enumerate(devices.split(), 1):
            product, _, revision = device.partition(":")
            directory = tmp_path / f"sys/bus/usb/devices/1-{number}"
            (directory / f"1-{number}:1.0").mkdir(parents=True)
            values = {"idVendor": "045e", "idProduct": product, "bcdDevice": revision or "0100"}
            for name, value in (values | {"bNumInterfaces": 1, "busnum": 1}).items():
                (directory / name).write_text(f" {value}\n")
            (directory / "devnum").write_text(str(number))
            if driver:
                (tmp_path / driver).mkdir(exist_ok=True)
                (directory / f"1-{number}:1.0/driver").symlink_to(tmp_path / driver)
            if nodes:
                (tmp_path / "dev/bus/usb/001").mkdir(parents=True, exist_ok=True)
                (tmp_path / f"dev/bus/usb/001/{number:03}").touch()
        return list(kinect_usb.check_usb_devices(tmp_path))

    return check_devices


@pytest.mark.parametrize(
    "devices, setup, model, failed_check, remedy",
    [
        ("02b0 02ad 02ae:010b", {}, "1414", None, None),
        ("02c2 02ad 02ae:0205", {}, "1473", "firmware", "audios.bin"),
        ("02c2 02be 02bf", {}, "for Windows", "firmware", "audios.bin"),
        ("02d9 02c4", {}, "v2", "device", "v1"),
        ("02b0", {}, "no power", "power", "adapter"),
        ("", {}, "no Kinect", "device", "plug it in"),
        ("02b0 02ad 02ae:010b", {"nodes": False}, "1414", "permissions", "--udev-rules"),
        ("02b0 02ad 02ae:010b", {"driver": "usbfs"}, "1414", "busy", "fuser"),
        ("02b0 02ad 02ae:010b", {"driver": "kinect"}, "1414", "busy", "gspca_kinect"),
    ],
)
def test_each_fault_is_named_with_its_remedy(
    check_devices, devices, setup, model, failed_check, remedy
):
    findings = check_devices(devices, **setup)
    assert model in findings[0].detail
    problems = [finding for finding in findings if finding.status != "ok"]
    assert [finding.check for finding in problems] == [failed_check] * bool(failed_check)
    assert all(remedy in finding.remedy for finding in problems)


def test_firmware_on_disk_is_enough(check_devices, tmp_path):
    (tmp_path / "audios.bin").touch()
    assert {finding.status for finding in check_devices("02c2 02ad 02ae:0205")} == {"ok"}


def test_a_missing_binding_is_a_fault_and_no_frame_is_tried(monkeypatch):
    monkeypatch.setitem(sys.modules, "freenect", None)
    findings = {finding.check: finding for finding in diagnose_camera("kinect")}
    assert findings["binding"].status == "fault"
    assert "pip install freenect" in findings["binding"].remedy
    assert "frame" not in findings


def test_unwritable_temporary_directory_is_a_fault(monkeypatch, tmp_path):
    monkeypatch.setitem(sys.modules, "pyrealsense2", sys)  # Any module passes the binding check.
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "absent"))
    *_, finding = diagnose_camera("realsense")
    assert (finding.check, finding.status) == ("frame", "fault") and "TMPDIR" in finding.remedy


def test_absent_camera_fails():
    result = run_command("doctor", "kinect:99")
    assert result.returncode == 1
    assert "fault" in {json.loads(line)["status"] for line in result.stdout.splitlines()}


def test_the_rules_cover_every_device_and_the_unit_runs_this_installation():
    products = re.search(r'idProduct}=="(.*?)"', run_command("doctor", "--udev-rules").stdout)[1]
    assert (
        set(products.split("|"))
        == kinect_usb.CAMERA_IDS | kinect_usb.AUDIO_IDS | kinect_usb.MOTOR_IDS
    )
    unit = run_command("doctor", "--systemd-unit").stdout
    assert os.access(re.search(r'ExecStart="(.*?)" .* run .*--config /', unit)[1], os.X_OK)
    assert "@" not in unit.replace(sys.executable, "")
