"""The three semirings in which the lattices' recursions run.

A kernel takes one of these as its first argument and is compiled once for each:

- `SCALED` sums probabilities, rescaling them when they grow too large or small. It is the fast
  one, but a kernel gives up on it when scores are too far apart for the result to be exact.
- `LOG` sums in log space. It is exact for any scores, and is the fallback for `SCALED`.
- `BEST` takes maxima of scores, for decoding.
"""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numba.extending import overload

from hcrf_core.base.jit import INLINED
from hcrf_core.base.simd import Vector, exp, log, maximum, minimum, replace


class _Scaled(NamedTuple):
    pass


class _Log(NamedTuple):
    pass


class _Best(NamedTuple):
    pass


Semiring = _Scaled | _Log | _Best
SCALED, LOG, BEST = _Scaled(), _Log(), _Best()


def _operation(scaled: Any, logarithmic: Any, best: Any = None) -> Callable[..., Any]:
    """Build an operation from its body in each semiring; `best` defaults to `logarithmic`.

    The operation takes a semiring and up to two values. In a kernel, the body is chosen at compile
    time from the semiring's type, so the choice costs nothing.
    """
    bodies = {_Scaled: scaled, _Log: logarithmic, _Best: best or logarithmic}
    # For each number of arguments: the plain Python function, and Numba's chooser of a body.
    shapes: list[tuple[Any, Any]] = [
        (
            lambda semiring: bodies[type(semiring)](semiring),
            lambda semiring: bodies[semiring.instance_class],
        ),
        (
            lambda semiring, a: bodies[type(semiring)](semiring, a),
            lambda semiring, a: bodies[semiring.instance_class],
        ),
        (
            lambda semiring, a, b: bodies[type(semiring)](semiring, a, b),
            lambda semiring, a, b: bodies[semiring.instance_class],
        ),
    ]
    plain, choose = shapes[scaled.__code__.co_argcount - 1]
    overload(plain, jit_options=INLINED, strict=False)(choose)
    return plain


def _log_add(semiring: Semiring, a: Vector, b: Vector) -> Vector:
    high = maximum(a, b)
    return high + log(1.0 + exp(minimum(a, b) - replace(high, -np.inf, 0.0)))


is_scaled = _operation(lambda semiring: True, lambda semiring: False)
zero = _operation(lambda semiring: 0.0, lambda semiring: -np.inf)

# On vectors or floats.
times = _operation(lambda semiring, a, b: a * b, lambda semiring, a, b: a + b)

# On vectors.
plus = _operation(lambda semiring, a, b: a + b, _log_add, lambda semiring, a, b: maximum(a, b))
from_score = _operation(lambda semiring, a: exp(a), lambda semiring, a: a)
to_probability = _operation(lambda semiring, a: a, lambda semiring, a: exp(a))

# On floats. The inverse of zero is taken as zero, so that impossible paths get no marginal.
plus_scalar = _operation(lambda semiring, a, b: a + b, lambda semiring, a, b: np.logaddexp(a, b))
to_score = _operation(lambda semiring, a: np.log(a) if a != 0 else -np.inf, lambda semiring, a: a)
inverse = _operation(
    lambda semiring, a: 1 / a if a != 0 else 0.0, lambda semiring, a: -a if a != -np.inf else a
)
