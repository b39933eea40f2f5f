"""The import rules of CONTRIBUTING.md, and the absence of import-time cost and side effects."""

import ast
import subprocess
import sys

import pytest

import depthsign
from support.paths import ROOT

PACKAGE_PREFIXES = {
    "app": "depthsign.",
    "detect": "depthsign.detect.",
    "stream": "depthsign.stream.",
    "training": "depthsign.training.",
}
ALLOWED_PACKAGES = {
    "app": ("depthsign.",),
    "detect": ("depthsign.detect.",),
    "stream": ("depthsign.detect.", "depthsign.stream."),
    "training": ("depthsign.detect.", "depthsign.stream.readers.", "depthsign.training."),
}
# A package has base modules, subpackages, and top modules. Top modules import anything in their
# package. The rest import base modules and the subpackages listed here ("*" is any importer).
TOP_MODULES = {
    "app": {"__init__", "__main__", "cli"},
    "detect": {"detector"},
    "stream": {"diagnosis", "event_stream", "frame_iterator", "supervisor"},
    "training": {"photo_pipeline", "trainer", "build_*"},
}
ALLOWED_SUBPACKAGES = {
    "app": {"commands": {"terminal", "web", "workflows"}, "workflows": {"terminal", "web"}},
    "detect": {
        "cascade": {"dartboard"},
        "gestures": {"body"},
        "model": {"cascade"},
        "people": {"body", "gestures"},
    },
    "stream": {
        "base": {"readers"},
        "cameras": {"readers"},
        "nodes": {"cameras", "recording", "transport"},
        "outputs": {"transport"},
        "recording": {"readers"},
    },
    "training": {
        "*": {"labels"},
        "body": {"synthetic"},
        "cascade": {"photos"},
        "depth": {"synthetic"},
        "gestures": {"body", "synthetic"},
        "hog": {"photos"},
        "recipes": {"body", "cascade", "depth", "gestures", "hog", "photos", "synthetic"},
        "recordings": {"depth", "gestures"},
    },
}
IO_MODULES = ("zmq.", "socket.", "time.", "datetime.", "subprocess.", "multiprocessing.")
MAX_MODULES_PER_DIRECTORY = 17


def find_imports(package):
    """Yield (path relative to the package, imported name with a trailing dot)."""
    for path in (ROOT / package).rglob("*.py"):
        relative_path = path.relative_to(ROOT / package)
        for node in ast.walk(ast.parse(path.read_bytes())):
            if isinstance(node, ast.Import):
                yield from ((relative_path, f"{alias.name}.") for alias in node.names)
            elif isinstance(node, ast.ImportFrom):
                assert not node.level, f"{path} has a relative import"
                yield from ((relative_path, f"{node.module}.{alias.name}.") for alias in node.names)


def get_layer(package, name):
    """Return "top", "base", or `name` for a subpackage; None if `package` has no such member."""
    if (ROOT / package / name / "__init__.py").exists():
        return name
    if not (path := ROOT / package / f"{name}.py").exists():
        return None
    return "top" if any(path.match(f"{top}.py") for top in TOP_MODULES[package]) else "base"


def is_import_allowed(package, importer, imported):
    importer_layer, rules = get_layer(package, importer), ALLOWED_SUBPACKAGES[package]
    allowed = {None, "base", importer_layer}
    allowed = allowed.union(*(rules.get(key, ()) for key in ("*", importer, importer_layer)))
    return importer_layer == "top" or get_layer(package, imported) in allowed


def run_python(*arguments):
    command = [sys.executable, *arguments]
    return subprocess.run(command, capture_output=True, text=True, check=True)


@pytest.mark.parametrize("package", PACKAGE_PREFIXES)
def test_imports_follow_the_layers(package):
    prefix = PACKAGE_PREFIXES[package]
    imports = [
        (path, name) for path, name in find_imports(package) if name.startswith("depthsign.")
    ]
    violations = [
        f"{package}/{path} imports {name[:-1]}"
        for path, name in imports
        if not name.startswith(ALLOWED_PACKAGES[package])
        or not is_import_allowed(
            package, path.parts[0].removesuffix(".py"), name.removeprefix(prefix).split(".")[0]
        )
    ]
    assert imports
    assert violations == []


@pytest.mark.parametrize(
    ("package", "importer", "imported"),
    [("detect", "hog", "cascade"), ("detect", "depth", "detector"), ("app", "options", "web")],
)
def test_layer_check_rejects_a_violation(package, importer, imported):
    assert not is_import_allowed(package, importer, imported)


def test_detect_uses_no_socket_clock_or_process():
    assert [row for row in find_imports("detect") if row[1].startswith(IO_MODULES)] == []


def test_directories_stay_small():
    counts = {
        directory: sum(name.endswith(".py") and not name.startswith("__") for name in names)
        for root in (*PACKAGE_PREFIXES, "benchmarks", "tests")
        for directory, _, names in (ROOT / root).walk()
    }
    assert {key: count for key, count in counts.items() if count > MAX_MODULES_PER_DIRECTORY} == {}


def test_help_imports_no_heavy_library():
    report = run_python("-X", "importtime", "-m", "depthsign", "--help").stderr
    imported = {line.split()[-1] for line in report.splitlines()}
    assert "click" in imported
    assert not imported & {"aiohttp", "cv2", "matplotlib", "numba", "numpy", "rich", "scipy", "zmq"}


@pytest.mark.parametrize("name", depthsign.__all__)
def test_public_name_resolves(name):
    assert getattr(depthsign, name).__doc__


@pytest.mark.parametrize("package", PACKAGE_PREFIXES)
def test_module_level_code_changes_no_global_setting(package):
    settings = (
        "environ",
        "filterwarnings",
        "simplefilter",
        "setLevel",
        "setLogLevel",
        "basicConfig",
    )
    statements = [
        f"{path}: {ast.unparse(statement)}"
        for path in (ROOT / package).rglob("*.py")
        for statement in ast.parse(path.read_bytes()).body
        if not isinstance(statement, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef)
        and any(getattr(node, "attr", None) in settings for node in ast.walk(statement))
    ]
    assert statements == []
