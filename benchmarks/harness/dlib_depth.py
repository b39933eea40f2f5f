"""dlib's side of depth.py, which runs in the peers' environment: python dlib_depth.py FRAMES.npz

It trains one HOG filter on drawn crosses, and prints its mean seconds on each array's frames.
"""

import json
import sys
import time

import cv2
import dlib
import numpy as np


def train_one_filter():
    images, boxes = [], []
    for x, y in ((60, 50), (150, 90), (100, 130)):
        images.append(np.full((240, 320), 40, np.uint8))
        cv2.line(images[-1], (x, y), (x + 92, y + 69), 200, 14)
        cv2.line(images[-1], (x, y + 69), (x + 92, y), 230, 14)
        boxes.append([dlib.rectangle(x, y, x + 92, y + 69)])
    options = dlib.simple_object_detector_training_options()
    options.C = 5
    return dlib.train_simple_object_detector(images, boxes, options)


def main():
    detector, seconds = train_one_filter(), {}
    for name, depths in np.load(sys.argv[1]).items():
        images = [cv2.convertScaleAbs(depth, alpha=255 / 4500) for depth in depths]
        detector(images[0], 0)
        start = time.process_time()
        for image in images:
            detector(image, 0)
        seconds[name] = (time.process_time() - start) / len(images)
    print(json.dumps(seconds))


if __name__ == "__main__":
    main()
