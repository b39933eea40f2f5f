"""The documentation's commands, Python snippets and links."""

import ast
import re
import shlex
import shutil
import socket
import subprocess
import sys
from importlib import import_module
from itertools import islice, pairwise, takewhile

import click
import pytest
from PIL import Image

import depthsign
from depthsign.cli import cli
from depthsign.training.labels import Label, write_labels
from support.live_runs import TIMEOUT_S
from support.paths import FIXTURES, ROOT
from support.recording_formats import save_mcap

PAGES = {
    path.relative_to(ROOT).as_posix(): path.read_text("utf-8")
    for path in sorted([*ROOT.glob("*.md"), *ROOT.glob("docs/*.md")])
}
# The other commands need a camera, a browser or a training run, so they are only parsed.
OFFLINE_COMMANDS = ("detect", "evaluate", "export", "info", "keys", "replay", "track")
OUTPUT_FLAGS = ("-o", "--draw", "--picture")


def find_code_blocks(page, language):
    return re.findall(rf"^ *```{language}\n(.*?)^ *```", PAGES[page], re.MULTILINE | re.DOTALL)


def find_commands(page):
    """Yield the arguments of each `depthsign` command in the page's shell blocks."""
    for line in "".join(find_code_blocks(page, "sh")).replace("\\\n", " ").splitlines():
        if match := re.search(r"(?:^|&& |uv run )depthsign (.*)", line.strip()):
            words = shlex.split(match[1], comments=True)
            yield list(takewhile(lambda word: not re.match(r"[|>&;]|2>", word), words))


def parse_command(group, context, arguments):
    """Raise `click.UsageError` unless the options and their values are valid."""
    name, command, remaining = group.resolve_command(context, list(arguments))
    if isinstance(command, click.Group):
        parse_command(command, click.Context(command, context), remaining)
    else:
        command.make_context(name, remaining, context)


@pytest.fixture(scope="module")
def sample_directory(tmp_path_factory):
    """A short labelled recording and a photo, in the directories that examples name."""
    directory = tmp_path_factory.mktemp("samples")
    clip = save_mcap(directory / "clip.mcap", islice(depthsign.read(FIXTURES / "xo.mcap"), 25, 37))
    write_labels(directory / "labels.csv", [Label(clip, "X", first=0, last=11)])
    Image.linear_gradient("L").resize((128, 96)).save(directory / "photo.jpg")
    for name, files in [
        ("fixtures", ["clip.mcap", "labels.csv"]),
        ("footage", ["clip.mcap"]),
        ("photos", ["photo.jpg"]),
    ]:
        (directory / name).mkdir()
        for file in files:
            shutil.copy(directory / file, directory / name)
    return directory


@pytest.fixture
def udp_address():
    """A socket for the snippets' outputs, so that they reach no other program."""
    with socket.socket(type=socket.SOCK_DGRAM) as receiver:
        receiver.bind(("127.0.0.1", 0))
        yield f"127.0.0.1:{receiver.getsockname()[1]}"


@pytest.fixture
def working_directory(page, sample_directory, tmp_path):
    """The samples, with a copy for each recording, photo and config file that `page` names."""
    shutil.copytree(sample_directory, tmp_path, dirs_exist_ok=True)
    code = "".join(find_code_blocks(page, "(?:sh|python)"))
    for stem, suffix in re.findall(r"""(?<!Writer\()[ "]([\w-]+)\.(mcap|jpg|toml)\b""", code):
        sample = {"mcap": "clip.mcap", "jpg": "photo.jpg"}.get(suffix)
        content = (sample_directory / sample).read_bytes() if sample else b""
        (tmp_path / f"{stem}.{suffix}").write_bytes(content)
    return tmp_path


@pytest.mark.parametrize("page", [page for page in PAGES if any(find_commands(page))])
def test_shell_commands_parse_and_offline_ones_run(page, run_cli, working_directory):
    for arguments in find_commands(page):
        file_names = [word for word in arguments if re.search(r"\.[a-z]\w*$|/$", word)]
        parse_command(cli, click.Context(cli), arguments)
        outputs = {word for flag, word in pairwise(arguments) if flag in OUTPUT_FLAGS}
        has_inputs = all((working_directory / name).exists() for name in {*file_names} - outputs)
        if arguments[0] in OFFLINE_COMMANDS and has_inputs:
            run_cli(*arguments)


@pytest.mark.parametrize("page", PAGES)
def test_inline_commands_use_existing_options(page):
    context = click.Context(cli)
    for name, arguments in re.findall(r"`depthsign ([a-z]+)([^`]*)`", PAGES[page]):
        command = cli.get_command(context, name)
        assert command, name
        commands = [command, *getattr(command, "commands", {}).values()]
        flags = {
            flag
            for each in commands
            for option in each.get_params(context)
            for flag in (*option.opts, *option.secondary_opts)
        }
        assert set(re.findall(r"--[a-z-]+", arguments)) <= {*flags, "--help"}


@pytest.mark.parametrize("page", [page for page in PAGES if find_code_blocks(page, "python")])
def test_python_snippets_run(page, working_directory, udp_address):
    script = "".join(find_code_blocks(page, "python"))
    script = re.sub('"(kinect|realsense)"', '"clip.mcap"', script)
    script = re.sub(r'"[\w.-]+:[0-9]{4,5}"', f'"{udp_address}"', script)
    command = [sys.executable, "-c", script]
    result = subprocess.run(
        command, cwd=working_directory, capture_output=True, text=True, timeout=3 * TIMEOUT_S
    )
    assert result.returncode == 0, result.stderr


@pytest.mark.parametrize("page", [p for p in PAGES if find_code_blocks(p, "python no-run")])
def test_hardware_snippets_compile_and_import_existing_names(page):
    for block in find_code_blocks(page, "python no-run"):
        for node in ast.walk(ast.parse(block)):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("depthsign"):
                assert all(hasattr(import_module(node.module), name.name) for name in node.names)
        assert set(re.findall(r"\bdepthsign\.(\w+)\(", block)) <= set(depthsign.__all__)


@pytest.mark.parametrize("page", PAGES)
def test_relative_links_resolve(page):
    for target, anchor in re.findall(r"\]\((?!\w+:)([^)#]*)#?([^)]*)\)", PAGES[page]):
        path = (ROOT / page).parent / target if target else ROOT / page
        assert path.exists(), target
        if anchor:
            headings = re.findall(r"^#+ (.*)", path.read_text("utf-8").lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", text).replace(" ", "-") for text in headings]


def test_readme_links_every_page():
    assert [page for page in PAGES if f"({page})" not in PAGES["README.md"]] == ["README.md"]
