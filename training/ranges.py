"""Range validation for a trainer's options."""

from depthsign.detect.errors import InputError


def check_range(option: str, value: float, minimum: float, maximum: float) -> None:
    """Validate a numeric option.

    Args:
        option: The option's name, for the message.
        value: Its value.
        minimum: The lowest valid value.
        maximum: The highest valid value.

    Raises:
        InputError: `value` is out of range, or NaN.
    """
    if not minimum <= value <= maximum:
        raise InputError(f"{option} {value:g} is out of range; give {minimum:g} to {maximum:g}")
