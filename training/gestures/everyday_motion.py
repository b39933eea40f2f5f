"""The negatives of every taught gesture: a bundled model of everyday motion, and generated arms.

The bundled model is a k-means codebook of short windows of motion capture.
"""

from collections.abc import Sequence
from pathlib import Path

import cv2
import numpy as np
from numpy.random import Generator

from depthsign.detect.gestures.coordinates import (
    ELBOWS,
    HANDS,
    NECK,
    REST_POSE,
    Array,
    mirror_coordinates,
    resample_sequence,
)
from depthsign.detect.gestures.movement_network import SAMPLE_RATE_HZ
from depthsign.training.gestures.generated_activities import (
    ONE_ARM_ACTIVITIES,
    SYMMETRIC_ACTIVITIES,
    sample_activity_path,
    sample_follower_path,
)
from depthsign.training.gestures.hand_path import apply_hand_path
from depthsign.training.gestures.mocap_keypoints import face_camera

CODEBOOK_PATH = Path(__file__).parents[1] / "data/everyday_motion.npz"
CODEBOOK_RATE_HZ = 10
_CODEBOOK_SIZE, _WINDOW_LENGTH, _COMPONENT_COUNT = 500, 41, 48
_GENERATED_COUNT = 540
_UNIT_M = 0.01


def fit_codebook(rng: Generator, sequences: Sequence[Array]) -> Array:
    """Cluster the windows of motion capture sequences.

    Args:
        rng: The random generator.
        sequences: (samples, 17, 3) body coordinates at `CODEBOOK_RATE_HZ`.

    Returns:
        (clusters, window, 17, 3) int16: each cluster's mean, as differences between successive
        samples in centimetres, which compress well.
    """
    windows = np.array(
        [
            face_camera(sequence[first : first + _WINDOW_LENGTH])
            for sequence in sequences
            for first in range(0, len(sequence) - _WINDOW_LENGTH, 5)
        ]
    )
    windows[:, :, NECK] -= windows[:, :1, NECK]
    is_active = np.ptp(windows[:, :, HANDS, 1], axis=1).max(axis=1) > 0.3
    windows = windows[is_active | (rng.random(len(windows)) < 0.15)]
    arms = windows[:, ::2, HANDS + ELBOWS].reshape(len(windows), -1)
    features = np.c_[arms, windows[:, ::2, NECK, 1]]
    components = np.linalg.eigh(np.cov(features.T))[1][:, -_COMPONENT_COUNT:]
    cluster_count = min(6 * _CODEBOOK_SIZE, len(windows) // 3)
    cv2.setRNGSeed(int(rng.integers(1 << 31)))
    projected, criteria = (
        (features @ components).astype(np.float32),
        (cv2.TERM_CRITERIA_COUNT, 4, 0),
    )
    labels = np.zeros((len(windows), 1), np.int32)
    clusters = cv2.kmeans(projected, cluster_count, labels, criteria, 1, cv2.KMEANS_PP_CENTERS)[
        1
    ].ravel()
    # Few large clusters would average the motion away, so many small ones are subsampled.
    selected = rng.permutation(np.flatnonzero(np.bincount(clusters.astype(int)) >= 2))[
        :_CODEBOOK_SIZE
    ]
    means = np.array([windows[clusters == cluster].mean(axis=0) for cluster in selected])
    return np.diff(np.rint(means / _UNIT_M), axis=1, prepend=0).astype(np.int16)


def sample_everyday_motion(rng: Generator) -> Array:
    """Decode the bundled codebook, and generate further arm activities.

    Args:
        rng: The random generator.

    Returns:
        (sequences, samples, 17, 3) body coordinates at `SAMPLE_RATE_HZ`, in random order.
    """
    with np.load(CODEBOOK_PATH) as stored:
        codebook = (stored["differences"].cumsum(axis=1) * _UNIT_M).astype(np.float32)
    codebook_times = np.arange(_WINDOW_LENGTH) / CODEBOOK_RATE_HZ
    times = np.arange(0, codebook_times[-1], 1 / SAMPLE_RATE_HZ)
    sequences = [resample_sequence(codebook_times, window, times) for window in codebook]
    for index in range(_GENERATED_COUNT):
        coordinates, is_symmetric = np.tile(REST_POSE, (len(times), 1, 1)), index % 3 > 0
        if index % 4 == 0:  # the trunk and legs walk, bend or sit meanwhile
            coordinates = sequences[rng.integers(len(codebook))].copy()
        activities = SYMMETRIC_ACTIVITIES if is_symmetric else ONE_ARM_ACTIVITIES
        path = sample_activity_path(rng, times, activities)
        apply_hand_path(rng, coordinates, 0, path)
        if is_symmetric:
            apply_hand_path(rng, coordinates, 1, sample_follower_path(rng, path))
        sequences.append(coordinates)
    motion = np.array(sequences)[rng.permutation(len(sequences))]
    motion[::2] = mirror_coordinates(motion[::2])
    return motion
