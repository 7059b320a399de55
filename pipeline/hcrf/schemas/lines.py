"""Finding the line of a key in a TOML file, which `tomllib` does not record."""

import tomllib
from bisect import bisect_left
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from hcrf.errors import InputError

Keys = tuple[str, ...]  # A path through nested tables.


@dataclass(frozen=True)
class Origin:
    """Where a schema came from. One given as a dict has no text."""

    name: str = "The schema"
    text: str = ""

    def error(self, keys: Keys, problem: str) -> InputError:
        """An error that names the file and the line on which the key is set."""
        lines = self.text.split("\n")
        line = bisect_left(range(len(lines) + 1), True, key=lambda n: _has(_head(lines, n), keys))
        where = f"line {line}" if line <= len(lines) else f"at {'.'.join(keys)}"
        return InputError(f"{self.name}, {where}: {problem}")


def _head(lines: list[str], count: int) -> dict[str, Any]:
    """What the first lines say, with the rest of a value that the last of them leaves open."""
    for end in range(count, len(lines) + 1):
        with suppress(tomllib.TOMLDecodeError):
            return tomllib.loads("\n".join(lines[:end]) + "\n")
    return {}


def _has(table: Any, keys: Keys) -> bool:
    """Whether the path exists. A key with dots may be written as nested tables."""
    if not keys:
        return True
    if not isinstance(table, dict):
        return False
    if keys[0] in table:
        return _has(table[keys[0]], keys[1:])
    outer, dot, inner = keys[0].partition(".")
    return bool(dot) and _has(table, (outer, inner, *keys[1:]))
