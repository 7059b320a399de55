"""Adding up rows of scores."""

from hcrf_core.arrays import Floats, Ints
from hcrf_core.jit import kernel
from hcrf_core.simd import WIDTH, add_to, load


@kernel
def add_rows(target: Floats, to: Ints, source: Floats, rows: Ints) -> None:
    """target[to[i]] += source[rows[i]], for each i in turn."""
    for i in range(len(rows)):
        for at in range(0, source.shape[1], WIDTH):
            add_to(target[to[i]], at, load(source[rows[i]], at))
