"""Every speed benchmark, each with its peer in the same run, as Markdown. Leave the machine idle.

    python -m venv peers && peers/bin/pip install dlib-bin opencv-contrib-python-headless
    python benchmarks/all.py --peers peers/bin/python [--mediapipe PYTHON] [--opencv DIR] [NAME...]

--mediapipe adds body tracking; see bodies/speed.py. --opencv, the directory of
`opencv_traincascade`, adds cascade training; see cascade_training.py.
"""

import subprocess
import sys
from pathlib import Path

from harness import photo_timing as timing


def main():
    parser = timing.create_parser(__doc__, needs_peers=True)
    parser.add_argument("--mediapipe", metavar="PYTHON")
    parser.add_argument("--opencv", metavar="DIR")
    parser.add_argument("names", metavar="NAME", nargs="*", help="run only these")
    arguments = parser.parse_args()
    data = ["--data", arguments.data]
    peers = [*data, "--peers", arguments.peers]
    options_by_name = dict.fromkeys(("depth", "cascades", "faces"), peers)
    if arguments.mediapipe:
        options_by_name["bodies/speed"] = [*peers, "--mediapipe", arguments.mediapipe]
    if arguments.opencv:
        options_by_name["cascade_training"] = [*data, "--opencv", arguments.opencv]
    options_by_name |= {"live": [], "page": [], "startup": [], "batches": data, "readers": data}
    if unknown := set(arguments.names) - set(options_by_name):
        parser.error(f"no benchmark {unknown.pop()}; choose from {', '.join(options_by_name)}")
    for name in arguments.names or options_by_name:
        print(f"\n## {name}\n", flush=True)
        script = Path(__file__).parent / f"{name}.py"
        subprocess.run([sys.executable, script, *options_by_name[name]], check=True)


if __name__ == "__main__":
    main()
