"""Replay a recording, and plot each frame's scores with the events that they became.

python examples/plot_replay.py fixtures/xo.mcap scores.png
"""

import sys
from collections import defaultdict

from matplotlib.figure import Figure

import depthsign

recording, image_path = sys.argv[1:]
THRESHOLD = 0.5

# Ask for low-scoring boxes too, so that the plot shows near misses.
detector, aggregator = depthsign.Detector("xo", min_score=0.05), depthsign.Aggregator()
times, scores, events = [], defaultdict(list), []

for frame in depthsign.read(recording):
    detections = detector.detect(frame)
    times.append(frame.time)
    for _, shape in detector.shapes:
        scores[shape].append(
            max((box.score for box in detections if box.shape == shape), default=0)
        )
    # Give the aggregator every frame, also those with no box: that is how it sees a gesture end.
    events += aggregator.update([box for box in detections if box.score >= THRESHOLD], frame)
events += aggregator.close()  # ends a gesture that the recording stops in

axes = Figure(figsize=(9, 3), layout="tight").subplots()
for shape, values in scores.items():
    axes.plot(times, values, label=shape)
axes.axhline(THRESHOLD, color="grey", linestyle="--")
ends = {event.id: event.time for event in events if event.event == "end"}
for start in (event for event in events if event.event == "start"):
    axes.axvspan(start.time, ends[start.id], color="grey", alpha=0.2)
    print(f"{start.label} from {start.time:.2f} to {ends[start.id]:.2f} s")
axes.set(xlabel="seconds", ylabel="best score")
axes.legend()
axes.figure.savefig(image_path)
