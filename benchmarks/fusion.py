"""Three ways to fuse a gesture's detections, and the aspect ratios of the rendered labels.

    python benchmarks/fusion.py [--seed 1] [--gestures 60]

All data is rendered, which needs the body mesh.
"""

import argparse

import numpy as np
from scipy.stats import trim_mean

from depthsign import Detector
from depthsign.detect.aggregation.fusion import compute_fusion_weights
from depthsign.detect.boxes import compute_box_centre, compute_iou
from depthsign.training.synthetic.trials import sample_gesture_trial

SHAPES = ("cross", "hands", "arms")
FRAME_COUNT, FPS, DRAW_COUNT = 10, 30, 20
MAX_LEVEL_ROLL_DEG = 7
METHODS = {
    "plain mean": lambda centres: centres.mean(axis=0),
    "10% trimmed mean": lambda centres: trim_mean(centres, 0.1),
    "weighted by distance": lambda centres: (
        compute_fusion_weights(centres, np.ones(len(centres)), 1.0) @ centres
    ),
}


def measure_trial(rng, detector, shape):
    """Return a held gesture's true box, the camera's roll, and each frame's best box on it."""
    clip, attributes = sample_gesture_trial(rng, shape)
    signer = clip.actors[0]
    times_s = signer.holds[0].start_s + 0.3 + np.arange(FRAME_COUNT) / FPS
    true_box = clip.scene.compute_gesture_box(signer.compute_posed_body(times_s.mean()), shape)
    boxes = []
    for time_s in times_s:
        people = [actor.compute_posed_body(time_s) for actor in clip.actors]
        detections = detector.detect(clip.scene.render(rng, people, time_s))
        boxes += [
            detection.box
            for detection in detections
            if detection.shape == shape and compute_iou(detection.box, true_box) > 0.2
        ][:1]
    return true_box, attributes["roll"], np.reshape(boxes, (-1, 4))


def add_outliers(rng, errors, fraction):
    """Move that fraction of the centres, on average, by 0.5 to 1 box width to one side."""
    count = int(fraction * len(errors) + rng.random())
    shifts = rng.choice([-1, 1]) * rng.uniform(0.5, 1, count)
    errors = errors.copy()
    errors[rng.permutation(len(errors))[:count], 0] += shifts
    return errors


def report_fusion(rng, results):
    sequences = [
        (compute_box_centre(boxes) - compute_box_centre(true_box)) / boxes[:, 2].mean()
        for true_box, _, boxes in results
        if len(boxes) == FRAME_COUNT
    ]
    print(f"Mean centre error, in % of the box's width, over {len(sequences)} gestures.\n")
    print("| frames | outliers |", " | ".join(METHODS), "|\n" + "|---" * 5 + "|")
    for frame_count in (4, FRAME_COUNT):
        for fraction in (0, 0.1, 0.2, 0.3):
            draws = [
                add_outliers(rng, errors[-frame_count:], fraction)
                for errors in sequences * DRAW_COUNT
            ]
            means = (np.mean([np.hypot(*fuse(d)) for d in draws]) for fuse in METHODS.values())
            cells = " | ".join(f"{100 * mean:.1f}" for mean in means)
            print(f"| {frame_count} | {fraction:.0%} | {cells} |")


def report_aspects(results_by_shape):
    print(f"\n| labels | roll under {MAX_LEVEL_ROLL_DEG}° | roll up to 20° | median IoU |")
    print("|---" * 4 + "|")
    for shape, results in results_by_shape.items():
        aspects, rolls = np.array([(box[2] / box[3], roll) for box, roll, _ in results]).T
        cells = (
            f"{np.median(values):.2f} ± {values.std():.2f}"
            for values in (aspects[abs(rolls) < MAX_LEVEL_ROLL_DEG], aspects)
        )
        overlaps = np.concatenate([compute_iou(boxes, box) for box, _, boxes in results])
        print(f"| {shape} | {' | '.join(cells)} | {np.median(overlaps):.2f} |")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--gestures", type=int, default=60, help="of each shape")
    arguments = parser.parse_args()
    rng, detector = np.random.default_rng([0xF05E, arguments.seed]), Detector()
    results_by_shape = {
        shape: [measure_trial(rng, detector.copy(), shape) for _ in range(arguments.gestures)]
        for shape in SHAPES
    }
    report_fusion(rng, [result for results in results_by_shape.values() for result in results])
    report_aspects(results_by_shape)


if __name__ == "__main__":
    main()
