"""The accuracy of body tracking: rendered slices, ids and the floor, and a real held-out person.

python benchmarks/bodies/accuracy.py --data DIR --seed 201
"""

import argparse
from collections import defaultdict
from dataclasses import replace
from pathlib import Path

import numpy as np

from depthsign import Frame, Tracker
from depthsign.detect.person import KEYPOINT_NAMES
from depthsign.training.body import sequences
from depthsign.training.body.real_frames import load_annotated_frames
from depthsign.training.synthetic.crowds import (
    classify_posture,
    find_visible_keypoints,
    sample_crowd,
)
from depthsign.training.synthetic.mocap import load_mocap_clips
from depthsign.training.synthetic.room import Room


def get_keypoint_array(person):
    return np.array([person.keypoints[name] for name in KEYPOINT_NAMES])


def describe_person(crowd, person, points, is_visible):
    """Return the slices that one rendered person belongs to."""
    yaw_deg = abs((np.degrees(person.yaw - np.arctan2(*person.origin[::2])) + 180) % 360 - 180)
    size = (crowd.scene.sensor.width, crowd.scene.sensor.height)
    pixels = crowd.scene.project_points(points)
    is_inside = ((pixels >= 0) & (pixels < size)).all(axis=1)
    alone = replace(crowd.scene, room=Room([], []))
    is_unhidden = find_visible_keypoints(alone, alone.render_inverse_depth([person]), points)
    return {
        "all": "all",
        "build": person.body.build,
        "clothes": "with accessories" if person.body.accessories else person.body.clothes,
        "posture": classify_posture(person),
        "facing": ("front", "side", "back")[np.searchsorted((50, 130), yaw_deg)],
        "view": "partly hidden"
        if (is_unhidden & ~is_visible).sum() >= 3
        else "whole"
        if is_inside.all()
        else "cut by the edge",
        "distance": ("0.6 to 1.5 m", "1.5 to 3 m", "3 to 4.5 m")[
            np.searchsorted((1.5, 3), points[1, 2])
        ],
        "pitch": ("under 15°", "15 to 30°", "over 30°")[np.searchsorted((15, 30), crowd.pitch_deg)],
        "sensor": crowd.sensor_kind,
    }


def measure_slices(rng, clips, frame_count, seed):
    """Track single frames of crowds; count people who show their head and a shoulder."""
    totals, scored, floor_errors, false_count = defaultdict(lambda: np.zeros(5)), [], [], 0
    for _ in range(frame_count):
        crowd = sample_crowd(rng, clips, int(rng.integers(1, 4)), seed)
        scene, tracker = crowd.scene, Tracker()
        found = [get_keypoint_array(p) for p in tracker.update(scene.render(rng, crowd.people))]
        inverse_depth = scene.render_inverse_depth(crowd.people)
        truths = [person.keypoints @ scene.camera_rotation.T for person in crowd.people]
        false_count += sum(
            all(np.linalg.norm(f[1, :3] - t[1]) > 0.4 for t in truths) for f in found
        )
        if tracker.floor:
            floor_errors.append(
                (tracker.floor.pitch_deg - crowd.pitch_deg, tracker.floor.height_m - crowd.height_m)
            )
        for person, points in zip(crowd.people, truths, strict=True):
            is_visible = find_visible_keypoints(scene, inverse_depth, points)
            if not (is_visible[0] and is_visible[3:5].any() and points[1, 2] <= 4.5):
                continue
            match = next((f for f in found if np.linalg.norm(f[1, :3] - points[1]) < 0.3), None)
            counts = np.array([1, 0, 0, 0, is_visible.sum()])
            if match is not None:
                is_correct = is_visible & (np.linalg.norm(match[:, :3] - points, axis=1) < 0.1)
                counts[1:4] = 1, is_correct.sum(), is_visible.sum()
                scored.append(np.c_[match[:, 3], is_correct])
            for key in describe_person(crowd, person, points, is_visible).items():
                totals[key] += counts
    print("| slice | people | % found | % of visible keypoints within 10 cm | with missed people |")
    for (group, name), (count, found_count, correct, visible, every) in sorted(totals.items()):
        figures = 100 * np.array([found_count / count, correct / visible, correct / every])
        print(f"| {group}: {name} | {count:.0f} |", *(f"{figure:.1f} |" for figure in figures))
    print(f"false people: {false_count} in {frame_count} frames")
    scores, is_correct = np.concatenate(scored).T
    for low in (0, 0.2, 0.4, 0.6, 0.8):
        selected = is_correct[(scores >= low) & (scores < low + 0.2)]
        print(f"score {low:.1f} to {low + 0.2:.1f}: {selected.mean():.2f} visible and within 10 cm")
    print_floor_errors("floor from one frame", floor_errors, frame_count)


def print_floor_errors(title, errors, total):
    errors = abs(np.array(errors))
    is_close = (errors < (2, 0.05)).all(axis=1)
    pitch_deg, height_m = np.median(errors, axis=0)
    print(
        f"{title}: known in {len(errors)} of {total}, of which {is_close.mean():.1%} within 2° and "
        f"5 cm; median errors {pitch_deg:.2f}° and {100 * height_m:.1f} cm"
    )


def measure_ids(rng, sample_walk, count):
    switch_count, floor_errors = 0, []
    for _ in range(count):
        walk, tracker = sample_walk(rng), Tracker()
        ids = sequences.collect_ids(
            (tracker.update(f), necks) for f, necks in walk.render_frames(rng, 15)
        )
        switch_count += sum(len(given) - 1 for given in ids.values())
        if floor := tracker.floor:
            floor_errors.append(
                (floor.pitch_deg - walk.crowd.pitch_deg, floor.height_m - walk.crowd.height_m)
            )
    print(f"{sample_walk.__name__}: {switch_count} id switches in {count}")
    print_floor_errors("  its floor", floor_errors, count)


def measure_real_subject(data_directory):
    errors_m = []
    for depth_mm, focal, points in load_annotated_frames(data_directory, (7,)):
        people = Tracker().update(Frame(depth_mm, focal))
        estimate = get_keypoint_array(people[0])[:, :3] if people else np.zeros(3)
        errors_m.append(np.linalg.norm(estimate - points, axis=1))
    columns = zip(KEYPOINT_NAMES, np.transpose(errors_m), strict=True)
    accuracy = {
        name: (e < 0.15).sum() / np.isfinite(e).sum() for name, e in columns if np.isfinite(e).any()
    }
    print(
        "real subject 7, within 15 cm:",
        *(f"{name} {value:.3f}," for name, value in accuracy.items()),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--data", type=Path, required=True, help="the root of the public data")
    parser.add_argument("--seed", type=int, default=201)
    parser.add_argument("--frames", type=int, default=1500)
    parser.add_argument("--crossings", type=int, default=100)
    arguments = parser.parse_args()
    rng = np.random.default_rng(arguments.seed)
    clips = [
        clip for clip in load_mocap_clips(arguments.data / "mocap/cmu.npz") if clip.is_held_out
    ]
    measure_slices(rng, clips, arguments.frames, arguments.seed)
    measure_ids(rng, sequences.sample_crossing, arguments.crossings)
    measure_ids(rng, sequences.sample_occlusion, arguments.crossings // 4)
    measure_real_subject(arguments.data)


if __name__ == "__main__":
    main()
