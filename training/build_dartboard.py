"""Rebuild the built-in `dartboard`: `python -m depthsign.training.build_dartboard --data DIR`."""

from dataclasses import asdict
from pathlib import Path

import click
import numpy as np

from depthsign.detect.model import BUILT_IN_DIRECTORY, Model
from depthsign.detect.photo import convert_to_grayscale
from depthsign.stream.readers.photos import find_photos, read_photo
from depthsign.training.cascade.pipeline import boost_cascade
from depthsign.training.cascade.stage import StageGoals
from depthsign.training.photos.examples import Scene
from depthsign.training.recipes.board_scenes import DrawingPyramid, render_board_window
from depthsign.training.recipes.drawn_boards import draw_board
from depthsign.training.settings import ProgressCallback

WINDOW_PX = 20
STAGES = 8
DESIGN_COUNT = 300
VIEW_COUNT = 24_000
GOALS = StageGoals(0.987, 0.33, samples=6000, tree_depth=2, features=20_000, tilted=True)
SEARCH = {"scale_factor": 1.1, "min_neighbors": 1, "checks": "all"}
TRAINING_TERMS = "the real images are published for research and teaching, with no stated licence"
HELD_OUT_STRIDE = 5
"""Every fifth negative is held out from training, as development data."""


def split_negatives(data: Path) -> tuple[list[Scene], list[Scene]]:
    """Return the training and the held-out scenes of `data`/darts/negatives."""
    scenes = [Scene(path) for path in find_photos([data / "darts" / "negatives"])]
    return [scene for index, scene in enumerate(scenes) if index % HELD_OUT_STRIDE], scenes[
        ::HELD_OUT_STRIDE
    ]


def build_dartboard(data: Path, seed: int, threads: int, progress: ProgressCallback) -> Model:
    """Train on drawn boards, a third of which show the course's image.

    Args:
        data: The directory that contains darts/dart.bmp and darts/negatives.
        seed: The random seed.
        threads: The number of threads.
        progress: Receives a description and the fraction done.

    Returns:
        The model.
    """
    rng, template = (
        np.random.default_rng(seed),
        convert_to_grayscale(read_photo(data / "darts" / "dart.bmp")),
    )
    scenes, views = split_negatives(data)[0], []
    for design in range(DESIGN_COUNT):
        if design % 100 == 0:
            progress("drawing boards", 0.0)
        drawing = DrawingPyramid.from_image(draw_board(rng, None if design % 3 else template))
        background = scenes[rng.integers(len(scenes))].read_background()
        views += [
            render_board_window(drawing, background, WINDOW_PX, rng)
            for _ in range(VIEW_COUNT // DESIGN_COUNT)
        ]
    cascade, figures = boost_cascade(np.array(views), scenes, STAGES, GOALS, rng, threads, progress)
    training = {
        "method": "cascade",
        "seed": seed,
        "window": f"{WINDOW_PX}x{WINDOW_PX}",
        "data": "drawn boards; dart.bmp and negatives of the University of Bristol's COMS30121",
        "terms": TRAINING_TERMS,
    }
    return cascade.pack_model(
        "dartboard", search=SEARCH, training=training | asdict(GOALS), figures=figures
    )


@click.command()
@click.option("--data", required=True, type=click.Path(exists=True, path_type=Path))
@click.option("--output", "-o", default=BUILT_IN_DIRECTORY / "dartboard.npz", type=Path)
@click.option("--seed", default=0)
@click.option("--threads", default=2)
def main(data: Path, output: Path, seed: int, threads: int) -> None:
    """Train the built-in dartboard model from DATA/darts/dart.bmp and DATA/darts/negatives."""
    model = build_dartboard(
        data, seed, threads, lambda description, _: click.echo(description, err=True)
    )
    model.save(output)
    click.echo(f"{output}: {model.meta['figures']}")


if __name__ == "__main__":
    main()
