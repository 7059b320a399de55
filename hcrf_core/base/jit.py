"""How the engine's functions are compiled.

Compiled code never allocates: Python wrappers hand it every array. That lets Numba leave out
reference counting, which would otherwise cost more than the arithmetic of a short field.
"""

import hashlib
import logging
import os
import tempfile
from collections.abc import Callable
from functools import cache
from pathlib import Path
from typing import Any, TypeVar, cast

import numba
import numpy as np
from numba.core import event
from numba.extending import register_jitable

Function = TypeVar("Function", bound=Callable[..., Any])

# No fastmath: -inf marks what is forbidden.
OPTIONS = {"_nrt": False, "error_model": "numpy"}
INLINED = {**OPTIONS, "forceinline": True, "no_cfunc_wrapper": True}


def helper(function: Function) -> Function:
    """Make a function callable from kernels, into which it is inlined."""
    return cast(Function, register_jitable(**INLINED)(function))


def kernel(function: Function) -> Function:
    """Compile a function on its first call, and keep the result on disk."""
    # Numba checks only the kernel's own file, but helpers and constants from other files are
    # compiled into it too. The name of the cache file therefore includes a hash of them all.
    function.__qualname__ += f"_{source_digest()}"
    compiler = numba.njit(cache=True, nogil=True, no_cfunc_wrapper=True, **OPTIONS)
    try:
        return cast(Function, compiler(function))
    except RuntimeError:  # Neither the installation nor the home folder can be written.
        numba.config.CACHE_DIR = os.environ.setdefault("NUMBA_CACHE_DIR", tempfile.mkdtemp())
        return cast(Function, compiler(function))


@cache
def source_digest(root: Path = Path(__file__).parents[1]) -> str:
    """A hash of every source file of the core, which is all that a kernel can depend on."""
    sources = b"\0".join(path.read_bytes() for path in sorted(root.rglob("*.py")))
    return hashlib.sha256(sources).hexdigest()[:16]


class _CompileNotice(event.Listener):
    """Explains the pause, once, when a kernel is not in the cache."""

    given = False

    def on_start(self, compilation: event.Event) -> None:
        module = compilation.data["dispatcher"].py_func.__module__
        if not self.given and module.startswith("hcrf_core"):
            self.given = True
            logging.getLogger("hcrf").info("Compiling for this machine; later runs skip this.")

    def on_end(self, compilation: event.Event) -> None:
        pass


event.register("numba:compile", _CompileNotice())


@helper
def unsigned_range(start: int, stop: int) -> range:
    """Return a range of unsigned indices, which spares Numba its check for negative ones.

    Use them only to index: arithmetic that mixes signed and unsigned integers can give floats.
    """
    return range(np.uint64(start), np.uint64(stop))
