"""Add the shards' results in a fixed order, since a floating-point sum depends on the order."""

from collections.abc import Callable, Sequence
from typing import Any, TypeVar

FAN_IN = 4

Part = TypeVar("Part")


def add(*parts: tuple[Any, ...]) -> tuple[Any, ...]:
    """Add tuples element by element, from left to right, leaving them unchanged."""
    return tuple(sum(rest, start=first) for first, *rest in zip(*parts, strict=True))


def reduce_tree(parts: Sequence[Part], combine: Callable[..., Part]) -> Part:
    """Combine runs of `FAN_IN` neighbours, level by level, until one part is left."""
    while len(parts) > 1:
        runs = [parts[start : start + FAN_IN] for start in range(0, len(parts), FAN_IN)]
        parts = [combine(*run) if len(run) > 1 else run[0] for run in runs]
    return parts[0]
