import os
import sys
from typing import NamedTuple

import pytest
from hypothesis import settings

from depthsign.cli import main
from support.paths import FIXTURES, SHARED

pytest_plugins = ["support.browsing"]

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=60, database=None)
settings.load_profile("seeded")


class CommandOutput(NamedTuple):
    stdout: str
    stderr: str


@pytest.fixture(scope="session")
def shared():
    """The directory of public data beside the checkout."""
    if not SHARED.is_dir():
        pytest.skip("needs the public data in ../shared")
    return SHARED


@pytest.fixture(scope="session")
def fixtures():
    """The directory of rendered recordings and their labels."""
    return FIXTURES


@pytest.fixture
def run_cli(monkeypatch, capsys, tmp_path):
    """Run `depthsign` in this process, in `tmp_path`, and assert its exit status."""
    monkeypatch.chdir(tmp_path)

    def run_cli(*arguments, expected_status=0):
        monkeypatch.setattr(sys, "argv", ["depthsign", *map(str, arguments)])
        with pytest.raises(SystemExit) as exit_info:
            main()
        output = CommandOutput(*capsys.readouterr())
        assert (exit_info.value.code or 0) == expected_status, output.stderr
        return output

    return run_cli


def pytest_sessionfinish(session):
    """Fail the run on any skipped test if DEPTHSIGN_TESTS_FORBID_SKIPS is set."""
    if hasattr(session.config, "workerinput"):
        return
    skipped = session.config.pluginmanager.get_plugin("terminalreporter").stats.get("skipped")
    if skipped and os.environ.get("DEPTHSIGN_TESTS_FORBID_SKIPS"):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
