"""React to a gesture: an O turns a lamp on, and an X turns it off.

python examples/react.py                     # a Kinect
python examples/react.py fixtures/xo.mcap    # no camera needed
"""

import sys

import depthsign

source = sys.argv[1] if len(sys.argv) > 1 else "kinect"

# `watch` starts capture, detector and aggregator, and stops them when the loop is left.
for event in depthsign.watch(source):
    # A gesture is one start, an update for each frame, and one end. A switch needs only the start.
    if event.event != "start":
        continue
    state = "on" if event.label == "O" else "off"
    right_m, down_m, distance_m = event.position
    print(f"lamp {state}: {event.label} at {distance_m:.1f} m, in cell {event.cell}")
