"""The error type for problems that the user can correct."""


class InputError(ValueError):
    """Invalid input or usage. Its one-line message names the value, the cause and the remedy."""
