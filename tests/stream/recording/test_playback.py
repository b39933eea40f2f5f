import pytest

from depthsign import Frame
from depthsign.stream.recording.playback import PlaybackClock


@pytest.mark.parametrize(
    ("times", "expected_s"),
    [
        ([0, 0.03, 0.06, 3600, 3600.5], 0.5),
        ([0, 0.03, 0.06, 2.5], 0),
        ([0, 3600, 7200], 0),
        ([0, 0.03, 0.9], 0.9),
        ([0, 0.5, 2.5, 4.5], 4.5),
    ],
)
def test_gaps_are_skipped_and_slow_frame_rates_are_kept(times, expected_s, monkeypatch):
    monkeypatch.setattr("time.perf_counter", lambda: 100.0)
    clock = PlaybackClock()
    delays_s = [clock.compute_delay_s(Frame([[1000]], 60, time)) for time in [*times, times[-1]]]
    assert delays_s[-2:] == pytest.approx([expected_s] * 2, abs=1 / 29)
