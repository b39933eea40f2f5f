"""Reading and editing the TOML file of `--config`, whose keys are the option names."""

import os
import re
from collections.abc import Mapping, Set
from pathlib import Path
from typing import Any

import click

from depthsign.detect.errors import InputError

MAX_BYTES = 1 << 20
BYTE_ORDER_MARK = "\ufeff"


def read_config(path: Path, context: click.Context, shared_flags: Set[str]) -> dict[str, Any]:
    """Read a config file as defaults for a command's parameters.

    Args:
        path: The TOML file.
        context: The command's context.
        shared_flags: Flags that are ignored if the command lacks them, so that one file serves
            `run` and `replay`.

    Returns:
        Values by parameter name, as command-line text.

    Raises:
        InputError: The file is unreadable, or has an unknown key or an invalid value.
    """
    parameters = {
        "--source" if flag in ("source", "sources") else flag: parameter
        for parameter in context.command.params
        for flag in parameter.opts
        if parameter.expose_value
    }
    known_flags = {*shared_flags, *(flag for flag in parameters if flag.startswith("--"))}
    defaults: dict[str, Any] = {}
    for key, value in _parse_toml(path, _read_text(path)).items():
        flag = "--" + _normalize_key(key)
        if flag not in known_flags:
            suggestion = _suggest_key(flag, value, known_flags)
            raise InputError(f"{path}: '{key}' is not an option; {suggestion}")
        if not (parameter := parameters.get(flag)) or not (arguments := _format_arguments(value)):
            continue
        name = str(parameter.name)
        if name in defaults:
            raise InputError(f"{path}: '{key}' is given twice; remove one")
        if any(re.search(r"[\x00-\x1f]", argument) for argument in arguments):
            raise InputError(
                f"{path}: '{key}' = {value!r} contains a backslash escape; "
                "put a Windows path in single quotes"
            )
        is_repeatable = parameter.multiple or parameter.nargs == -1
        defaults[name] = arguments if is_repeatable else ",".join(arguments)
        try:
            parameter.type_cast_value(context, defaults[name])
        except click.BadParameter as error:
            raise InputError(f"{path}: '{key}': {error.message}") from error
    return defaults


def update_config(path: Path, changes: Mapping[str, Any]) -> None:
    """Set options in a config file, and leave every other byte as it is.

    Args:
        path: The TOML file. It is created if it does not exist.
        changes: New values by option name. None removes the key. The value of `min-score` is a
            mapping from shape to score, which is merged into the file's thresholds.

    Raises:
        InputError: The file is not valid TOML, or cannot be read or written.
    """
    import tomlkit

    from depthsign.detect.files import write_atomically

    text = _read_text(path) if path.exists() else ""
    _parse_toml(path, text)
    prefix = BYTE_ORDER_MARK if text.startswith(BYTE_ORDER_MARK) else ""
    document = tomlkit.parse(text.removeprefix(prefix))
    keys = {_normalize_key(key): key for key in document}
    added = {}
    for name, value in changes.items():
        name = _normalize_key(name)
        key = keys.get(name)
        if name == "min-score":
            value = _merge_scores(document[key] if key else [], value)
        if key is None:
            if value not in (None, []):
                added[name] = value
        elif value is None:
            del document[key]
        else:
            _assign_value(document, key, value)

    edited = tomlkit.dumps(document)
    if added:
        newline = "\r\n" if "\r\n" in text else "\n"
        lines = tomlkit.dumps(added).replace("\n", newline)
        if re.search(r"^\s*\[", edited, re.MULTILINE):  # appended keys would join a [table]
            edited = lines + edited
        else:
            edited += lines if not edited or edited.endswith("\n") else newline + lines
    with write_atomically(path) as file:
        file.write((prefix + edited).encode())


def _normalize_key(key: str) -> str:
    return re.sub(r"[_ ]", "-", key.strip().lower())


def _read_text(path: Path) -> str:
    try:
        with path.open("rb") as file:
            data = file.read(MAX_BYTES + 1)
        if len(data) > MAX_BYTES:
            raise InputError(f"{path}: the config file is over the limit of {MAX_BYTES} bytes")
        return data.decode()
    except OSError as error:
        raise InputError(f"{path}: cannot read the config file ({error.strerror})") from error
    except UnicodeDecodeError as error:
        raise InputError(f"{path}: the config file is not UTF-8 text; save it as UTF-8") from error


def _parse_toml(path: Path, text: str) -> dict[str, Any]:
    import tomllib

    try:
        return tomllib.loads(text.removeprefix(BYTE_ORDER_MARK))
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise InputError(
            f"{path}: not valid TOML: {error}; write lines such as far = 3.5, mirror = true or "
            r"record = 'C:\footage', and begin other lines with #"
        ) from error


def _format_arguments(value: Any) -> list[str]:
    """Convert a TOML value to command-line text, so that both are validated by the same code."""
    if isinstance(value, dict):
        return [f"{name}={item}" for name, item in value.items()]
    texts = [str(item).strip() for item in (value if isinstance(value, list) else [value])]
    # Path.expanduser would also normalize the text, which is not always a path.
    return [os.path.expanduser(text) for text in texts if text]  # noqa: PTH111


def _suggest_key(flag: str, value: Any, known_flags: Set[str]) -> str:
    from difflib import get_close_matches

    if isinstance(value, dict):
        return "put the options at the top of the file, under no [heading]"
    if matches := get_close_matches(flag, known_flags, 1, 0.7):
        return f"did you mean '{matches[0][2:]}'?"
    return "use the names that --help lists, without the dashes"


def _merge_scores(current: Any, scores: Mapping[str, float]) -> Any:
    """Merge per-shape thresholds into a `min-score` value: a table, a list or a single entry."""
    if isinstance(current, Mapping):
        names = {name.casefold(): name for name in current}
        return {names.get(shape.casefold(), shape): score for shape, score in scores.items()}
    entries = list(current) if isinstance(current, list) else [current]
    # The last entry for a shape is the effective one.
    indices = {str(e).rpartition("=")[0].strip().casefold(): i for i, e in enumerate(entries)}
    for shape, score in scores.items():
        index = indices.get(shape.casefold(), len(entries))
        entries[index : index + 1] = [f"{shape}={score:g}"]
    return entries if isinstance(current, list) or len(entries) > 1 else entries[0]


def _assign_value(container: Any, key: str | int, value: Any) -> None:
    """Replace only the differing items, which keeps the comments and spacing between them."""
    current = container[key]
    if isinstance(current, dict) and isinstance(value, Mapping):
        current.update({name: item for name, item in value.items() if current.get(name) != item})
    elif isinstance(current, list) and isinstance(value, list | tuple):
        for index, item in enumerate(value[: len(current)]):
            _assign_value(current, index, item)
        while len(current) > len(value):
            current.pop()
        current.extend(value[len(current) :])
    elif current != value:
        container[key] = value
