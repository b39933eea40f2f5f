"""Recovery from damage to numba's cache."""

import importlib.util

import numba
import pytest

SOURCE = """
from depthsign.detect.jit import compile_kernel

@compile_kernel
def add_one(value):
    return value + 1
"""


def import_kernel(path):
    spec = importlib.util.spec_from_file_location("__main__", path)
    spec.loader.exec_module(module := importlib.util.module_from_spec(spec))
    return module.add_one


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
@pytest.mark.parametrize("kept_fraction", [0, 0.5])
def test_a_truncated_cache_file_is_rebuilt(suffix, kept_fraction, tmp_path, monkeypatch):
    monkeypatch.setattr(numba.config, "CACHE_DIR", str(tmp_path))
    (source_path := tmp_path / "kernel.py").write_text(SOURCE)
    assert import_kernel(source_path)(1) == 2
    [cache_path] = tmp_path.rglob(f"*.{suffix}")
    data = cache_path.read_bytes()
    cache_path.write_bytes(data[: int(len(data) * kept_fraction)])
    for expected_hit_count in (0, 1):
        kernel = import_kernel(source_path)
        assert kernel(1) == 2
        assert kernel.stats.cache_hits.total() == expected_hit_count
