"""The One Euro filter (Casiez, Roussel and Vogel, 2012): a low-pass filter that adapts to speed."""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray


class OneEuroFilter:
    """Smooths points strongly while they are still, and hardly at all while they move.

    Args:
        minimum_cutoff_hz: The cutoff frequency at rest. Lower values reduce jitter.
        speed_gain: The increase of the cutoff, in Hz per unit of speed. Higher values reduce lag.
        velocity_cutoff_hz: The cutoff frequency of the velocity estimate.
    """

    def __init__(
        self, minimum_cutoff_hz: float, speed_gain: float, velocity_cutoff_hz: float = 1.0
    ) -> None:
        self._minimum_cutoff_hz, self._speed_gain = minimum_cutoff_hz, speed_gain
        self._velocity_cutoff_hz = velocity_cutoff_hz
        self._time_s = -math.inf
        self._previous = self._smoothed = self.velocity = np.zeros(())

    def update(self, points: NDArray[Any], time_s: float) -> NDArray[Any]:
        """Filter the next sample, and update the attribute `velocity`, in units per second.

        Args:
            points: (..., dimensions) positions; each has its own speed.
            time_s: The sample's time, later than the previous one.

        Returns:
            The smoothed positions.
        """
        step_s = max(time_s - self._time_s, 1e-6)
        velocity = (points - self._previous) / step_s
        weight = _compute_weight(self._velocity_cutoff_hz, step_s)
        self.velocity = self.velocity + weight * (velocity - self.velocity)
        speeds = np.sqrt((self.velocity * self.velocity).sum(axis=-1, keepdims=True))
        weights = _compute_weight(self._minimum_cutoff_hz + self._speed_gain * speeds, step_s)
        self._smoothed = self._smoothed + weights * (points - self._smoothed)
        self._previous, self._time_s = points, time_s
        return self._smoothed


def _compute_weight(cutoff_hz: Any, step_s: float) -> Any:
    return 1 / (1 + 1 / (2 * math.pi * cutoff_hz * step_s))
