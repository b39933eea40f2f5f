"""A node in a child process: started, monitored from outside, and restarted with backoff."""

import os
import subprocess
import sys
import threading
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import IO, Any

from depthsign.stream.nodes import control
from depthsign.stream.nodes.node import STALL_TIMEOUT_S, Node, NodeExit, ReportCallback

BUSY_STALL_TIMEOUT_S = 10.0
"""`STALL_TIMEOUT_S` for a node that is starting or busy."""
MAX_PENDING_FRAMES = 30
"""With more input frames than this, heartbeats no longer count as progress."""
STOP_TIMEOUT_S = 2.0
"""The time that a process gets to exit before it is killed."""
KILL_TIMEOUT_S = 0.3
"""`STOP_TIMEOUT_S` for a stalled process."""
RESTART_BACKOFF_S = (0.0, 0.25, 0.5, 1.0, 2.0)
STABLE_UPTIME_S = 10.0
"""This much uptime resets the backoff."""
CHILD_ENVIRONMENT = {
    "OPENBLAS_NUM_THREADS": "1",
    # By default glibc returns each frame-sized block to the kernel, and faults its pages in again.
    "MALLOC_MMAP_THRESHOLD_": str(8 << 20),
    "MALLOC_TRIM_THRESHOLD_": str(8 << 20),
}


class ChildProcess(Node):
    """Runs `python -m depthsign node ROLE --supervised`."""

    def __init__(self, role: str, post_report: ReportCallback) -> None:
        super().__init__(role, post_report)
        self._process: subprocess.Popen[bytes] | None = None
        self._commands: SimpleQueue[control.Command] = SimpleQueue()
        self._threads: list[threading.Thread] = []
        self._has_reported = False
        self._uptime_s = self._pending_s = self._loading_s = self._stopping_s = 0.0
        self._cpu_time_s = 0.0

    def start(self, config: control.NodeConfig) -> None:
        # -P: a numpy.py in the working directory must not be imported. A separate process group
        # keeps Ctrl-C for the supervisor, and makes the system send SIGHUP to a stopped orphan.
        group_options: dict[str, Any] = {"process_group": 0}
        if sys.platform == "win32":
            group_options = {"creationflags": subprocess.CREATE_NEW_PROCESS_GROUP}
        self._process = process = subprocess.Popen(
            [sys.executable, "-P", "-m", "depthsign", "node", self.role, "--supervised"],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            env=os.environ | CHILD_ENVIRONMENT,
            **group_options,
        )
        self.pid, self.is_running, self.input_failure = process.pid, True, None
        self.stalled = self._has_reported = False
        self._silent_s = self._uptime_s = self._loading_s = self._stopping_s = 0.0
        self._cpu_time_s = 0.0
        self._commands = SimpleQueue()
        self.send_command(config)
        self._threads = [
            _start_thread(_write_commands, self._commands, process.stdin),
            _start_thread(self._read_reports, process),
        ]

    def send_command(self, command: control.Command) -> None:
        if self.is_running:
            self._commands.put(command)

    def stop(self) -> None:
        super().stop()
        if self._process and not self._has_reported:  # still importing, with no camera open
            self._process.kill()

    def terminate(self) -> None:
        if self._process:
            self._process.kill()
            with suppress(subprocess.TimeoutExpired):  # blocked in a driver, immune to signals
                self._process.wait(1)
        for thread in self._threads:
            thread.join(KILL_TIMEOUT_S)

    def handle_report(self, report: control.Report) -> None:
        super().handle_report(report)
        self._has_reported = True
        if not self.pending_frame_count:
            self._pending_s = 0.0

    def advance_time(self, step_s: float) -> None:
        if not self.is_running:
            self._restart_delay_s -= step_s
        elif self.is_stopping:
            self._stopping_s += step_s
            timeout_s = KILL_TIMEOUT_S if self.stalled else STOP_TIMEOUT_S
            if self._process and self._stopping_s >= timeout_s:
                self._process.kill()
        elif not self.finished:
            self._check_progress(step_s)

    def handle_exit(self, *, failed: bool) -> None:
        self.send_command(control.Stop())  # ends the writer thread
        self.restart_count += failed and self._uptime_s > 0
        self._restart_delay_s = RESTART_BACKOFF_S[
            min(self.failure_count, len(RESTART_BACKOFF_S) - 1)
        ]
        self._process = None
        super().handle_exit(failed=failed)

    def _check_progress(self, step_s: float) -> None:
        is_loading = self.busy or not self._has_reported
        self._silent_s += step_s
        self._loading_s = self._loading_s + step_s if is_loading else 0.0
        self._pending_s += step_s * bool(self.pending_frame_count)
        self._uptime_s += step_s * self.ready
        if self._uptime_s > STABLE_UPTIME_S:
            self.failure_count = 0
        timeout_s = STALL_TIMEOUT_S if self.ready and not self.busy else BUSY_STALL_TIMEOUT_S
        is_silent = self._silent_s > timeout_s
        # On an overloaded machine, imports outlast any timeout before a heartbeat can be sent.
        if is_silent and is_loading and self._loading_s < control.MAX_BUSY_S and self._poll_cpu():
            self._silent_s = 0.0
        elif is_silent or (
            self.ready
            and self.pending_frame_count > MAX_PENDING_FRAMES
            and self._pending_s > timeout_s
        ):
            self.stalled = True
            self.stop()

    def _poll_cpu(self) -> bool:
        """Return whether the process has used CPU time since the last call."""
        import psutil

        previous_s = self._cpu_time_s
        with suppress(psutil.Error):
            process = psutil.Process(self.pid)
            # In a virtual environment on Windows, python.exe is a launcher with one child.
            self._cpu_time_s = sum(sum(p.cpu_times()[:2]) for p in (process, *process.children()))
        return self._cpu_time_s > previous_s

    def _read_reports(self, process: subprocess.Popen[bytes]) -> None:
        assert process.stdout and process.stderr
        last_line: deque[bytes] = deque([b""], maxlen=1)
        stderr_reader = _start_thread(last_line.extend, filter(bytes.strip, process.stderr))
        with process.stdout, process.stderr:
            for line in process.stdout:
                with suppress(ValueError):  # printed before the child took over its output
                    self._post_report(self, control.decode_message(line, control.Report))
            stderr_reader.join()
        stderr_text = last_line[0].decode(errors="replace").strip()
        self._post_report(self, NodeExit(process.wait(), stderr_text))


def _write_commands(commands: SimpleQueue[control.Command], pipe: IO[bytes]) -> None:
    """Runs on a thread, because the pipe of a frozen child fills up."""
    with suppress(OSError), pipe:
        while True:
            pipe.write(control.encode_message(command := commands.get()))
            pipe.flush()
            if isinstance(command, control.Stop):
                return


def _start_thread(target: Callable[..., object], *arguments: object) -> threading.Thread:
    thread = threading.Thread(target=target, args=arguments, daemon=True)
    thread.start()
    return thread
