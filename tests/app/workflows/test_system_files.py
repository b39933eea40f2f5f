"""The service definitions. Their commands are run here; launchd and Task Scheduler are not."""

import os
import plistlib
import sys
from xml.etree import ElementTree

from click.testing import CliRunner

from depthsign.cli import cli
from support.live_runs import XO, BackgroundCommand, posix_only


def print_file(option):
    result = CliRunner().invoke(cli, ["doctor", option])
    assert result.exit_code == 0
    return result.stdout


def read_task_field(task, name):
    return task.find(f".//{{*}}{name}").text


@posix_only
def test_both_services_run_the_config_in_the_home_directory(tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    job = plistlib.loads(print_file("--launchd-plist").encode())
    task = ElementTree.fromstring(print_file("--windows-task"))
    python, *arguments = job["ProgramArguments"]
    assert read_task_field(task, "Command") == f'"{python}"' and os.access(python, os.X_OK)
    assert read_task_field(task, "Arguments").split() == arguments
    assert read_task_field(task, "WorkingDirectory") == job["WorkingDirectory"] == str(tmp_path)
    assert job["KeepAlive"] and read_task_field(task, "ExecutionTimeLimit") == "PT0S"

    (tmp_path / "depthsign.toml").write_text(f"source = '{XO}'\nunpaced = true\nonly = 'X'")
    assert arguments[:3] == ["-P", "-m", "depthsign"]
    with BackgroundCommand(*arguments[3:], cwd=tmp_path) as run:
        assert run.wait() == 0
    assert run.count_events("start") == 1


def test_a_path_with_markup_stays_text(monkeypatch):
    monkeypatch.setattr(sys, "executable", python := r"C:\R&D <é>\{x}\python.exe")
    text = print_file("--windows-task")
    assert text.isascii()
    assert read_task_field(ElementTree.fromstring(text), "Command") == f'"{python}"'
    assert plistlib.loads(print_file("--launchd-plist").encode())["ProgramArguments"][0] == python
