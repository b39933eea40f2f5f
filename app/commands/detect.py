"""`depthsign detect`: the boxes in each frame or photo."""

from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from depthsign import options
from depthsign.terminal.formatting import print_line


@click.command()
@click.argument("paths", metavar="PATH...", nargs=-1, required=True)
@click.option(
    "--draw",
    type=click.Path(path_type=Path),
    metavar="DIR",
    help="Save each image with its boxes in this directory.",
)
@click.option(
    "--draw-checks",
    is_flag=True,
    help="With --draw: also the edges, Hough spaces, lines and circles of a cascade's checks.",
)
@options.detector
@options.photo
@options.reading
@options.config
def detect(paths: tuple[str, ...], draw: Path | None, draw_checks: bool, **values: Any) -> None:
    """Print the boxes in recordings, photos or videos.

    PATH is a file or a directory. There is a line for each box in each image; `replay` gives
    events.
    """
    if draw_checks and not draw:
        raise click.UsageError("--draw-checks needs --draw DIR.")

    from depthsign.detect.batch import BatchRunner
    from depthsign.workflows.offline import RecordingSet, create_detector, run_batch

    detector = create_detector(values)
    if detector.reads_depth:
        recordings = RecordingSet(paths, values, detector.threads)
        sources = recordings.sources
    else:
        from depthsign.stream.readers import photos

        sources = photos.find_photos_and_videos(paths, excluded_directory=draw)
    batch = BatchRunner(detector.threads)
    writer = None
    if draw:
        from depthsign.workflows.image_writer import ImageWriter

        writer = ImageWriter(draw, sources, detector if draw_checks else None)

    def read_images(source: str) -> Iterator[tuple[int | None, Any]]:
        if detector.reads_depth:
            return enumerate(recordings.read_frames(source))
        return photos.read_images(source, values["rotate"] or 0, bool(values["mirror"]))

    def generate_lines(source: str) -> Iterator[dict[str, Any]]:
        indices: deque[int | None] = deque()  # of the images that the scan has read ahead

        def queue_indices() -> Iterator[Any]:
            for index, image in read_images(source):
                indices.append(index)
                yield image

        for image, detections in detector.copy().detect_all(queue_indices(), batch.map_frames):
            index = indices.popleft()
            if writer:
                writer.write_image(source, index, image, detections)
            yield from (detection.to_dict(source, index or 0) for detection in detections)

    run_batch(batch, generate_lines, sources, print_line, "Nothing found.")
