"""Each program in examples/, run as a user would run it."""

import re
import subprocess
import sys
import threading
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from itertools import groupby

import nbformat
from nbclient import NotebookClient

import depthsign
from support.live_runs import TIMEOUT_S, XO, BackgroundCommand, find_free_port
from support.paths import ROOT

EXAMPLES = ROOT / "examples"


def run_example(name, *arguments):
    command = [sys.executable, EXAMPLES / name, *arguments]
    return subprocess.check_output(command, text=True, timeout=TIMEOUT_S).splitlines()


def test_react():
    lines = run_example("react.py", XO)
    assert [line.partition(" at ")[0] for line in lines] == ["lamp off: X", "lamp on: O"]


def test_own_camera():
    assert run_example("own_camera.py") == ["start X", "end X", *["start O", "end O"] * 2]


def test_plot_replay(tmp_path):
    assert [line[0] for line in run_example("plot_replay.py", XO, tmp_path / "a.png")] == ["X", "O"]
    assert (tmp_path / "a.png").read_bytes().startswith(b"\x89PNG")


def test_subscribe():
    endpoint = f"tcp://127.0.0.1:{find_free_port()}"
    command = [sys.executable, EXAMPLES / "subscribe.py", endpoint]
    with (
        BackgroundCommand("run", XO, "--loop", "--unpaced", "--publish", endpoint) as run,
        subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as example,
    ):
        watchdog = threading.Timer(TIMEOUT_S, example.kill)
        watchdog.start()
        line = example.stdout.readline()
        watchdog.cancel()
        example.kill()
        run.stop()
    assert re.fullmatch(r"[XO] lasted \d\.\d s\n", line)


def test_gallery(page):
    handler = partial(SimpleHTTPRequestHandler, directory=EXAMPLES / "gallery")
    port, recording = find_free_port(), ROOT / "app" / "data" / "demo-controls.mcap"
    with ThreadingHTTPServer(("127.0.0.1", 0), handler) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        origin = f"http://127.0.0.1:{server.server_port}"
        stream = depthsign.watch(
            recording, model="controls", unpaced=True, websocket=port, allow_origin=origin
        )
        page.goto(f"{origin}/?port={port}")
        page.get_by_text("Step closer").wait_for()
        server.shutdown()
    page.evaluate("""() => {
        window.statusLines = [];
        new MutationObserver(() => statusLines.push(document.querySelector("p").textContent))
            .observe(document.querySelector("p"), { childList: true });
    }""")
    events = list(stream)
    page.get_by_text("Waiting for depthsign").wait_for()

    expected, page_index, was_pressed = ["Page 1 of 4. Swipe, or point and press"], 0, False
    for event in events:
        step = {"swipe_left": 1, "swipe_right": -1}.get(event.label)
        if step and event.event == "start":
            page_index = (page_index + step) % 4
            expected.append(f"Page {page_index + 1} of 4. Swipe, or point and press")
        if event.label == "pointer":
            if event.pressed and not was_pressed:
                column, row = min(int(event.pointer[0] * 3), 2), min(int(event.pointer[1] * 2), 1)
                number = 6 * page_index + 3 * row + column + 1
                expected.append(f"Page {page_index + 1} of 4. Selected image {number}")
            was_pressed = event.pressed and event.event != "end"
    lines = [line for line in page.evaluate("statusLines") if not line.startswith("Waiting")]
    assert [line for line, _ in groupby(lines)] == [*expected, "Step closer"]
    assert len({line.partition(".")[0] for line in expected}) > 1, "no swipe turned a page"
    assert any("Selected" in line for line in expected), "no press selected an image"


def test_notebook(tmp_path, monkeypatch):
    for name in ("IPYTHONDIR", "TMPDIR"):
        monkeypatch.setenv(name, str(tmp_path))
    notebook = nbformat.read(EXAMPLES / "notebook.ipynb", as_version=4)
    client = NotebookClient(notebook, timeout=TIMEOUT_S, resources={"metadata": {"path": EXAMPLES}})
    outputs = {cell.id: cell.get("outputs") for cell in client.execute().cells}
    assert "image/png" in outputs["frame"][-1].data and "image/png" in outputs["draw"][-1].data
    assert "<table" in outputs["evaluate"][-1].data["text/html"]
    assert outputs["evaluate"][0].text == "1 found\n"
