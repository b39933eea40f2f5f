"""Generated photos of a badge, twice as wide as tall, among clutter of the same strokes."""

import cv2
import numpy as np

from depthsign import Detector
from depthsign.detect.boxes import compute_iou


def draw_badge():
    pixels = np.full((60, 120), 220, np.uint8)
    cv2.rectangle(pixels, (2, 2), (117, 57), 30, 5)
    cv2.circle(pixels, (32, 30), 16, 30, 6)
    cv2.line(pixels, (70, 14), (104, 46), 30, 6)
    cv2.line(pixels, (70, 46), (104, 14), 30, 6)
    return pixels


def draw_clutter(rng):
    pixels = cv2.resize(rng.integers(60, 200, (4, 5), np.uint8), (240, 180))
    for _ in range(10):
        first, second, third, fourth = rng.integers(0, (240, 180), (4, 2)).tolist()
        colour, stroke = int(rng.integers(256)), int(rng.integers(1, 5))
        cv2.line(pixels, first, second, colour, stroke)
        cv2.rectangle(pixels, third, fourth, 255 - colour, stroke)
        cv2.circle(pixels, second, int(rng.integers(5, 30)), colour, stroke)
    return pixels


def draw_badge_photo(rng, roll_deg=0.0):
    """Return the pixels, and the badge's box before its rotation."""
    pixels, width = draw_clutter(rng), rng.uniform(48, 110)
    x, y = rng.uniform(10, 230 - width), rng.uniform(25, 155 - width / 2)
    warp = cv2.getRotationMatrix2D((59.5, 29.5), roll_deg, width / 120)
    warp[:, 2] += (x + width / 2 - 60, y + width / 4 - 30)
    cv2.warpAffine(draw_badge(), warp, (240, 180), pixels, borderMode=cv2.BORDER_TRANSPARENT)
    return pixels, (x, y, width, width / 2)


def save_examples(directory, photos=12):
    """Write labels.csv with its photos, negatives/ and badge.png."""
    rng, lines = np.random.default_rng(0), ["source,label,x,y,w,h"]
    (directory / "negatives").mkdir()
    for index in range(photos):
        pixels, box = draw_badge_photo(rng)
        cv2.imwrite(str(directory / f"{index}.png"), pixels)
        cv2.imwrite(str(directory / f"negatives/{index}.png"), draw_clutter(rng))
        lines.append(f"{index}.png,badge," + ",".join(f"{value:.1f}" for value in box))
    (directory / "labels.csv").write_text("\n".join(lines) + "\n")
    cv2.imwrite(str(directory / "badge.png"), draw_badge())
    return directory


def count_detections(model, roll_deg=0.0):
    """Count the true and the false detections in 20 new photos."""
    rng, detector, true_count, false_count = np.random.default_rng(1), Detector(model), 0, 0
    for _ in range(20):
        pixels, box = draw_badge_photo(rng, rng.choice([-1, 1]) * roll_deg)
        overlaps = [compute_iou(hit.box, box) for hit in detector.detect(pixels)]
        true_count += max(overlaps, default=0) > 0.6
        false_count += sum(overlap < 0.3 for overlap in overlaps)
    return true_count, false_count
