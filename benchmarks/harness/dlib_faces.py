"""Runs dlib's frontal face detector in the peers' environment, for faces.py.

    python dlib_faces.py PHOTO...

prints each photo's boxes with their scores, and the CPU seconds of the detector, as JSON.
"""

import json
import sys
import time

import cv2
import dlib

detector, detections, seconds = dlib.get_frontal_face_detector(), [], 0.0
for path in sys.argv[1:]:
    image, start = cv2.imread(path, cv2.IMREAD_GRAYSCALE), time.process_time()
    boxes, scores, _ = detector.run(image, upsample_num_times=2, adjust_threshold=-1)
    seconds += time.process_time() - start
    rectangles = [(box.left(), box.top(), box.width(), box.height()) for box in boxes]
    detections.append(list(zip(rectangles, scores, strict=True)))
print(json.dumps([detections, seconds]))
