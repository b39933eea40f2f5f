"""Times MediaPipe Pose in its own environment: python mediapipe_pose.py FRAMES.npz

It prints the mean CPU seconds for each array's frames, which it is given as shaded depth, and the
fraction in which it found a person.
"""

import json
import sys
import time

import cv2
import mediapipe
import numpy as np


def shade_depth(depth_mm):
    """Render depth as a lit grey surface, in which MediaPipe finds people more often."""
    smoothed = cv2.GaussianBlur(depth_mm.astype(np.float32), (0, 0), 2)
    slope = np.hypot(*np.gradient(smoothed)) / 6
    brightness = np.clip((5000 - smoothed) / 9, 0, 255) / np.hypot(1, slope)
    return np.dstack([(brightness * (depth_mm > 0)).astype(np.uint8)] * 3)


def main():
    results = {}
    for name, depths in np.load(sys.argv[1]).items():
        images = [shade_depth(depth_mm) for depth_mm in depths]
        with mediapipe.solutions.pose.Pose() as pose:
            pose.process(images[0])
            start_s = time.process_time()
            found_count = sum(pose.process(image).pose_landmarks is not None for image in images)
            results[name] = (time.process_time() - start_s) / len(images), found_count / len(images)
    print(json.dumps(results))


if __name__ == "__main__":
    main()
