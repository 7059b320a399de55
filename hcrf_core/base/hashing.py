"""64-bit keys and hash tables. Models store these keys: changing `mix` changes the file format."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hcrf_core.base.arrays import Ints, Keys
from hcrf_core.base.jit import helper, kernel

ABSENT = np.uint64(0)
SEED = np.uint64(0x243F6A8885A308D3)
_ODD = np.uint64(0x9E3779B97F4A7C15)
_HALF = np.uint64(32)


@helper
def mix(key: np.uint64, value: Any) -> np.uint64:
    """Extend a key by one integer."""
    product = np.multiply(key ^ np.uint64(value), _ODD)
    return product ^ (product >> _HALF)


@helper
def key_of(items: NDArray[Any]) -> np.uint64:
    key = SEED
    for item in items:
        key = mix(key, item)
    return mix(key, len(items))


def text_key(text: str) -> np.uint64:
    """Hash a Python string to the same key that `key_of` gives its code points."""
    key = int(SEED)
    for item in [*map(ord, text), len(text)]:
        key = (key ^ item) * int(_ODD) % 2**64
        key ^= key >> 32
    return np.uint64(key)


def _empty_table(size: int) -> Ints:
    return np.full(2 << size.bit_length(), -1, np.int32)


def distinct(data: NDArray[Any], starts: Ints, ends: Ints) -> tuple[Ints, Ints]:
    """Number the distinct `data[start:end]` in order of appearance.

    Returns each piece's number, and each number's first piece. Pieces are compared in full.
    """
    ids, firsts = np.empty(len(starts), np.int64), np.empty(len(starts), np.int64)
    count = _distinct(data, starts, ends, _empty_table(len(starts)), ids, firsts)
    return ids, firsts[:count]


@kernel
def _distinct(
    data: NDArray[Any], starts: Ints, ends: Ints, table: Ints, ids: Ints, firsts: Ints
) -> int:
    count, mask = 0, len(table) - 1
    for i in range(len(starts)):
        piece = data[starts[i] : ends[i]]
        slot = np.int64(key_of(piece) >> _HALF) & mask
        while table[slot] >= 0:
            other = firsts[table[slot]]
            if _same(piece, data[starts[other] : ends[other]]):
                break
            slot = (slot + 1) & mask
        if table[slot] < 0:
            table[slot], firsts[count] = count, i
            count += 1
        ids[i] = table[slot]
    return count


@helper
def _same(a: NDArray[Any], b: NDArray[Any]) -> bool:
    if len(a) != len(b):
        return False
    i = 0
    while i < len(a) and a[i] == b[i]:
        i += 1
    return i == len(a)


class KeyIndex:
    """A hash table that gives keys consecutive ids in the order added. `ABSENT` gets none."""

    def __init__(self, keys: Keys | None = None) -> None:
        self._count = 0
        self._keys = np.empty(0, np.uint64)
        self.table = _empty_table(0)
        if keys is not None:
            self._reserve(len(keys))
            self.add(keys)

    @property
    def keys(self) -> Keys:
        return self._keys[: self._count]

    def add(self, keys: Keys) -> Ints:
        """Add the keys that are new, and return every key's id, or -1 for `ABSENT`."""
        ids, done = np.empty(len(keys), np.int32), 0
        while True:
            taken, self._count = _add(self.table, self._keys, self._count, keys[done:], ids[done:])
            done += taken
            if done == len(keys):
                return ids
            self._reserve(4 * self._count + 1024)

    def find(self, keys: Keys) -> Ints:
        """Return each key's id, or -1 if it was never added."""
        ids = np.empty(keys.shape, np.int32)
        _find(self.table, self._keys, keys.reshape(-1), ids.reshape(-1))
        return ids

    def _reserve(self, size: int) -> None:
        old = self.keys
        self._count, self._keys, self.table = 0, np.empty(size, np.uint64), _empty_table(size)
        self.add(old)


@helper
def slot_of(table: Ints, known: Keys, key: np.uint64) -> int:
    """Return the hash table's slot for `key`: the one with its id, or else the first free one."""
    mask = len(table) - 1
    slot = np.int64(key >> _HALF) & mask
    while table[slot] >= 0 and known[table[slot]] != key:
        slot = (slot + 1) & mask
    return slot  # type: ignore[return-value]


@kernel
def _add(table: Ints, known: Keys, count: int, keys: Keys, ids: Ints) -> tuple[int, int]:
    """Number keys until `known` is full. Returns how many were taken, and the new count."""
    for i in range(len(keys)):
        slot = slot_of(table, known, keys[i])
        if table[slot] < 0 and keys[i] != ABSENT:
            if count == len(known):
                return i, count
            table[slot], known[count] = count, keys[i]
            count += 1
        ids[i] = table[slot]
    return len(keys), count


@kernel
def _find(table: Ints, known: Keys, keys: Keys, ids: Ints) -> None:
    for i in range(len(keys)):
        ids[i] = -1 if keys[i] == ABSENT else table[slot_of(table, known, keys[i])]
