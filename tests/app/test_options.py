import click
import pytest

from depthsign import options
from depthsign.terminal.formatting import format_line


@click.command()
@click.argument("sources", nargs=-1)
@options.supervisor
@options.config
def command(sources, **values):
    return {"sources": sources} | options.supervisor.select_values(values)


@pytest.fixture
def parse_arguments(tmp_path):
    def parse_arguments(command_line="", config=None):
        arguments = command_line.split()
        if config is not None:
            path = tmp_path / "my.toml"
            path.write_bytes(config.encode())
            arguments += ["--config", str(path)]
        return command(arguments, standalone_mode=False)

    return parse_arguments


def test_only_given_options_are_selected(parse_arguments):
    assert parse_arguments() == {"sources": ()}
    assert parse_arguments("--hold 0 --min-score 0.4 --min-score cross=0.7 --only X,arms") == {
        "sources": (),
        "hold": 0.0,
        "min_score": 0.4,
        "shape_scores": {"cross": 0.7},
        "only": ("X", "arms"),
    }


def test_person_options_are_parsed_in_any_letter_case(parse_arguments):
    assert parse_arguments("--follow Nearest --zone 1,-0.5,2,0.5 --mount AUTO") == {
        "sources": (),
        "follow": "nearest",
        "zone": (1, -0.5, 2, 0.5),
        "mount": "auto",
    }


@pytest.mark.parametrize("command_line", ["--zone 1,2,3", "--mount 2.2", "--mount high,low"])
def test_a_malformed_number_list_names_its_option(parse_arguments, command_line):
    with pytest.raises(click.BadParameter) as raised:
        parse_arguments(command_line)
    assert command_line.split()[0] in raised.value.format_message()


@pytest.mark.parametrize(
    "config, command_line",
    [
        ('source = "a"\nmodel = "xo"\nrotate = 90', "a --model xo --rotate 90"),
        ('source = ["a", "b"]\nmirror = true', "a b --mirror"),
        ('min-score = [0.4, "cross=0.7"]', "--min-score 0.4 --min-score cross=0.7"),
        ("min_score = {cross = 0.7}", "--min-score cross=0.7"),
        ("area = [0, 0, 0.5, 1]\nonly = ['X', 'O']", "--area 0,0,0.5,1 --only X,O"),
        ('\ufeffarea = "0, 0, 0.5, 1"\r\nfar = "3"\r\n', "--area 0,0,0.5,1 --far 3"),
        ("zone = [1, -1, 2, 1]\nmount = [2.2, 20]", "--zone 1,-1,2,1 --mount 2.2,20"),
        ("follow = 'nearest'\nmount = 'auto'", "--follow nearest --mount auto"),
        ('osc = "for another command"', ""),
    ],
)
def test_a_config_file_equals_the_command_line(parse_arguments, config, command_line):
    assert parse_arguments(config=config) == parse_arguments(command_line)


def test_the_command_line_takes_precedence(parse_arguments):
    config = 'source = "a"\nmirror = true\nfar = 2\nnear = 1'
    expected = {"sources": ("b",), "mirror": False, "far": 3, "near": 1}
    assert parse_arguments("b --no-mirror --far 3", config) == expected


def test_a_terminal_gets_short_lines_with_no_updates_and_no_escapes():
    line = {"source": "a\x1b[2J", "event": "start", "id": 3, "label": "X", "shape": "cross"}
    line |= {"time": 1.467, "position": [0, 0, 2.04], "cell": [1, 2], "score": 0.98}
    expected = "   1.47 s  start  #3  X (cross)  2.0 m  cell 1,2  score 0.98  a?[2J\n"
    assert format_line(line, terminal=True) == expected
    assert "  person 2  hand left  " in format_line(line | {"person": 2, "hand": "left"}, True)
    assert format_line(line | {"event": "update"}, terminal=True) == ""
