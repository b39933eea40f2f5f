"""The timed prompts of `teach`, and the labels that follow from them. Frames give the time."""

from collections.abc import Iterator, Sequence
from itertools import accumulate
from pathlib import Path
from typing import NamedTuple

import numpy as np

from depthsign.training.labels import NEGATIVE_LABEL, Label

_POSITION_PROMPTS = (
    "Stand about 2 m from the camera",
    "Take a step to your left",
    "Take a step closer, and keep the whole gesture in view",
    "Go to the right of the middle",
    "Take two steps back",
    "Go to the middle, and turn a little to one side",
)
_NEGATIVE_PROMPTS = (
    "Stand easy, and talk with your hands",
    "Walk around",
    "Do things that are nearly the gesture, but should not count",
    "Do what your visitors might: stretch, point, scratch your head",
    "More things that are nearly the gesture, somewhere else",
)


class Prompt(NamedTuple):
    """One instruction to the user."""

    text: str
    seconds: float
    label: str = ""
    """The label of the frames during this prompt. Unlabelled frames are not trained on."""


def build_prompts(name: str, take_count: int) -> list[Prompt]:
    """Build the prompts of one session. The same prompts serve poses and movements.

    The user rests on the same spot before and after each take, because the gesture's span and box
    are found by comparison with those frames.

    Args:
        name: The gesture's label.
        take_count: How many times to ask for it.

    Returns:
        The prompts in order: the takes, and then the negatives.
    """
    prompts = [Prompt("Get ready", 2)]
    for index in range(take_count):
        prompts += [
            Prompt(_POSITION_PROMPTS[index % len(_POSITION_PROMPTS)], 3),
            Prompt("Stand still, arms down", 2),
            Prompt(
                f"Now: {name}. Hold a pose; make a movement once and lower your arms", 3.7, name
            ),
            Prompt("Arms down, and stay there", 2.3),
        ]
    prompts.append(Prompt("From now on, do anything but the gesture", 2))
    return prompts + [Prompt(text, 5, NEGATIVE_LABEL) for text in _NEGATIVE_PROMPTS]


def compute_end_times(prompts: Sequence[Prompt]) -> list[float]:
    """Compute when each prompt ends.

    Args:
        prompts: The session's prompts.

    Returns:
        Seconds from the session's start.
    """
    return list(accumulate(prompt.seconds for prompt in prompts))


def generate_prompt_labels(
    prompts: Sequence[Prompt], times: Sequence[float], source: Path
) -> Iterator[Label]:
    """Label a session's recording.

    Args:
        prompts: The session's prompts.
        times: The time of each recorded frame, in seconds from the session's start.
        source: The recording.

    Yields:
        A row for each labelled prompt that has frames. An interrupted take has no row, because it
        may not contain the gesture.
    """
    for prompt, end_s in zip(prompts, compute_end_times(prompts), strict=True):
        first, stop = np.searchsorted(times, (end_s - prompt.seconds, end_s)).tolist()
        if prompt.label and stop > first and (stop < len(times) or prompt.label == NEGATIVE_LABEL):
            yield Label(source, prompt.label, first=first, last=stop - 1)
