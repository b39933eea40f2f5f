"""Checks the connected Kinects, from the USB devices in Linux's sysfs."""

import os
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

MICROSOFT_VENDOR_ID = "045e"
CAMERA_IDS = {"02ae", "02bf"}
AUDIO_IDS = {"02ad", "02be", "02bb", "02c3"}
MOTOR_IDS = {"02b0", "02c2"}
"""These run on USB power alone; the camera does not."""
KINECT_V2_IDS = {"02c4", "02d8", "02d9"}
REVISION_1414 = "010b"
FIRMWARE_DIRECTORIES = ("~/.libfreenect", "/usr/local/share/libfreenect", "/usr/share/libfreenect")
_PERMISSIONS_REMEDY = (
    "run `depthsign doctor --udev-rules | sudo tee /etc/udev/rules.d/60-depthsign.rules`, "
    "join the group video, and plug the Kinect in again"
)


@dataclass(frozen=True)
class Finding:
    """The result of one check of `depthsign doctor`. The field names are its JSON keys."""

    check: str
    status: Literal["ok", "note", "fault"]
    detail: str
    remedy: str = ""


@dataclass(frozen=True)
class _Device:
    product: str
    revision: str
    interface_count: int
    node: Path
    drivers: frozenset[str]


def check_usb_devices(root: Path = Path("/")) -> Iterator[Finding]:
    """Check the model, power, firmware, permissions and availability of each Kinect.

    Args:
        root: The directory that contains `sys` and `dev`.

    Yields:
        One finding per check.
    """
    devices = list(_list_devices(root))
    cameras, audio, motors, v2_devices = (
        [device for device in devices if device.product in products]
        for products in (CAMERA_IDS, AUDIO_IDS, MOTOR_IDS, KINECT_V2_IDS)
    )
    if v2_devices:
        detail = "a Kinect v2 (Xbox One), which is not supported"
        yield Finding("device", "note" if cameras else "fault", detail, "use a v1 or a RealSense")
    if len(motors) > len(cameras):
        detail = "a Kinect is on USB, but its camera has no power"
        yield Finding("power", "fault", detail, "plug in its 12 V power adapter")
    if not cameras:
        if not (motors or v2_devices):
            remedy = "plug it in, directly into the computer, with its 12 V power adapter"
            yield Finding("device", "fault", "no Kinect is on USB", remedy)
        return
    yield Finding("device", "ok", ", ".join(map(_get_model_name, cameras)))
    if any(_get_model_name(camera) != "Kinect 1414" for camera in cameras):
        yield _check_firmware(audio)
    yield _check_permissions(
        [*cameras, *audio, *(motor for motor in motors if motor.product == "02b0")]
    )
    yield _check_availability(cameras)


def _get_model_name(camera: _Device) -> str:
    if camera.product == "02bf":
        return "Kinect for Windows"
    return "Kinect 1414" if camera.revision == REVISION_1414 else "Kinect 1473"


def _check_firmware(audio: list[_Device]) -> Finding:
    # Until it has firmware, the audio device shows only its boot loader's one interface.
    if audio and all(device.interface_count > 1 for device in audio):
        return Finding("firmware", "ok", "loaded")
    for directory in (os.environ.get("LIBFREENECT_FIRMWARE_PATH", "."), *FIRMWARE_DIRECTORIES):
        if (path := Path(directory).expanduser() / "audios.bin").is_file():
            return Finding("firmware", "ok", str(path))
    return Finding(
        "firmware",
        "note",
        "no audio firmware, without which a newer libfreenect may refuse to open this model",
        "if no frame arrives, get audios.bin with libfreenect's fwfetcher.py into ~/.libfreenect",
    )


def _check_permissions(devices: list[_Device]) -> Finding:
    if denied := [str(d.node) for d in devices if not os.access(d.node, os.R_OK | os.W_OK)]:
        return Finding(
            "permissions", "fault", f"cannot open {', '.join(denied)}", _PERMISSIONS_REMEDY
        )
    return Finding("permissions", "ok", "this user may open it")


def _check_availability(cameras: list[_Device]) -> Finding:
    busy = [camera for camera in cameras if "usbfs" in camera.drivers]
    if busy:
        return Finding(
            "busy",
            "fault" if len(busy) == len(cameras) else "note",
            "another program has a camera open",
            f"close it (`sudo fuser -v {busy[0].node}` names it), or plug the Kinect in again",
        )
    if any("kinect" in driver for camera in cameras for driver in camera.drivers):
        detail = "the kernel's webcam driver has claimed it"
        return Finding(
            "busy", "note", detail, "if no frame arrives, `sudo modprobe -r gspca_kinect`"
        )
    return Finding("busy", "ok", "no other program has it open")


def _list_devices(root: Path) -> Iterator[_Device]:
    for vendor in sorted(root.glob("sys/bus/usb/devices/*/idVendor")):
        with suppress(OSError, ValueError):  # The device was unplugged meanwhile.
            if vendor.read_text().strip() != MICROSOFT_VENDOR_ID:
                continue
            names = ("idProduct", "bcdDevice", "bNumInterfaces", "busnum", "devnum")
            product, revision, interfaces, bus, number = (
                vendor.with_name(name).read_text().strip() for name in names
            )
            drivers = frozenset(link.resolve().name for link in vendor.parent.glob("*:*/driver"))
            node = root / f"dev/bus/usb/{int(bus):03}/{int(number):03}"
            yield _Device(product, revision, int(interfaces or 0), node, drivers)
