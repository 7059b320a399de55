"""How the engine's functions are compiled.

Compiled code never allocates: Python wrappers hand it every array. That lets Numba leave out
reference counting, which would otherwise cost more than the arithmetic of a short field.
"""

import logging
import os
import sys
import tempfile
import zlib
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

_modules_with_helpers = {"hcrf_core.simd", "hcrf_core.semiring"}


def helper(function: Function) -> Function:
    """Make a function callable from kernels, into which it is inlined."""
    _modules_with_helpers.add(function.__module__)
    return cast(Function, register_jitable(**INLINED)(function))


def kernel(function: Function) -> Function:
    """Compile a function on its first call, and keep the result on disk."""
    # Numba notices changes to a kernel's own file only, so name the cache after its helpers too.
    function.__qualname__ += f"_{zlib.crc32(b''.join(_helper_sources(function.__module__))):x}"
    compiler = numba.njit(cache=True, nogil=True, no_cfunc_wrapper=True, **OPTIONS)
    try:
        return cast(Function, compiler(function))
    except RuntimeError:  # Neither the installation nor the home folder can be written.
        numba.config.CACHE_DIR = os.environ.setdefault("NUMBA_CACHE_DIR", tempfile.mkdtemp())
        return cast(Function, compiler(function))


@cache
def _helper_sources(name: str) -> list[bytes]:
    module = sys.modules[name]
    used = {getattr(value, "__module__", None) for value in vars(module).values()}
    sources = [Path(str(module.__file__)).read_bytes()]
    for other in sorted(_modules_with_helpers.intersection(used) - {name}):
        sources += _helper_sources(other)
    return sources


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
def span(start: int, stop: int) -> range:
    """A range of indices known not to be negative, which spares Numba a test at each use.

    They are unsigned: use them to index, not to compute.
    """
    return range(np.uint64(start), np.uint64(stop))
