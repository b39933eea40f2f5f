"""Frame rate, latency and CPU cost of a live run, without a page and with each page in Chromium.

python benchmarks/page.py [--seconds 10]

The recording is that of live.py: 640x480 at 30 fps. The window is 1366x768, with no GPU.
"""

import argparse
import shutil
import statistics
import tempfile
import time
from pathlib import Path

from live import write_clip
from playwright.sync_api import Page, sync_playwright

from depthsign.game import Game
from depthsign.stream.output import Health, Output
from depthsign.stream.supervisor import Supervisor
from depthsign.web.live_pages.play import PlayOutput
from depthsign.web.live_pages.view import ViewOutput

PAGE_FACTORIES = {
    "no page": None,
    "`--view`": lambda supervisor: ViewOutput(supervisor, port=0),
    "`play`": lambda supervisor: PlayOutput(supervisor, Game(), port=0),
}
COUNT_IMAGES = """
    window.imageCount = 0;
    const decode = createImageBitmap;
    window.createImageBitmap = (blob) => (window.imageCount++, decode(blob));
"""
WARM_UP_REPORT_COUNT = 2


class HealthLog(Output):
    """Records the time and content of each healthy report."""

    def __init__(self) -> None:
        self.reports: list[tuple[float, Health]] = []

    def on_health(self, sources: list[Health]) -> None:
        if sources[0].ok:
            self.reports.append((time.monotonic(), sources[0]))


def measure_page(name: str, recording: Path, duration_s: float, tab: Page) -> str:
    """Run `recording` for `duration_s` with the page `name` in `tab`, and return a table row."""
    supervisor, log = Supervisor([recording], loop=True), HealthLog()
    supervisor.outputs.append(log)
    tab.goto("about:blank")
    if create_page := PAGE_FACTORIES[name]:
        supervisor.outputs.append(page := create_page(supervisor))
        tab.goto(page.server.url)
    with supervisor.run_in_background():
        while len(log.reports) <= WARM_UP_REPORT_COUNT:
            time.sleep(0.1)
        image_count, cpu_s = tab.evaluate("window.imageCount"), time.process_time()
        time.sleep(duration_s)
        image_count = tab.evaluate("window.imageCount") - image_count
        cpu_s, reports = time.process_time() - cpu_s, log.reports[WARM_UP_REPORT_COUNT:]
    (start_s, first), (end_s, last) = reports[0], reports[-1]
    skipped_count = last.skipped - first.skipped
    fps = (last.frames - first.frames - skipped_count) / (end_s - start_s)
    latency_ms = statistics.median(health.latency_ms or 0 for _, health in reports)
    image_rate = f"{image_count / duration_s:.1f}" if create_page else "-"
    return (
        f"| {name} | {fps:.1f} | {skipped_count} | {latency_ms:.1f} | {image_rate} "
        f"| {cpu_s / duration_s:.0%} |"
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=10)
    duration_s = parser.parse_args().seconds
    print("| open | frames scanned a second | skipped | slowest frame of a second, median ms "
          "| images shown a second | supervisor's fraction of a core |")  # fmt: skip
    print("|---|---|---|---|---|---|")
    with sync_playwright() as playwright, tempfile.TemporaryDirectory() as directory:
        recording = write_clip(Path(directory) / "clip.mcap", 5)
        browser = playwright.chromium.launch(
            executable_path=shutil.which("chromium"),
            args=["--disable-gpu", "--disable-background-networking"],
        )
        tab = browser.new_page(viewport={"width": 1366, "height": 768})
        tab.add_init_script(COUNT_IMAGES)
        for name in PAGE_FACTORIES:
            print(measure_page(name, recording, duration_s, tab), flush=True)


if __name__ == "__main__":
    main()
