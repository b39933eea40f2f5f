"""Receive gestures in another process. This needs pyzmq only, not depthsign.

python examples/subscribe.py
depthsign demo --publish tcp://127.0.0.1:5556    # in a second terminal
"""

import json
import sys

import zmq

subscriber = zmq.Context().socket(zmq.SUB)
# Either side may start first, or restart: ZeroMQ reconnects.
subscriber.connect(sys.argv[1] if len(sys.argv) > 1 else "tcp://127.0.0.1:5556")
# The topic is the label. Subscribe to "health" as well to detect a lost camera.
subscriber.subscribe("X")
subscriber.subscribe("O")

start_times = {}
while True:
    topic, body = subscriber.recv_multipart()
    event = json.loads(body)
    # The id ties an end to its start, also when two people gesture at once. A subscriber that
    # joins in the middle of a gesture gets an end that it saw no start for.
    if event["event"] == "start":
        start_times[event["id"]] = event["time"]
    elif event["event"] == "end" and event["id"] in start_times:
        print(
            f"{event['label']} lasted {event['time'] - start_times.pop(event['id']):.1f} s",
            flush=True,
        )
