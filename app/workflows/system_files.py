"""udev rules, and service definitions that start this installation at boot as the current user."""

import plistlib
import sys
from getpass import getuser
from pathlib import Path
from xml.sax.saxutils import escape

DATA_DIRECTORY = Path(__file__).parents[1] / "data"


def format_systemd_unit() -> str:
    """Return a systemd unit that reads /etc/depthsign.toml."""
    python = sys.executable.translate({ord("%"): "%%", ord('"'): '\\"', ord("\\"): "\\\\"})
    template = (DATA_DIRECTORY / "depthsign.service").read_text()
    return template.format(user=getuser(), python=python)


def format_launchd_plist() -> str:
    """Return a macOS launch daemon that reads ~/depthsign.toml."""
    arguments = ["-P", "-m", "depthsign", "run", "--wait", "--config", "depthsign.toml"]
    job = {
        "Label": "depthsign",
        "UserName": getuser(),
        "WorkingDirectory": str(Path.home()),
        "ProgramArguments": [sys.executable, *arguments],
        "KeepAlive": True,
        "ProcessType": "Interactive",  # other types have their CPU and I/O throttled
        "StandardErrorPath": str(Path.home() / "Library" / "Logs" / "depthsign.log"),
    }
    return plistlib.dumps(job).decode()


def format_windows_task() -> str:
    """Return a Task Scheduler definition that reads depthsign.toml in the user's home directory."""
    values = {"user": getuser(), "python": sys.executable, "directory": str(Path.home())}
    template = (DATA_DIRECTORY / "depthsign-task.xml").read_text()
    text = template.format_map({name: escape(value) for name, value in values.items()})
    # ASCII survives any code page that PowerShell decodes the pipe with.
    return text.encode("ascii", "xmlcharrefreplace").decode()


FORMATTERS = {
    "udev": (DATA_DIRECTORY / "60-depthsign.rules").read_text,
    "systemd": format_systemd_unit,
    "launchd": format_launchd_plist,
    "windows": format_windows_task,
}
