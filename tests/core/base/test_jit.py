"""The key under which compiled kernels are cached."""

import shutil
from pathlib import Path

import numba
import pytest

import hcrf_core
from hcrf_core.base.jit import source_digest
from hcrf_core.base.simd import add_rows


def test_the_digest_changes_with_any_file_of_the_core(tmp_path):
    core = Path(shutil.copytree(Path(hcrf_core.__file__).parent, tmp_path / "core"))
    uncached_digest, files = source_digest.__wrapped__, list(core.rglob("*.py"))
    digests = [uncached_digest(core)]
    assert digests == [source_digest()]
    for file in files:
        file.write_bytes(file.read_bytes() + b"\n")
        digests.append(uncached_digest(core))
    assert len(set(digests)) == len(files) + 1 > 1


@pytest.mark.skipif(numba.config.DISABLE_JIT, reason="Nothing is cached without the compiler.")
def test_a_kernels_cache_file_is_named_after_the_digest():
    assert source_digest() in add_rows._cache._impl.filename_base
