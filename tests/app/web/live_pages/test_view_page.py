"""`--view` in a real browser. The first two tests run the command; most feed it in-process."""

import dataclasses
import socket
import tomllib
from contextlib import ExitStack, closing

import pytest
from playwright.sync_api import expect

import depthsign
from depthsign.detect.boxes import compute_iou
from depthsign.detect.model import load_model
from depthsign.game import Game
from depthsign.stream.supervisor import Supervisor
from depthsign.web.live_pages.play import PlayOutput
from depthsign.web.live_pages.view import ViewOutput
from support.browsing import MARKUP, assert_usable_at_all_widths, drag_over, serve_command
from support.live_runs import XO, SpyOutput, get_cross_frame, wait_until, write_held_cross
from support.page_feeds import FRAME, feed_frame, make_gesture_event, make_health, make_person

GET_IMAGE = "document.querySelector('.image canvas').toDataURL()"


@pytest.fixture
def open_view(page, tmp_path, monkeypatch):
    """Opens the page of a supervisor that is not running, with one frame from its first source."""
    monkeypatch.chdir(tmp_path)

    def open_view(sources=(XO,), models="xo", **options):
        view = ViewOutput(Supervisor(sources, models, **options), port=0)
        stack.enter_context(closing(view))
        feed_frame(view)
        view.on_health([make_health(index, "no device" * index) for index in range(len(sources))])
        page.goto(view.server.url)
        expect(page.locator(".outage")).to_be_hidden()
        return view

    with ExitStack() as stack:
        yield open_view


def get_displayed_box(page, selector=".box.event"):
    """Return where an element is displayed, in the frame's pixels."""
    script = """(selector) => {
        const [box, image] = [selector, ".image"].map(
            (name) => document.querySelector(name)?.getBoundingClientRect());
        const scale = document.querySelector(".image canvas").width / image.width;
        const values = box && [box.x - image.x, box.y - image.y, box.width, box.height];
        return values?.map((value) => value * scale);
    }"""
    return page.evaluate(script, selector)


def type_fields(page, name, *values):
    page.locator(f"#{name}-fields input").first.focus()
    for value in values:
        page.keyboard.press("ControlOrMeta+a")
        page.keyboard.type(f"{value}")
        page.keyboard.press("Tab")


def save_settings(page, expected="Saved."):
    page.evaluate("document.querySelector('#toast').textContent = ''")
    page.click("#save-settings")
    expect(page.locator("#toast")).to_contain_text(expected)


def test_a_run_is_displayed_and_saved_and_the_page_follows_its_process(page, tmp_path):
    with serve_command(tmp_path, "run", XO, "--loop", "--view") as command:
        page.goto(command.url)
        images = set()
        wait_until(lambda: images.add(page.evaluate(GET_IMAGE)) or len(images) > 5)
        expect(page.locator("#log li.start").last).to_contain_text("X cross #1")
        expect(page.locator("#log li.end").last).to_contain_text("#1")
        assert not list(tmp_path.iterdir()), "no frame is stored unless requested"
        page.click("#save-clip")
        expect(page.locator("#toast")).to_contain_text("Saved the last")
        [clip] = tmp_path.iterdir()
        saved = [frame.depth.tobytes() for frame in depthsign.read(clip)]
        assert len(saved) > 5
        assert set(saved) <= {frame.depth.tobytes() for frame in depthsign.read(XO)}

        command.process.suspend()
        expect(page.locator(".outage")).to_contain_text("not responding")
        expect(page.locator("body")).to_have_attribute("data-status", "suspended")
        command.process.resume()
        expect(page.locator("body")).to_have_attribute("data-status", "live")
    expect(page.locator(".outage")).to_contain_text("reconnects")


def test_settings_take_effect_and_are_saved_for_config(page, tmp_path):
    recording = write_held_cross(tmp_path / "cross.mcap")
    [expected] = depthsign.Detector("xo").detect(get_cross_frame())
    arguments = "run", recording, "--loop", "--view"
    with serve_command(tmp_path, *arguments, "--near", 0.6) as command:
        page.goto(command.url)
        assert compute_iou(wait_until(lambda: get_displayed_box(page)), expected.box) > 0.9
        expect(page.locator(".box.detection")).to_have_count(1)

        threshold = page.get_by_label("Threshold of cross")
        end_count = command.count_events("end")
        threshold.fill("1")
        expect(page.locator(".box")).to_have_count(0)
        wait_until(lambda: command.count_events("end") > end_count)
        assert float(page.locator(".card .score").first.inner_text()) > 0.5
        threshold.fill("0.4")
        expect(page.locator(".box.event")).to_have_count(1)

        page.locator("#far").fill("0.7")
        expect(page.locator(".box")).to_have_count(0)
        page.locator("#near").fill("2")
        expect(page.locator("#toast")).to_contain_text("far (0.7 m)")
        expect(page.locator("#near")).to_have_value("0.6")
        page.locator("#far").fill("3.5")

        page.click("#mirror")
        drag_over(page, ".image", (0.002, 0.9), (0.5, 1.02))
        wait_until(lambda: page.wait_for_timeout(10) or command.lines[-1]["cell"] is None)
        save_settings(page, "--config")

    assert tomllib.loads((tmp_path / "depthsign.toml").read_text()) == {
        "min-score": ["cross=0.4"],
        "near": 0.6,
        "far": 3.5,
        "mirror": True,
        "area": [0, 0.9, 0.5, 0.1],
    }
    with serve_command(tmp_path, *arguments, "--config", "depthsign.toml", port=command.port):
        expect(page.locator("body")).to_have_attribute("data-status", "live")
        expect(threshold).to_have_value("0.4")
        x, y, width, height = expected.box
        mirrored = get_cross_frame().depth.shape[1] - x - width, y, width, height
        assert compute_iou(wait_until(lambda: get_displayed_box(page)), mirrored) > 0.7


def test_saving_changes_only_the_edited_keys_and_reports_a_failure(page, open_view, tmp_path):
    path = tmp_path / "depthsign.toml"
    original = "# The hall\nnear = 1.0  # door\nmirror = true\nmin_score = 0.4\nfar = 3\n"
    path.write_text(original)
    path.chmod(0o600)
    open_view()
    save_settings(page, "No setting has changed")
    page.locator("#far").fill("2.5")
    save_settings(page)
    assert path.read_text() == original.replace("far = 3", "far = 2.5")
    assert path.stat().st_mode & 0o777 == 0o600

    path.write_text(original)
    page.locator("#near").fill("1.5")
    save_settings(page)
    assert path.read_text() == original.replace("1.0", "1.5"), "a saved edit is not saved again"

    path.write_text("far = = 3")
    page.locator("#near").fill("1.2")
    save_settings(page, "not valid TOML")
    assert path.read_text() == "far = = 3"

    path.unlink()
    tmp_path.rmdir()
    save_settings(page, "working directory has been deleted")
    page.evaluate("document.querySelector('#toast').textContent = ''")
    page.click("#save-clip")
    expect(page.locator("#toast")).to_contain_text("working directory has been deleted")


def test_every_control_works_while_the_displayed_source_is_down(page, open_view, tmp_path):
    view = open_view([XO, XO.with_name("game.mcap")])
    first_image = page.evaluate(GET_IMAGE)
    page.select_option("#sources", index=1)
    expect(page.locator(".outage")).to_have_text("Waiting for the camerano device")
    assert page.evaluate(GET_IMAGE) != first_image, "the other source's image must not remain"

    page.click("#save-clip")
    expect(page.locator("#toast")).to_contain_text("no frame has been received")
    page.click("#mirror")
    page.locator("#near").fill("0.9")
    page.get_by_label("Threshold of arms").fill("0.8")
    page.select_option("#follow", "nearest")
    type_fields(page, "area", 10, 20, 70, 100)
    type_fields(page, "zone", 1, 3, -0.5, 1.5)
    type_fields(page, "mount", 2.4, 30)
    save_settings(page)
    assert tomllib.loads((tmp_path / "depthsign.toml").read_text()) == {
        "mirror": True,
        "near": 0.9,
        "min-score": ["arms=0.8"],
        "follow": "nearest",
        "area": [0.1, 0.2, 0.6, 0.8],
        "zone": [1, -0.5, 3, 1.5],
        "mount": [2.4, 30],
    }
    expect(page.locator("#floor-plan .zone")).to_have_attribute("d", "M50 -100H-150V-300H50z")

    for name in ("Whole image", "No zone", "Automatic"):
        page.get_by_role("button", name=name).click()
    save_settings(page)
    settings = view.supervisor.settings
    assert (settings.area, settings.tuning.zone, settings.tuning.mount) == (
        (0, 0, 1, 1),
        None,
        "auto",
    )
    assert "zone" not in (tmp_path / "depthsign.toml").read_text()
    page.select_option("#sources", index=0)
    expect(page.locator(".outage")).to_be_hidden()
    assert page.evaluate(GET_IMAGE) == first_image


def test_the_layout_is_usable_and_a_touch_scrolls_without_setting_the_area(page, open_view):
    view = open_view([XO, XO.with_name("game.mcap")])
    feed_frame(view, people=[make_person(1)], events=[make_gesture_event("X", person=1)])
    save_settings(page)  # The toast must cover no control.
    assert_usable_at_all_widths(page)

    page.set_viewport_size({"width": 390, "height": 600})
    page.evaluate("scrollTo(0, 0)")
    box, protocol = page.locator(".image").bounding_box(), page.context.new_cdp_session(page)
    for step, kind in enumerate(["touchStart", *["touchMove"] * 5, "touchEnd"]):
        point = {"x": box["x"] + 100 + step * 10, "y": box["y"] + 220 - step * 35}
        touch = {"type": kind, "touchPoints": [] if kind == "touchEnd" else [point]}
        protocol.send("Input.dispatchTouchEvent", touch)
    wait_until(lambda: page.evaluate("scrollY") > 0)
    save_settings(page, "No setting has changed")


def test_people_are_drawn_with_their_pointer_trail_and_floor_position(page, open_view):
    model = load_model("xo")
    renamed = zip(model.meta["templates"], ("pointer", "swipe_left", MARKUP), strict=True)
    templates = [template | {"label": label, "shape": label} for template, label in renamed]
    view = open_view(models=dataclasses.replace(model, meta=model.meta | {"templates": templates}))
    for step in range(3):
        people = [make_person(1, 1.0, right_hand=(step * 0.5, -0.5, 2, 0.9)), make_person(7, -1, 4)]
        feed_frame(view, step / 30, people)
        hand = f"L{80 + step * 36},24"
        wait_until(lambda hand=hand: hand in page.locator("#people").inner_html())
    expect(page.locator(".skeleton text")).to_have_text(["1", "7"])
    x, y, width, height = get_displayed_box(page, ".skeleton circle")
    assert (x + width / 2, y + height / 2) == pytest.approx((137.6, 19.7), abs=0.5)
    markers = page.locator("#floor-plan .person")
    expect(markers.first).to_have_attribute("transform", "translate(100 -250)")
    expect(markers.last).to_have_attribute("transform", "translate(-100 -400)")
    assert not page.locator(".trail").count()

    events = [
        make_gesture_event("swipe_left", event_id=1, person=1, hand="right"),
        make_gesture_event(
            "pointer", event_id=2, person=7, hand="left", pointer=(0.25, 0.75), pressed=True
        ),
        make_gesture_event(MARKUP, event_id=3),
    ]
    feed_frame(view, 0.1, people, events)
    assert page.locator(".trail").get_attribute("d").endswith("152,24")
    cursor = page.locator("#pointers .pressed")
    assert cursor.evaluate("({style}) => [style.left, style.top]") == ["25%", "75%"]
    for selector in (".box.event", "#log li", ".card h3"):
        expect(page.locator(selector).filter(has_text=MARKUP)).to_have_count(1)
    assert page.locator("img").count() == 1  # The logo.


def test_a_distant_person_and_a_lost_camera_are_reported(page, open_view):
    view = open_view(far=2)
    depth = FRAME.depth.copy()
    depth[30:100, 60:100] = 2300
    feed_frame(view, 1.0, frame=FRAME.replace(depth_mm=depth))
    expect(page.locator("#advice")).to_have_text("Too far: come closer")
    view.on_health([make_health(message="unplugged")])
    expect(page.locator(".outage")).to_have_text("The camera is disconnectedunplugged")


def test_an_open_tab_changes_to_the_page_that_takes_over_its_port(page):
    with closing(ViewOutput(Supervisor([XO]), port=0)) as view:
        page.goto(view.server.url)
        expect(page.locator(".outage")).to_contain_text("Waiting for the camera")
    with closing(PlayOutput(Supervisor([XO]), Game(), view.server.port)):
        expect(page.locator("#headline")).to_have_text("Tic-tac-toe")


def test_a_client_that_never_reads_costs_no_frame():
    supervisor = Supervisor([XO], unpaced=True, loop=True)
    spy, view = SpyOutput(requires_scans=True), ViewOutput(supervisor, port=0)
    supervisor.outputs.extend([spy, view])
    with socket.socket() as client, supervisor.run_in_background():
        client.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 1024)
        client.connect(("127.0.0.1", view.server.port))
        client.sendall(
            b"GET /api/live HTTP/1.1\r\nHost: localhost\r\nUpgrade: websocket\r\n"
            b"Connection: Upgrade\r\nSec-WebSocket-Version: 13\r\n"
            b"Sec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
        )
        assert client.recv(12) == b"HTTP/1.1 101"
        client.sendall(b"\x81\x81\0\0\0\00" * 400)  # Requests more than the buffers hold.
        wait_until(lambda: len(spy.scans) > 300)
    assert [number for number, _ in spy.scans[:300]] == list(range(300))
