import json
from contextlib import closing

import pytest
import zmq
import zmq.auth

from depthsign.stream.output import Health
from depthsign.stream.outputs.publish import PublishOutput
from depthsign.stream.transport.keys import write_keys
from support.live_runs import find_free_port, make_event, wait_until


@pytest.fixture
def subscriber():
    with zmq.Context() as context, context.socket(zmq.SUB) as subscriber:
        yield subscriber


def receive_first(subscriber, endpoint, topic, publish):
    subscriber.connect(endpoint)
    subscriber.subscribe(topic)
    wait_until(lambda: publish() and subscriber.poll(9))
    topic, body = subscriber.recv_multipart()
    return topic.decode(), json.loads(body)


def test_a_subscriber_with_keys_gets_only_its_label(subscriber, tmp_path):
    write_keys(tmp_path)
    endpoint = f"tcp://127.0.0.1:{find_free_port()}"
    public, secret = zmq.auth.load_certificate(tmp_path / "client.key_secret")
    subscriber.curve_publickey, subscriber.curve_secretkey = public, secret
    subscriber.curve_serverkey = zmq.auth.load_certificate(tmp_path / "server.key")[0]
    with closing(PublishOutput(endpoint, tmp_path)) as output:
        message = receive_first(
            subscriber, endpoint, "X", lambda: [output.event(0, make_event(label=x)) for x in "OX"]
        )
    assert message == ("X", make_event().to_dict())


@pytest.mark.parametrize("topic, key", [("health", "fps"), ("label/health", "event")])
def test_a_label_named_health_has_its_own_topic(subscriber, topic, key):
    endpoint = f"tcp://127.0.0.1:{find_free_port()}"
    event, health = make_event(label="health"), Health("a", 0, True, "", 30, 1, 0, 1, 0, 0, 0)
    with closing(PublishOutput(endpoint)) as output:
        received_topic, body = receive_first(
            subscriber,
            endpoint,
            topic,
            lambda: [output.event(0, event), output.on_health([health])],
        )
    assert received_topic == topic and key in body
