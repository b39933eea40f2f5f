"""The package as users install it: built into a wheel, and run outside the checkout."""

import os
import shutil
import subprocess
import sys

import pytest

from support.live_runs import BackgroundCommand, assert_events_paired
from support.paths import ROOT

INSTALLED_NAMES = {"app": "", "detect": "detect", "stream": "stream", "training": "training"}


@pytest.fixture(scope="module")
def source_directory(tmp_path_factory):
    """A copy of the source, as a build leaves files in its directory."""
    copy = tmp_path_factory.mktemp("source")
    for name in INSTALLED_NAMES:
        shutil.copytree(ROOT / name, copy / name, ignore=shutil.ignore_patterns("__py*", ".*"))
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, copy)
    return copy


@pytest.fixture(scope="module")
def site_directory(source_directory, tmp_path_factory):
    target = tmp_path_factory.mktemp("site")
    offline = ["--no-index", "--no-deps", "--no-build-isolation", "--no-compile"]
    command = [sys.executable, "-m", "pip", "install", *offline, "--target", target]
    subprocess.run([*command, source_directory], check=True)
    return target


def test_wheel_contains_every_source_and_data_file(source_directory, site_directory):
    expected = [
        site_directory / "depthsign" / installed_name / path.relative_to(source_directory / name)
        for name, installed_name in INSTALLED_NAMES.items()
        for path in (source_directory / name).rglob("*")
    ]
    assert [path for path in expected if not path.exists()] == []


def test_read_only_install_compiles_once_runs_the_demo_and_tracks(site_directory, tmp_path):
    # Permissions do not restrict root, but a file named like the cache directory does.
    for package in list(site_directory.rglob("__init__.py")):
        package.with_name("__pycache__").touch()
    (tmp_path / "numpy.py").write_text("raise SystemExit('imported from the working directory')")
    env = {name: value for name, value in os.environ.items() if name != "NUMBA_CACHE_DIR"}
    env |= {
        "PYTHONPATH": str(site_directory),
        "PYTHONSAFEPATH": "1",
        "XDG_CACHE_HOME": str(tmp_path),
    }
    demo = site_directory / "depthsign" / "data" / "demo.mcap"

    with BackgroundCommand("run", demo, demo, "--unpaced", env=env, cwd=tmp_path) as first:
        assert first.wait() == 0
    assert first.count_notices("compiling") == len(first.errors) == 1

    with BackgroundCommand("demo", "--unpaced", env=env, cwd=tmp_path) as second:
        assert second.wait() == 0
    assert second.count_notices("rendered") == len(second.errors) == 1
    assert_events_paired(second.lines)
    detected = {(line["source"], line["label"]) for line in second.lines}
    assert detected == {(str(demo), "X"), (str(demo), "O")}
    assert first.count_events("start") == 2 * second.count_events("start")

    with BackgroundCommand("track", demo, env=env, cwd=tmp_path) as tracking:
        assert tracking.wait() == 0
    assert {len(line["keypoints"]) for line in tracking.lines} == {17}
