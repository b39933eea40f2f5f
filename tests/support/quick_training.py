"""A depth training schedule that takes about a second, for tests of everything but accuracy."""

from dataclasses import replace

from depthsign.training.depth import pose_dataset, pose_training
from depthsign.training.depth.template_training import TrainingRound


def shorten_depth_training(monkeypatch):
    rounds = (TrainingRound(8, 60), TrainingRound(16, 20), TrainingRound(16, 20))
    config = replace(
        pose_training.TRAINING_CONFIG, rounds=rounds, sample_count=400, candidate_count=32
    )
    monkeypatch.setattr(pose_training, "TRAINING_CONFIG", config)
    monkeypatch.setattr(pose_training, "BUNDLED_FRAME_COUNTS", (8, 8, 8))
    monkeypatch.setattr(pose_training, "HELD_OUT_BUNDLED_COUNT", 4)
    monkeypatch.setattr(pose_training, "_OVERSAMPLED_FRAME_COUNTS", (0, 30, 30))
    monkeypatch.setattr(pose_training, "_OTHER_POSE_FRAME_COUNT", 20)
    monkeypatch.setattr(pose_dataset, "TRAINING_VIEW_COUNT", 300)
    monkeypatch.setattr(pose_dataset, "VALIDATION_VIEW_COUNT", 100)
