"""Many strings as offsets into one buffer of UTF-8, which is how Arrow holds them."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from hcrf_core.base.arrays import Bytes, Ints, Keys, offsets_of, sizes_of
from hcrf_core.base.hashing import SEED, distinct, key_of, mix
from hcrf_core.base.jit import kernel


@dataclass(frozen=True)
class Strings:
    """String `i` is `data[offsets[i]:offsets[i + 1]]`. The bytes must be valid UTF-8."""

    offsets: Ints  # int64
    data: Bytes

    @classmethod
    def of(cls, texts: Iterable[str]) -> "Strings":
        encoded = [text.encode() for text in texts]
        sizes = np.fromiter(map(len, encoded), np.int64, len(encoded))
        return cls(offsets_of(sizes), np.frombuffer(bytearray().join(encoded), np.uint8))

    @classmethod
    def cut(cls, data: Bytes, starts: Ints, ends: Ints) -> "Strings":
        """Copy the given pieces of a buffer."""
        offsets = offsets_of(ends - starts)
        pieces = np.empty(offsets[-1], np.uint8)
        _copy(data, starts, offsets, pieces)
        return cls(offsets, pieces)

    @classmethod
    def concatenate(cls, parts: Sequence["Strings"]) -> "Strings":
        sizes = np.concatenate([sizes_of(part.offsets) for part in parts])
        data = np.concatenate([part.data[part.offsets[0] : part.offsets[-1]] for part in parts])
        return cls(offsets_of(sizes), data)

    def __len__(self) -> int:
        return len(self.offsets) - 1

    def __getitem__(self, index: int) -> str:
        return self.data[self.offsets[index] : self.offsets[index + 1]].tobytes().decode()

    def tolist(self) -> list[str]:
        data = self.data.tobytes()
        return [data[start:end].decode() for start, end in pairwise(self.offsets.tolist())]

    def keys(self) -> Keys:
        """A hash of each string."""
        keys = np.full(len(self), SEED)
        mix_strings(np.arange(len(self) + 1), self.offsets, self.data, keys)
        return keys

    def take(self, indices: Ints) -> "Strings":
        return Strings.cut(self.data, self.offsets[indices], self.offsets[indices + 1])

    def distinct(self) -> tuple["Strings", Ints]:
        """The distinct strings in order of appearance, and each string's index among them."""
        ids, firsts = distinct(self.data, self.offsets[:-1], self.offsets[1:])
        return (self if len(firsts) == len(ids) else self.take(firsts)), ids


@kernel
def mix_strings(rows: Ints, offsets: Ints, data: Bytes, keys: Keys) -> None:
    """Extend each row's key by its strings."""
    for row in range(len(keys)):
        for i in range(rows[row], rows[row + 1]):
            keys[row] = mix(keys[row], key_of(data[offsets[i] : offsets[i + 1]]))


@kernel
def _copy(data: Bytes, starts: Ints, offsets: Ints, out: Bytes) -> None:
    for i in range(len(starts)):
        source, target = data[starts[i] :], out[offsets[i] : offsets[i + 1]]
        for j in range(len(target)):
            target[j] = source[j]
