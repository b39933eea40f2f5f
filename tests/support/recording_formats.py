"""Saves a list of Frames in each supported format, using third-party writers."""

import struct
from compression import zstd

import cv2
import numpy as np
import pytest
from rosbags import rosbag1, rosbag2
from rosbags.typesys import Stores, get_typestore

from depthsign import Frame, InputError, read
from depthsign.stream.mcap_writer import McapWriter

EPOCH_NS = 1_700_000_000 * 10**9
DEPTH_TOPIC, DEPTH_INFO_TOPIC = "/camera/depth/image_raw", "/camera/depth/camera_info"


def make_ramp_frames(count=12, width=64, height=48, seed=0):
    """Small frames that all differ, with holes."""
    rng = np.random.default_rng(seed)
    frames = []
    for number in range(count):
        depth = 1000 + 20 * np.arange(width) + rng.integers(0, 500, (height, width))
        depth[rng.random(depth.shape) < 0.1] = 0
        frames.append(Frame(depth, 60.0, number / 25, number=number))
    return frames


def stack_depth(frames):
    return np.stack([frame.depth for frame in frames])


def list_frame_fields(frames):
    """Return everything but the source, in a form that can be compared."""
    return [vars(frame) | {"depth": frame.depth.tobytes(), "source": ""} for frame in frames]


def get_read_error(path, **options):
    """Return the message with which reading fails; it must be one line that names the path."""
    with pytest.raises(InputError) as error:
        list(read(path, **options))
    assert str(path) in str(error.value) and "\n" not in str(error.value)
    return str(error.value)


def convert_to_metres(depth):
    return np.where(depth > 0, depth / 1000, np.nan).astype(np.float32)


def save_image(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(cv2.imencode(path.suffix.lower(), pixels)[1])


def save_frame_file(path, pixels):
    path.parent.mkdir(parents=True, exist_ok=True)
    match path.suffix:
        case ".npy":
            np.save(path, pixels)
        case ".npz":
            np.savez(path, depth_image=pixels, rgb=np.ones((48, 64, 3), np.uint8), pose=np.eye(4))
        case ".mat":
            from scipy.io import savemat

            savemat(path, {"d": pixels})
        case _:
            save_image(path, pixels)


def save_video(path, frames, titles=("",), attachment=None):
    """Every track holds the depth, plus its index in millimetres."""
    import av

    with av.open(str(path.absolute()), "w") as container:
        tracks = [container.add_stream("ffv1", round(1 / frames[1].time)) for _ in titles]
        for track, title in zip(tracks, titles, strict=True):
            track.cctx.pix_fmt = "gray16le"
            track.cctx.height, track.cctx.width = frames[0].depth.shape
            track.metadata["title"] = title
        if attachment:
            container.add_attachment("calibration.json", "application/octet-stream", attachment)
        for frame in [*frames, None]:
            for index, track in enumerate(tracks):
                image = frame and av.VideoFrame.from_ndarray(frame.depth + index, "gray16le")
                container.mux(track.encode(image))
    return path


def save_mcap(path, frames):
    with McapWriter(path) as writer:
        for frame in frames:
            writer.write(frame)
    return path


def generate_corruptions(data, count):
    """Truncations and single bit flips in turn; half of the flips lie near the file's ends."""
    rng = np.random.default_rng(1)
    for trial in range(count):
        offset = rng.integers(-400, 400) if trial % 4 == 3 else rng.integers(len(data))
        flipped = bytearray(data)
        flipped[offset] ^= 1 << rng.integers(8)
        yield (True, flipped) if trial % 2 else (False, data[:offset])


class BagWriter:
    """A bag written by rosbags. `storage` is ros1, db3 or mcap."""

    def __init__(self, path, storage, compression=None):
        self.ros1 = storage == "ros1"
        self.store = get_typestore(Stores.ROS1_NOETIC if self.ros1 else Stores.ROS2_HUMBLE)
        if self.ros1:
            self.writer = rosbag1.Writer(path)
            if compression:
                self.writer.set_compression(self.writer.CompressionFormat[compression])
        else:
            plugin = rosbag2.StoragePlugin["MCAP" if storage == "mcap" else "SQLITE3"]
            self.writer = rosbag2.Writer(path, version=9, storage_plugin=plugin)
            if compression:
                mode = rosbag2.CompressionMode[compression]
                self.writer.set_compression(mode, rosbag2.CompressionFormat.ZSTD)
        self.connections = {}

    def __enter__(self):
        self.writer.open()
        return self

    def __exit__(self, *_):
        self.writer.close()

    def write_stamped_message(
        self, topic, message_type, time, *fields, frame_id="", stamped=True, trailer=b""
    ):
        types, time_ns = self.store.types, EPOCH_NS + round(time * 1e9)
        stamp = types["builtin_interfaces/msg/Time"](*divmod(time_ns * stamped, 10**9))
        header = types["std_msgs/msg/Header"](*[0] * self.ros1, stamp, frame_id)
        self.write_message(
            topic, f"sensor_msgs/msg/{message_type}", time_ns + 7, header, *fields, trailer=trailer
        )

    def write_message(self, topic, message_type, time_ns, *fields, trailer=b""):
        if topic not in self.connections:
            self.connections[topic] = self.writer.add_connection(
                topic, message_type, typestore=self.store
            )
        serialize = self.store.serialize_ros1 if self.ros1 else self.store.serialize_cdr
        data = bytes(serialize(self.store.types[message_type](*fields), message_type)) + trailer
        self.writer.write(self.connections[topic], time_ns, data)

    def write_image(self, topic, time, pixels, encoding, **header):
        is_big_endian = pixels.dtype.byteorder == ">"
        rows = np.pad(pixels.view(np.uint8).reshape(len(pixels), -1), ((0, 0), (0, 4)))
        fields = *pixels.shape[:2], encoding, is_big_endian, rows.shape[1], rows.ravel()
        self.write_stamped_message(topic, "Image", time, *fields, **header)

    def write_camera_info(
        self, topic, time, shape, focal, fy=None, projection=0, roi=(0, 0, 0, 0), **header
    ):
        x, y = shape[1] / 2 - 0.5, shape[0] / 2 - 0.5
        k = np.array([focal, 0, x, 0, fy or focal, y, 0, 0, 1.0])
        p = np.array([projection, 0, x + 2, 0, 0, projection, y, 0, 0, 0, 1.0, 0])
        roi = self.store.types["sensor_msgs/msg/RegionOfInterest"](*roi, False)
        fields = *shape, "plumb_bob", np.zeros(5), k, np.zeros(9), p, 0, 0, roi
        self.write_stamped_message(topic, "CameraInfo", time, *fields, **header)

    def write_depth(self, frame, encoding):
        if encoding == "compressedDepth":
            data = struct.pack("<i2f", 0, 0, 0) + cv2.imencode(".png", frame.depth)[1].tobytes()
            fields = "16UC1; compressedDepth png", np.frombuffer(data, np.uint8)
            self.write_stamped_message(
                f"{DEPTH_TOPIC}/compressedDepth", "CompressedImage", frame.time, *fields
            )
        else:
            encodings = {
                "32FC1": convert_to_metres(frame.depth),
                "mono16": frame.depth.astype(">u2"),
            }
            self.write_image(
                DEPTH_TOPIC, frame.time, encodings.get(encoding, frame.depth), encoding
            )


def save_bag(path, frames, storage, encoding="16UC1", compression=None):
    """Depth among colour and infrared, whose intrinsics differ and come first."""
    with BagWriter(path, storage, compression) as bag:
        for frame in frames:
            bag.write_camera_info("/camera/color/camera_info", frame.time, (4, 4), 900.0)
            bag.write_image(
                "/camera/color/image_raw", frame.time, np.ones((4, 4, 3), np.uint8), "rgb8"
            )
            bag.write_image(
                "/camera/ir/image_raw", frame.time, np.ones((4, 4), np.uint16), "mono16"
            )
            bag.write_depth(frame, encoding)
            bag.write_camera_info(DEPTH_INFO_TOPIC, frame.time, frame.depth.shape, frame.focal)
    return path


def _save_split_bag(directory, frames):
    parts = np.array_split(np.arange(len(frames)), 11)  # so that _10 must come after _9
    (directory / "bag").mkdir()
    for number, part in enumerate(parts):
        part_path = save_bag(directory / f"part{number}", [frames[i] for i in part], "mcap")
        next(part_path.glob("*.mcap")).rename(directory / "bag" / f"bag_{number}.mcap")
    names = "".join(f"    - bag_{number}.mcap\n" for number in range(len(parts)))
    (directory / "bag/metadata.yaml").write_text(f"  relative_file_paths:\n{names}")
    return directory / "bag"


def _save_tum(directory, frames):
    lines = ["# depth maps"]
    for frame in frames:
        stamp = f"{1305031229 + frame.time:.6f}"
        save_image(directory / f"tum/depth/{stamp}.png", frame.depth * 5)
        save_image(directory / f"tum/rgb/{stamp}.png", np.ones((4, 4, 3), np.uint8))
        lines.append(f"{stamp} depth/{stamp}.png")
    (directory / "tum/depth.txt").write_text("\r\n".join(lines))
    return directory / "tum"


def _make_sequence_writer(name, convert=lambda depth: depth):
    def save(directory, frames):
        directory = directory / "séance 1"
        for frame in frames:
            path = directory / name.format(frame.number)
            save_frame_file(path, convert(frame.depth))
            save_image(directory / f"color{frame.number}.png", np.ones((4, 4, 3), np.uint8))
        for unrelated in ("Thumbs.db", "notes.txt", ".DS_Store", "._" + name.format(0)):
            (directory / unrelated).write_bytes(b"unrelated")
        np.savez(directory / "calibration.npz", k=np.eye(3), d=np.zeros(5))
        return directory

    return save


def _make_npy_writer(convert):
    def save(directory, frames):
        with (directory / "CLIP.NPY").open("wb") as file:
            np.save(file, convert(stack_depth(frames)))
        return directory / "CLIP.NPY"

    return save


def _save_npz(directory, frames):
    fps = 1 / frames[1].time
    np.savez_compressed(
        directory / "clip.npz", depth=stack_depth(frames), fps=fps, focal=frames[0].focal
    )
    return directory / "clip.npz"


def _save_mat(directory, frames):
    from scipy.io import savemat

    depth = stack_depth(frames).transpose(1, 2, 0).astype(float)
    fps = 1 / frames[1].time
    savemat(directory / "clip.mat", {"d_depth": depth, "fps": fps, "focal": frames[0].focal})
    return directory / "clip.mat"


def _save_viewer_export(directory, frames):
    for frame in frames:
        stem, (height, width) = f"snapshots/shot {frame.number}_Depth", frame.depth.shape
        save_image(directory / f"{stem}.png", np.ones((4, 4, 3), np.uint8))
        (directory / f"{stem}.raw").write_bytes(frame.depth.astype("<u2").tobytes())
        (directory / f"{stem}_metadata.csv").write_text(
            f"Frame Info: \nType,Depth\nFormat,Z16\nTimestamp (ms),{5000 + frame.time * 1000:.3f}\n"
            f"Resolution x,{width}\nResolution y,{height}\n\nIntrinsic:,\nFx,{frame.focal}\n"
            f"Fy,{frame.focal}\nPPx,{width / 2 - 0.5}\nPPy,{height / 2 - 0.5}\n"
        )
    return directory / "snapshots"


def _save_lone_zstd(directory, frames):
    plain = next(save_bag(directory / "bag", frames, "mcap").glob("*.mcap"))
    (directory / "a.mcap.zstd").write_bytes(zstd.compress(plain.read_bytes()))
    return directory / "a.mcap.zstd"


def _make_bag_writer(name, *arguments, inner=None):
    def save(directory, frames):
        path = save_bag(directory / name, frames, *arguments)
        return next(path.glob(inner)) if inner else path

    return save


SELF_DESCRIBING_FORMATS = {
    "npz": _save_npz,
    "native mcap": lambda directory, frames: save_mcap(directory / "Prise é.MCAP", frames),
    "ros1 16UC1": _make_bag_writer("a b é.BAG", "ros1"),
    "ros1 32FC1 lz4": _make_bag_writer("a.bag", "ros1", "32FC1", "LZ4"),
    "ros1 compressedDepth": _make_bag_writer("a.bag", "ros1", "compressedDepth"),
    "ros2 db3 mono16": _make_bag_writer("a b é", "db3", "mono16"),
    "ros2 db3 alone": _make_bag_writer("bag", "db3", inner="*.db3"),
    "ros2 db3 zstd files": _make_bag_writer("bag", "db3", "16UC1", "FILE"),
    "ros2 mcap 32FC1": _make_bag_writer("bag", "mcap", "32FC1"),
    "ros2 mcap zstd messages": _make_bag_writer("bag", "mcap", "16UC1", "MESSAGE"),
    "ros2 mcap alone compressedDepth": _make_bag_writer(
        "bag", "mcap", "compressedDepth", inner="*.mcap"
    ),
    "ros2 db3 zstd alone": _make_bag_writer("bag", "db3", "16UC1", "FILE", inner="*.zstd"),
    "ros2 db3 zstd messages alone": _make_bag_writer("b", "db3", "16UC1", "MESSAGE", inner="*.db3"),
    "ros2 mcap zstd alone": _save_lone_zstd,
    "mat": _save_mat,
    "realsense raw": _save_viewer_export,
    "ros2 split": _save_split_bag,
}
UNCALIBRATED_FORMATS = {
    "tum": _save_tum,
    "tum depth directory": lambda directory, frames: _save_tum(directory, frames) / "depth",
    "png unpadded": _make_sequence_writer("{}.PNG"),
    "png 65535": _make_sequence_writer(
        "f_{:04}.png", lambda d: np.where(d, d, 65535).astype(np.uint16)
    ),
    "pgm": _make_sequence_writer("frame{}.pgm"),
    "tiff": _make_sequence_writer("frame {}.tif"),
    "tiff metres": _make_sequence_writer("{}.TIFF", convert_to_metres),
    "tiff doubles": _make_sequence_writer("{}.tiff", lambda depth: depth / 1000),
    "npy per frame": _make_sequence_writer("depth{}.npy"),
    "npy per frame with batch axis": _make_sequence_writer("{}.npy", lambda depth: depth[None]),
    "npz per frame": _make_sequence_writer("{:03}.npz"),
    "mat per frame": _make_sequence_writer("frame{}.mat"),
    "npy frames last": _make_npy_writer(lambda depth: depth.transpose(1, 2, 0).copy()),
    "ffv1": lambda directory, frames: save_video(directory / "a:b.mkv", frames),
    "npy": _make_npy_writer(lambda depth: depth),
    "npy metres": _make_npy_writer(lambda depth: convert_to_metres(depth).astype(float)[..., None]),
    "npy Fortran order": _make_npy_writer(lambda depth: np.asfortranarray(depth.astype(">i4"))),
}
"""These need a focal length, and all but TUM a frame rate."""
FORMATS = SELF_DESCRIBING_FORMATS | UNCALIBRATED_FORMATS


def save_in_format(format_name, directory, frames):
    """The path, and the options needed to read it."""
    options = {"focal": frames[0].focal} if format_name in UNCALIBRATED_FORMATS else {}
    if options and "tum" not in format_name:
        options["fps"] = 1 / frames[1].time
    return FORMATS[format_name](directory, frames), options
