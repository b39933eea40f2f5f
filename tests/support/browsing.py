"""One headless Chromium for all page tests, and functions that start and inspect pages."""

import re
import shutil
from contextlib import contextmanager

import pytest

from support.live_runs import TIMEOUT_S, BackgroundCommand, wait_until

BROWSER_NAMES = ("chromium", "chromium-browser", "google-chrome")
BROWSER_FLAGS = ["--disable-gpu", "--disable-quic", "--disable-background-networking"]
VIEWPORTS = ((390, 844), (768, 1024), (1280, 720))
MARKUP = "<img src=x onerror=alert(1)>"

_FIND_LAYOUT_FAULTS = """() => {
    const faults = document.documentElement.scrollWidth > innerWidth ? ["horizontal overflow"] : [];
    const controls = [...document.querySelectorAll("button, input, select")];
    for (const control of controls.filter((element) => element.checkVisibility())) {
        control.scrollIntoView({ block: "nearest" });
        const { left, right, top, width, height } = control.getBoundingClientRect();
        const hits = [0.2, 0.8].map((x) => document.elementFromPoint(left + width * x, top + height / 2));
        const toast = document.querySelector("#toast").getBoundingClientRect();
        const checks = {
            small: width < (control.type === "range" ? 70 : 24) || height < 12,
            outside: left < 0 || right > innerWidth,
            clipped: control.tagName === "BUTTON" && control.scrollWidth > control.clientWidth + 1,
            covered: !hits.every((hit) => control.contains(hit)),
            "under the toast":
                left < toast.right && right > toast.left && top < toast.bottom && top + height > toast.top,
        };
        const name = control.id || control.ariaLabel || control.closest("label, button").textContent;
        for (const [fault, isFound] of Object.entries(checks)) if (isFound) faults.push(`${name}: ${fault}`);
    }
    return faults;
}"""  # noqa: E501


def find_browser_path():
    return next(filter(None, map(shutil.which, BROWSER_NAMES)), None)


@contextmanager
def launch_chromium():
    from playwright.sync_api import expect, sync_playwright

    expect.set_options(timeout=TIMEOUT_S * 1000)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(
            executable_path=find_browser_path(), args=BROWSER_FLAGS
        )
        yield browser
        browser.close()


@pytest.fixture(scope="session")
def browser():
    if not find_browser_path():
        pytest.skip("requires Chromium on PATH")
    with launch_chromium() as browser:
        yield browser


@pytest.fixture
def page(browser):
    """A tab that fails its test if a script throws or violates the content security policy."""
    page = browser.new_page(viewport={"width": 1100, "height": 700}, has_touch=True)
    page.set_default_timeout(TIMEOUT_S * 1000)
    errors = []
    page.on("pageerror", lambda error: errors.append(error.stack))
    page.on("console", lambda line: "Content Security" in line.text and errors.append(line.text))
    yield page
    page.context.close()
    assert not errors


class RequestBlocker:
    """Aborts the requests that match `pattern` while `is_enabled`.

    Create it before navigating: Chromium can miss a route that is added to a loaded page.
    """

    def __init__(self, page, pattern):
        assert page.url == "about:blank"
        self.is_enabled = False
        page.route(pattern, lambda route: route.abort() if self.is_enabled else route.continue_())


@contextmanager
def serve_command(directory, *arguments, port=0):
    """Run `depthsign ARGUMENTS` in `directory`; yield the command, with its `url` and `port`."""
    with BackgroundCommand(*arguments, "--port", port, cwd=directory) as command:
        wait_until(lambda: command.count_notices("http://") or command.process.poll() is not None)
        match = re.search(r"http://127\.0\.0\.1:(\d+)/", "".join(command.errors))
        assert match, command.errors
        command.url, command.port = match[0], match[1]
        try:
            yield command
        finally:
            if command.process.poll() is None:
                command.stop()
    assert not command.count_notices("Traceback")


def assert_usable_at_all_widths(page):
    """At each of `VIEWPORTS`, every control is large enough, in view and not covered."""
    faults = {}
    for width, height in VIEWPORTS:
        page.set_viewport_size({"width": width, "height": height})
        faults[width] = page.evaluate(_FIND_LAYOUT_FAULTS)
    assert not any(faults.values()), faults


def drag_over(page, selector, start, end):
    """Drag the mouse between two points that are normalized to the element."""
    box = page.locator(selector).bounding_box()
    start, end = (
        (box["x"] + x * box["width"], box["y"] + y * box["height"]) for x, y in (start, end)
    )
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=2)
    page.mouse.up()
