"""The L-BFGS inverse Hessian, in the compact form of Byrd, Nocedal and Schnabel (1994).

The driver computes each search direction while every worker waits, so this makes few passes over
the stored vectors and keeps them in float32. The direction need not be exact, because the loss and
its gradient still are.
"""

import numpy as np

from hcrf_core.base.arrays import Floats

_PAIRS = 10


class Curvature:
    """Pairs of a step s and the change y of the gradient over it."""

    def __init__(self, size: int) -> None:
        self._memory = np.empty((_PAIRS, 2, size), np.float32)
        self._products = np.zeros((_PAIRS, 2, _PAIRS))  # [i, :, j] is s_i . y_j and y_i . y_j
        self._order: list[int] = []  # Indices into `_memory`, the oldest pair first.

    def __bool__(self) -> bool:
        return bool(self._order)

    def forget(self) -> None:
        self._order.clear()

    def learn(self, step: Floats, change: Floats) -> None:
        """Store a pair, dropping the oldest if memory is full. Skip one unless s . y > 0."""
        if step @ change > 1e-6 * np.sqrt((step @ step) * (change @ change)):
            order = self._order
            order.append(order.pop(0) if len(order) == _PAIRS else len(order))
            self._memory[order[-1], 0], self._memory[order[-1], 1] = step, change
            products = self._times(change)
            self._products[: len(order), :, order[-1]] = products
            self._products[order[-1], 1, : len(order)] = products[:, 1]

    def direction(self, gradient: Floats) -> Floats:
        """Minus the inverse Hessian times `gradient`; with no pair yet, a step of length one."""
        order = self._order
        if not order:
            return gradient / -np.sqrt(gradient @ gradient)
        sg, yg = self._times(gradient)[order].T
        sy, yy = self._products[order][:, :, order].transpose(1, 0, 2)
        sy, gamma = np.triu(sy), float(sy[-1, -1] / yy[-1, -1])
        alpha = np.linalg.solve(sy, sg)
        shares = np.empty((len(order), 2), np.float32)
        shares[order, 0] = np.linalg.solve(sy.T, gamma * (yg - yy @ alpha) - sy.diagonal() * alpha)
        shares[order, 1] = gamma * alpha
        return shares.ravel() @ self._rows() - gamma * gradient

    def _rows(self) -> Floats:
        return self._memory[: len(self._order)].reshape(2 * len(self._order), -1)

    def _times(self, vector: Floats) -> Floats:
        return (self._rows() @ vector).reshape(-1, 2).astype(np.float64)
