"""Poses and movements that are taught from scripted keypoints."""

from dataclasses import replace

import numpy as np
import pytest

from depthsign import InputError
from depthsign.detect.gestures.coordinates import ELBOWS, HANDS, WRISTS
from depthsign.detect.gestures.recognizer import GestureRecognizer
from depthsign.detect.model import load_model
from depthsign.detect.person import MIRRORED_INDICES
from depthsign.training.gestures.classifier import (
    EVERYDAY,
    TAKE,
    USER_NEGATIVE,
    Validation,
    choose_thresholds,
)
from depthsign.training.gestures.pipeline import train_keypoint_model
from depthsign.training.gestures.takes import Take, is_pose_label
from depthsign.training.gestures.visualization import draw_templates
from support.keypoint_sequences import (
    BOTH,
    LEFT,
    REST,
    RIGHT,
    create_track,
    find_events,
    list_starts,
    script_hands,
)

ZED = [(0, 0.3, 0.35), (0.45, 0.3, 0.35), (0, -0.15, 0.35), (0.45, -0.15, 0.35)]
TICK = [(0.05, 0.05, 0.4), (0.2, -0.2, 0.4), (0.5, 0.35, 0.3)]
OUT, UP, CHIN = (0.75, 0, 0.03), (0.28, 0.54, 0.05), (0.03, 0.1, 0.16)


def create_movement(label, targets, seed, **track):
    rng = np.random.default_rng(seed)
    steps = [(target + rng.normal(0, 0.03, 3), rng.uniform(0.35, 0.5), -0.05) for target in targets]
    return create_track(script_hands([*steps, (REST, 0.5, 0)], RIGHT, seed), label, **track)


def create_pose(label, target, sides, seed, **track):
    target = target + np.random.default_rng(seed).normal(0, 0.02, 3)
    coordinates = script_hands([(target, 0.5, 1.0), (REST, 0.5, 0)], sides, seed)
    return replace(create_track(coordinates, label, **track), first=30, last=60)


def find_labels(model, track):
    return [event.label for event in list_starts(find_events(model, track))]


def train_with_warnings(takes, *negatives, **options):
    warnings = []
    return train_keypoint_model(takes, negatives, notify=warnings.append, **options), warnings


@pytest.fixture(scope="module")
def model(tmp_path_factory):
    takes = [
        take
        for seed in range(3)
        for take in (
            create_movement("zed", ZED, seed),
            create_movement("tick", TICK, seed),
            create_pose("T", OUT, BOTH, seed),
            create_pose("up", UP, RIGHT, seed),
        )
    ]
    trained, warnings = train_with_warnings(takes)
    assert warnings == []
    trained.save(path := tmp_path_factory.mktemp("model") / "taught.npz")
    return load_model(path)


def test_poses_and_movements_are_distinguished_and_validated(model):
    types = {template["label"]: template["type"] for template in model.meta["templates"]}
    assert types == {"zed": "movement", "tick": "movement", "T": "pose", "up": "pose"}
    assert model.meta["figures"]["held-out movement takes recognized"] == "6 of 6"
    assert not any("supplied" in name for name in model.meta["figures"])


@pytest.mark.parametrize(("fps", "scale"), [(10, 0.7), (60, 1.1)])
def test_other_people_start_one_event_for_each_movement(model, fps, scale):
    assert find_labels(model, create_movement("", ZED, 10, fps=fps, scale=scale)) == ["zed"]
    assert find_labels(model, create_movement("", TICK, 11, fps=fps, scale=scale)) == ["tick"]


def test_repeated_movement_starts_an_event_each_time(model):
    steps = [*[(target, 0.45, -0.05) for target in ZED], (REST, 0.5, 0.2)]
    assert find_labels(model, create_track(script_hands(steps * 3))) == ["zed"] * 3


def test_movement_at_half_the_size_is_recognized(model):
    centre = np.mean(ZED, axis=0)
    assert find_labels(model, create_movement("", (ZED + centre) / 2, 10)) == ["zed"]


def test_abandoned_movement_starts_no_event_during_a_long_rest(model):
    steps = [*[(target, 0.43, -0.05) for target in ZED[:2]], (REST, 0.5, 3)]
    assert find_labels(model, create_track(script_hands(steps))) == []


def test_movement_that_begins_with_another_label_starts_only_its_own_event():
    paths = {"short": ZED[:2], "long": [*ZED[:2], REST, *TICK]}
    takes = [create_movement(*item, seed) for item in paths.items() for seed in range(2)]
    trained = train_keypoint_model(takes)
    for label, targets in paths.items():
        assert find_labels(trained, create_movement("", targets, 10)) == [label]


def test_poses_generalize_to_other_people_and_to_the_other_hand(model):
    assert find_labels(model, create_pose("", OUT, BOTH, 10, scale=0.7)) == ["T"]
    assert find_labels(model, create_pose("", UP, LEFT, 11, neck=(0.5, 0, 3))) == ["up"]


@pytest.mark.parametrize(("hidden_side", "expected"), [(0, ["up"]), (1, [])])
def test_only_a_resting_arm_may_be_hidden(model, hidden_side, expected):
    track = create_pose("", UP, RIGHT, 10)
    track.scores[:, [rows[hidden_side] for rows in (ELBOWS, WRISTS, HANDS)]] = 0.3
    assert find_labels(model, track) == expected


def test_partial_gestures_start_no_event(model):
    assert find_labels(model, create_pose("", OUT, LEFT, 10)) == []
    assert find_labels(model, create_pose("", (0.6, -0.4, 0.03), BOTH, 10)) == []
    assert find_labels(model, create_movement("", ZED[:2], 10)) == []


def test_mirror_image_labels_stay_distinct_and_negatives_are_rejected():
    takes = [
        create_pose(label, UP, sides, seed)
        for seed in range(2)
        for label, sides in (("left", LEFT), ("right", RIGHT))
    ]
    near_miss = create_pose("none", (0.42, 0.44, 0.12), RIGHT, 5)
    trained, warnings = train_with_warnings(takes, near_miss, near_miss)
    assert warnings == []
    assert find_labels(trained, create_pose("", UP, LEFT, 10)) == ["left"]
    assert find_labels(trained, create_pose("", UP, RIGHT, 10)) == ["right"]
    assert find_labels(trained, near_miss) == []


def test_alike_labels_and_everyday_poses_produce_warnings():
    poses = {"first": (UP, RIGHT), "second": (UP, RIGHT), "idle": (REST, BOTH)}
    takes = [create_pose(name, *pose, seed) for name, pose in poses.items() for seed in range(2)]
    alike, everyday = train_with_warnings(takes)[1]
    assert "'first' and 'second' are too alike" in alike
    assert "'idle' is too like everyday motion" in everyday


def test_seed_determines_the_model():
    takes = [create_pose("T", OUT, BOTH, seed) for seed in range(2)]
    first, repeated = (train_keypoint_model(takes).arrays["pose.weights"] for _ in range(2))
    assert np.array_equal(first, repeated)


def test_label_with_one_take_is_rejected():
    with pytest.raises(InputError, match="label 'T' has only 1 take"):
        train_keypoint_model([create_pose("T", OUT, BOTH, 0)])


def test_small_wave_and_brief_movement_in_a_long_span_are_not_poses():
    wave = [((x, 0.25, 0.2), 0.2, 0) for x in (0.25, 0.37) * 8]
    assert not Take(replace(create_track(script_hands(wave)), first=25, last=100)).is_pose
    assert not Take(create_track(script_hands([(UP, 0.4, 0), (REST, 0.4, 5)]))).is_pose
    assert Take(create_track(script_hands([(CHIN, 0.4, 5), (REST, 0.4, 0)]))).is_pose
    assert Take(replace(create_pose("", UP, LEFT, 0), first=40, last=40)).is_pose


@pytest.mark.parametrize(
    "key",
    [
        "pose.filters",
        "movement.weights",
        "movement.windows",
        "movement.references",
        "movement.lengths",
    ],
)
@pytest.mark.parametrize("damage", [lambda array: array[:0], lambda array: array + np.inf])
def test_damaged_arrays_are_rejected(model, key, damage):
    with pytest.raises(InputError, match="damaged keypoint model"):
        GestureRecognizer(replace(model, arrays=model.arrays | {key: damage(model.arrays[key])}))


def test_drawing_shows_hand_paths_for_movements_only(model):
    image = draw_templates(model)
    has_path = [(tile[..., 2] > tile[..., 0] + 100.0).any() for tile in np.split(image, 4, axis=1)]
    assert has_path == [template["type"] == "movement" for template in model.meta["templates"]]


def test_label_is_a_pose_if_half_of_its_takes_are_jittery():
    steady, jittery = (Take(create_pose("", CHIN, BOTH, 0, noise_m=m)) for m in (0.003, 0.05))
    assert not jittery.is_pose
    assert is_pose_label([steady, jittery])
    assert not is_pose_label([steady, jittery, jittery])


def test_a_brief_hold_in_which_the_hands_only_settle_is_a_pose():
    steps = [
        ((0.03, 0.1, 0.28), 0.4, 0),
        (CHIN, 0.2, 0),
        ((0.03, 0.1, 0.28), 0.2, 0),
        (REST, 0.4, 0),
    ]
    track = create_track(script_hands(steps, BOTH, 0), "brief")
    first = int(np.flatnonzero(track.level_points[:, 9, 1] < -0.28)[0])
    assert Take(replace(track, first=first + 1, last=first + 12)).is_pose


def test_a_pose_whose_takes_all_show_a_body_shape_starts_later_without_it():
    def create_cross(seed, shape_frames):
        track = create_pose("cross", CHIN, BOTH, seed)
        log_odds = np.full((len(track.times), 3), -6.0)
        log_odds[shape_frames, 0] = 1
        return replace(track, gesture_log_odds=log_odds)

    trained = train_keypoint_model([create_cross(seed, slice(30, 60)) for seed in range(3)])
    assert trained.meta["templates"][0]["body_shape"] == "cross"
    [prompt], [late] = (
        list_starts(find_events(trained, create_cross(5, frames))) for frames in (slice(None), [])
    )
    # The delay runs from the first match, when the arms are still too fast to be reported.
    assert 0.25 < late.time - prompt.time <= 0.35 + 1 / 30
    visible = create_cross(5, slice(None))
    assert find_labels(trained, replace(visible, scores=0.8 * visible.scores)) == ["cross"]
    assert find_labels(trained, replace(visible, scores=0.5 * visible.scores)) == []


def test_a_pose_that_the_tracker_takes_for_a_back_view_is_the_same_pose(model):
    track = create_pose("T", OUT, BOTH, 9)
    swapped = track.level_points[:, MIRRORED_INDICES]
    assert find_labels(model, replace(track, level_points=swapped)) == ["T"]
    track.level_points[45:] = swapped[45:]
    assert Take(track).is_pose


@pytest.mark.parametrize(
    ("take", "everyday", "user", "expected"),
    [
        *((9, -6, -9, 0), (-1, -6, -9, -4), (-9, -12, -12, -6)),
        *((9, 2, -9, 4), (-1, -2, -9, -1.5), (1, 5, -9, 5)),
        *((9, -6, 3, 3), (1, -6, 3, 1)),
    ],
)
def test_threshold_is_never_below_everyday_motion(take, everyday, user, expected):
    sources = np.array([TAKE, EVERYDAY, USER_NEGATIVE])
    validation = Validation(np.c_[[take, everyday, user]], np.array([1, 0, 0]), sources)
    assert choose_thresholds(validation).tolist() == [expected]
