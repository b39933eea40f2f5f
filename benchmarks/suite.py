"""A model on rendered sequences: held gestures by slice, and hours without a gesture.

    python benchmarks/suite.py --seed 1 [--gestures 1500] [--hours 3] [--mocap-hours 7]

Seeds below 100 are for development; report on an unused one. It needs the body mesh, and
--mocap-hours needs mocap/cmu.npz under --data. Each million frames take about four CPU hours.
"""

import argparse
import math
from collections import defaultdict
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from pathlib import Path
from statistics import median

import cv2
import numpy as np

from depthsign import Aggregator, Detector, draw
from depthsign.detect import files
from depthsign.detect.aggregation.grid import FULL_IMAGE_AREA, find_grid_cell
from depthsign.detect.boxes import compute_box_centre
from depthsign.detect.drawing import build_contact_sheet, crop_tile, encode_image
from depthsign.training.figures import compute_poisson_upper_bound
from depthsign.training.labels import NEGATIVE_LABEL, Label
from depthsign.training.matching import EventMatches, match_events
from depthsign.training.synthetic import trials
from depthsign.training.synthetic.ground_truth import classify_pose
from depthsign.training.synthetic.mocap import load_mocap_clips
from depthsign.training.synthetic.sensor import SENSOR_KINDS

SOURCE = Path("rendered")
SHAPES = ("cross", "hands", "cross", "arms", "hands")
CELL_MARGIN_M = 0.03
PROBE_STRIDE, PROBE_SCORE, PROBE_RADIUS = 4, 0.35, 5
"""An event needs four detections. So only every fourth frame of a negative clip is rendered, and
then all frames within the radius of one that has a detection with this score."""

get_detector, get_mocap_clips = cache(Detector), cache(load_mocap_clips)


def sample_setup(rng):
    kind = str(rng.choice(SENSOR_KINDS, p=(0.5, 0.25, 0.25)))
    return trials.CameraSetup(kind, is_steep=rng.random() < 0.25)


def format_band(value, edges, unit):
    upper = min(max(int(np.searchsorted(edges, value)), 1), len(edges) - 1)
    return f"{edges[upper - 1]} to {edges[upper]}{unit}"


def list_slices(clip, attributes, setup, cell):
    sensor, shape = clip.scene.sensor, attributes["shape"]
    yield "shape", shape
    for style in attributes["style"].split(", "):
        yield f"{shape} style", style
    yield "distance", format_band(attributes["distance_m"], (0.8, 1.2, 1.8, 2.4, 3.0, 3.5), " m")
    yield "body", attributes["build"]
    yield "clothes", attributes["clothes"]
    yield "posture", "seated" if attributes["seated"] else "standing"
    yield "roll", format_band(abs(attributes["roll"]), (0, 7, 14, 20), "°")
    yield "downward pitch", format_band(-attributes["pitch"], (-20, 0, 20, 32, 45), "°")
    yield "body yaw", format_band(abs(attributes["yaw"]), (0, 10, 20, 30), "°")
    yield "cell", f"{cell[0]}, {cell[1]}"
    if shape != "arms":
        yield "held at", attributes["location"]
    yield "wall", "within 0.2 m" if attributes["wall close"] else "further"
    yield "people", str(len(clip.actors))
    yield "sensor", setup.sensor_kind
    yield "readings lost in patches", format_band(100 * sensor.patch_fraction, (0, 5, 25), "%")
    yield "image height", str(sensor.height)


def run_trial(model, seed, index):
    """Return the matches, the slices, whether the gesture was found, and if in the right cell."""
    rng = np.random.default_rng([0x5017E, seed, index])
    setup = sample_setup(rng)
    clip, attributes = trials.sample_gesture_trial(rng, SHAPES[index % len(SHAPES)], setup)
    aggregator = Aggregator()
    results = get_detector(model).copy().detect_all(clip.render_frames())
    events = [e for frame, detections in results for e in aggregator.update(detections, frame)]
    labels = [*clip.build_labels(SOURCE), Label(SOURCE, NEGATIVE_LABEL)]
    matches = match_events(labels, events, lambda number: number / clip.fps, 4)
    sensor = clip.scene.sensor
    size, centre = np.array([sensor.width, sensor.height]), compute_box_centre(labels[0].box)
    cell = find_grid_cell(tuple(centre / size), FULL_IMAGE_AREA)
    margin_px = abs(centre - size * [[1 / 3], [2 / 3]]).min()
    is_cell_clear = margin_px * attributes["distance_m"] / sensor.focal > CELL_MARGIN_M
    match = next((item for item in matches.found if item.target.rows[0] is labels[0]), None)
    is_cell_right = match.event.cell == cell if match and is_cell_clear else None
    return matches, list(list_slices(clip, attributes, setup, cell)), bool(match), is_cell_right


def run_negative_clip(model, seed, mocap_path, index):
    """Return a description and an image of each start event."""
    rng = np.random.default_rng([0xDA11, seed, index])
    if mocap_path:
        clip = trials.sample_mocap_clip(rng, get_mocap_clips(mocap_path)[index], sample_setup(rng))
    else:
        clip = trials.sample_negative_clip(rng, sample_setup(rng))

    @cache
    def render_frame(number):
        people = [actor.compute_posed_body(number / clip.fps) for actor in clip.actors]
        return clip.scene.render(rng, people, number / clip.fps, number)

    numbers = range(round(clip.duration_s * clip.fps))
    probe = get_detector(model, min_score=PROBE_SCORE).copy()
    hits = [number for number in numbers[::PROBE_STRIDE] if probe.detect(render_frame(number))]
    detector, aggregator, starts = get_detector(model).copy(), Aggregator(), []
    for number in numbers:
        if not any(abs(number - hit) <= PROBE_RADIUS for hit in hits):
            aggregator.update([], render_frame(0).replace(time=number / clip.fps, number=number))
            continue
        frame = render_frame(number)
        for event in aggregator.update(detector.detect(frame), frame):
            if event.event == "start":
                people = (actor.compute_posed_body(frame.time) for actor in clip.actors)
                shapes = [c.shape for p in people if (c := classify_pose(p.body, p.pose))]
                truth = "is or nears one" if event.shape in shapes else "is none"
                caption = f"clip {index}, frame {number}\n{event.shape} {event.score:.2f}: {truth}"
                starts.append((crop_tile(draw(frame, [event]), event.box), caption))
    return starts


def report_gestures(results):
    total, found_by_slice, cell_results = EventMatches(), defaultdict(list), []
    for matches, slices, is_found, is_cell_right in results:
        total += matches
        cell_results += [] if is_cell_right is None else [is_cell_right]
        for key in slices:
            found_by_slice[key].append(is_found)
    print("| slice | | gestures | found |\n|---|---|---|---|")
    for (name, value), found in sorted(found_by_slice.items()):
        print(f"| {name} | {value} | {len(found)} | {np.mean(found):.1%} |")
    count = len(total.found) + len(total.missed)
    print(f"\nFound {len(total.found) / count:.1%} of {count}, neighbours' gestures included.")
    print(f"With a person {np.mean([m.event.person is not None for m in total.found]):.1%}.")
    print(f"Worst slice {min(map(np.mean, found_by_slice.values())):.1%}.")
    print(f"Right cell {np.mean(cell_results):.1%} of {len(cell_results)}.")
    print(f"X and O confused {len(total.confused) / count:.2%}.")
    print(f"Repeated {len(total.repeated)}; other false {len(total.false) - len(total.confused)}.")
    print(f"Median delay {1000 * median(match.delay_s for match in total.found):.0f} ms.")
    print(f"Median IoU {median(match.iou for match in total.found):.2f}.", flush=True)


def report_negatives(name, results, hours, output_directory):
    starts = [start for clip_starts in results for start in clip_starts]
    for _, caption in starts:
        print(f"{name}:", ", ".join(caption.splitlines()))
    bound = compute_poisson_upper_bound(len(starts)) / hours
    print(f"{name}: {len(starts)} events in {hours:.2f} h (under {bound:.1f} an hour, at 95%).")
    if starts and output_directory:
        files.make_directory(output_directory)
        files.write_image(
            output_directory / f"{name}.png", encode_image(build_contact_sheet(starts))
        )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--gestures", type=int, default=1500)
    parser.add_argument("--hours", type=float, default=3, help="of activities and near misses")
    parser.add_argument("--mocap-hours", type=float, default=7)
    parser.add_argument("--model", default="xo")
    parser.add_argument("--data", type=Path, default=Path(__file__).resolve().parents[2] / "shared")
    parser.add_argument("--draw", type=Path, metavar="DIR", help="save images of the false events")
    arguments = parser.parse_args()
    model, seed = arguments.model, arguments.seed
    with ProcessPoolExecutor(initializer=cv2.setNumThreads, initargs=(1,)) as pool:
        if count := arguments.gestures:
            report_gestures(pool.map(partial(run_trial, model, seed), range(count), chunksize=4))
        if hours := arguments.hours:
            indices = range(math.ceil(hours * 3600 / trials.NEGATIVE_CLIP_S))
            results = pool.map(partial(run_negative_clip, model, seed, None), indices)
            report_negatives("activities", results, hours, arguments.draw)
        if hours := arguments.mocap_hours:
            path = arguments.data / "mocap/cmu.npz"
            durations_h = np.array([clip.duration_s / 3600 for clip in get_mocap_clips(path)])
            indices = np.random.default_rng(seed).permutation(len(durations_h))
            indices = indices[: np.searchsorted(durations_h[indices].cumsum(), hours) + 1].tolist()
            results = pool.map(partial(run_negative_clip, model, seed, path), indices)
            report_negatives("mocap", results, durations_h[indices].sum(), arguments.draw)


if __name__ == "__main__":
    main()
