"""`depthsign doctor`: camera diagnosis, and system files for this installation."""

import json
import sys
from typing import Any

import click

from depthsign import options
from depthsign.terminal.formatting import replace_control_characters

STATUS_COLOURS = {"ok": "green", "note": "yellow", "fault": "red"}


@click.command()
@click.argument("source", default="kinect")
@click.option("--udev-rules", "file_type", flag_value="udev", help="Print udev rules for a Kinect.")
@click.option(
    "--systemd-unit", "file_type", flag_value="systemd", help="Print a service for Linux."
)
@click.option(
    "--launchd-plist", "file_type", flag_value="launchd", help="Print a service for macOS."
)
@click.option(
    "--windows-task", "file_type", flag_value="windows", help="Print a boot task for Windows."
)
@options.reading
def doctor(source: str, file_type: str | None, **values: Any) -> int:
    """Diagnose why a camera does not work on this machine.

    SOURCE is kinect (the default), kinect:N or realsense. The exit status is 1 if no frame came.
    """
    if file_type:
        from depthsign.workflows.system_files import FORMATTERS

        click.echo(FORMATTERS[file_type](), nl=False)
        return 0
    from depthsign.stream.diagnosis import diagnose_camera
    from depthsign.stream.source import normalize_source_name

    has_frame = False
    reading = options.reading.select_values(values)
    for finding in diagnose_camera(normalize_source_name(source), **reading):
        has_frame = finding.check == "frame" and finding.status != "fault"
        if not sys.stdout.isatty():
            click.echo(json.dumps(vars(finding)))
            continue
        status = click.style(f"{finding.status:5}", fg=STATUS_COLOURS[finding.status])
        click.echo(f"{status}  {finding.check:11}  {replace_control_characters(finding.detail)}")
        if finding.remedy:
            click.echo(f"{'':20}{replace_control_characters(finding.remedy)}")
    return 0 if has_frame else 1
