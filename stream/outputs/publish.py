"""Events and health as JSON over ZeroMQ, for any number of subscribers."""

import json
from pathlib import Path
from typing import Any

import zmq

from depthsign.detect.detection import Event
from depthsign.stream.output import Health, Output
from depthsign.stream.transport.sockets import bind_socket

HEALTH_TOPIC = "health"


class PublishOutput(Output):
    """Each message has two parts: a topic, then one JSON object.

    An event's topic is its label, except that the label `health` has the topic `label/health`.

    Args:
        endpoint: The endpoint to bind.
        keys: A key directory, required beyond loopback.
    """

    def __init__(self, endpoint: str, keys: Path | None = None) -> None:
        self._connection = bind_socket(zmq.PUB, endpoint, keys)

    def event(self, camera: int, event: Event) -> None:
        topic = f"label/{event.label}" if event.label == HEALTH_TOPIC else event.label
        self._send_message(topic, event.to_dict())

    def on_health(self, sources: list[Health]) -> None:
        for health in sources:
            self._send_message(HEALTH_TOPIC, health.to_dict())

    def close(self) -> None:
        self._connection.close()

    def _send_message(self, topic: str, body: dict[str, Any]) -> None:
        self._connection.socket.send_multipart([topic.encode(), json.dumps(body).encode()])
