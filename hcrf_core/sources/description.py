"""Describing a column by a sample of its values, and a name by its words, as unit vectors.

The dot product of two descriptions is their similarity, from about 0 to 1.
"""

import re
from collections.abc import Sequence
from itertools import chain, filterfalse, islice, pairwise

import numpy as np

from hcrf_core.base.arrays import Floats, Ints, offsets_of
from hcrf_core.features.word_vectors import SIZE, WordVectors

VALUES = 32  # A column is described by its first values, so give them in random order.
CHARACTERS = 100  # A longer value is described by its start.

# Each part of a description, with its size and its weight. Stored models depend on these.
PARTS = {
    "characters": (2048, 1.0),
    "shape": (512, 0.7),
    "numbers": (72, 0.6),
    "lengths": (32, 0.5),
    "words": (SIZE, 1.2),
}
_BOUNDS = offsets_of(np.array([size for size, _ in PARTS.values()])).tolist()
SLICES = {name: slice(*ends) for name, ends in zip(PARTS, pairwise(_BOUNDS), strict=True)}
WIDTH = _BOUNDS[-1]

_NUMBER = re.compile(r"\d{1,3}(?:,\d{3}){1,4}(?!\d)|\d{1,15}(?:\.\d{1,6})?")
PLACEHOLDER = re.compile(r"[\s?.*/_–—-]*(?:n/?a|null|nan|unknown|tb[ad])?[\s.]*", re.IGNORECASE)
_RUNS = re.compile(r"([aAx])\1+|9+")
_CAPTION = re.compile(r"([^\W\d][^:\d]{1,30}):\s+(?=\S)")
_WORDS = re.compile(r"[A-Z]+(?![a-z])|[A-Z]?[^\W\dA-Z_]+|\d+")
_MEANINGLESS = re.compile(r"(?:\b(?:[a-z]|\d+|col|column|field|var|attr|unnamed)\b ?)*")
_MULTIPLIER = np.uint64(0x9E3779B97F4A7C15)
_START, _END = "\x02", "\x03"


class _CharacterClasses(dict[int, str]):
    """A table for `str.translate` that writes letters as A, a or x, and digits as 9."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        letter = "A" if character.isupper() else "a" if character.islower() else "x"
        self[code] = "9" if character.isdigit() else letter if character.isalpha() else character
        return self[code]


_CLASSES = _CharacterClasses()


def describe_columns(columns: Sequence[Sequence[str]], vectors: WordVectors | None) -> Floats:
    """float32 (columns, WIDTH): describe each list of values. An empty list gets zeros."""
    cut = ([" ".join(text[:CHARACTERS].split()) for text in _telling(some)] for some in columns)
    samples = [split_caption(sample)[1] for sample in cut]
    texts, count = list(chain.from_iterable(samples)), len(samples)
    column = np.arange(count).repeat([len(sample) for sample in samples])
    shapes = [_RUNS.sub(_shorten_run, text.translate(_CLASSES)) for text in texts]
    parts = {
        "characters": _n_grams([text.lower() for text in texts], column, count, 2, 2048),
        "shape": _n_grams(shapes, column, count, 1, 512),
        "numbers": _numbers(texts, column, count),
        "lengths": _lengths(samples, texts, column),
        "words": _sum_by(column, vectors.embed(texts), count)
        if vectors
        else np.zeros((count, SIZE)),
    }
    weighted = [unit_rows(parts[name]) * weight for name, (_, weight) in PARTS.items()]
    return unit_rows(np.hstack(weighted))


def _telling(values: Sequence[str]) -> Sequence[str]:
    """Return the first values that are not placeholders such as `n/a`, if there are any."""
    return list(islice(filterfalse(PLACEHOLDER.fullmatch, values), VALUES)) or values[:VALUES]


def split_caption(values: Sequence[str]) -> tuple[str, Sequence[str]]:
    """Take a caption that most values start with, such as `Price: `, off them. Returns both."""
    found = _CAPTION.match(values[0]) if len(values) > 1 else None
    if not found or 2 * sum(value.startswith(found[0]) for value in values) <= len(values):
        return "", values
    return found[1], [value.removeprefix(found[0]) for value in values]


def describe_table(columns: Floats) -> Floats:
    """(1, WIDTH): describe a source by the mean of its columns' descriptions."""
    return unit_rows(columns.sum(axis=0, keepdims=True))


def column_name(name: str, values: Sequence[str]) -> str:
    """Return the words of a column's name, or else of its values' caption, or else "".

    A name such as `col_3`, `B` or `Unnamed: 0` counts as no name.
    """
    words = name_words(name)
    return name_words(split_caption(values[:VALUES])[0]) if _MEANINGLESS.fullmatch(words) else words


def name_words(name: str) -> str:
    """Spell a name as lower-case words, so that `artistName` and `Artist_name` are equal."""
    return " ".join(_WORDS.findall(name)).casefold()


def describe_names(names: Sequence[str], vectors: WordVectors | None) -> Floats:
    """float32 (names, any): describe each name or phrase by its spelling and its meaning."""
    words = [name_words(name) for name in names]
    spelling = unit_rows(_n_grams(words, np.arange(len(words)), len(words), 3, 1024))
    described = np.hstack([spelling, vectors.embed(words)]) if vectors else spelling
    return unit_rows(described * np.array([bool(text) for text in words])[:, None])


def unit_rows(rows: Floats) -> Floats:
    """Scale each row to length 1, in float32. A row of zeros stays as it is."""
    rows = rows.astype(np.float32, copy=False)
    return rows / np.maximum(np.sqrt(np.einsum("ij,ij->i", rows, rows)), 1e-12)[:, None]


def _shorten_run(run: re.Match[str]) -> str:
    """Write a run of letters as two, and a run of digits as one character for its length."""
    return run[0][:2] if run[1] else chr(0xE000 + len(run[0]))


def _n_grams(texts: list[str], column: Ints, count: int, shortest: int, size: int) -> Floats:
    """Return the square roots of each column's hashed counts of n-grams, for n up to four."""
    joined = "".join([f"{_START}{text}{_END}" for text in texts])
    codes = np.frombuffer(joined.encode("utf-32-le"), np.uint32).astype(np.uint64)
    text_of = np.arange(len(texts)).repeat([len(text) + 2 for text in texts])
    keys, cells = np.zeros(len(codes), np.uint64), []
    for n in range(1, 5):
        keys = (keys[: len(codes[n - 1 :])] + codes[n - 1 :]) * _MULTIPLIER
        keys ^= keys >> np.uint64(29)
        if n >= shortest:
            owner = text_of[: len(keys)]
            cell = column[owner] * size + ((keys >> np.uint64(32)) % np.uint64(size)).astype(int)
            cells.append(cell[owner == text_of[n - 1 :]])
    counts = np.bincount(np.concatenate(cells), minlength=count * size)
    return np.sqrt(counts.astype(np.float32)).reshape(count, size)


def _numbers(texts: list[str], column: Ints, count: int) -> Floats:
    """Return a smooth histogram of the values' first numbers, with finer bins for years."""
    found = [_NUMBER.search(text) for text in texts]
    numbers = np.array([float(match[0].replace(",", "")) if match else np.nan for match in found])
    bins = [
        _bumps(np.log10(numbers + 0.1), -1, 6.5, 51),
        _bumps(numbers, 1650, 2030, 20),
        np.isnan(numbers)[:, None],
    ]
    return np.sqrt(_sum_by(column, np.nan_to_num(np.hstack(bins)), count))


def _lengths(samples: list[Sequence[str]], texts: list[str], column: Ints) -> Floats:
    """Return smooth histograms of the values' lengths, and of the share that are distinct."""
    characters = np.log([len(text) + 1 for text in texts])
    words = np.log([text.count(" ") + 1 for text in texts])
    distinct = np.array([len(set(some)) / len(some) if len(some) > 3 else -9 for some in samples])
    bins = [_bumps(characters, 0.5, 4.7, 16), _bumps(words, 0, 3, 10)]
    bins.append(_bumps(distinct[column], 0, 1, 6))
    return np.sqrt(_sum_by(column, np.hstack(bins), len(samples)))


def _bumps(values: Floats, low: float, high: float, count: int) -> Floats:
    """(values, count): the weight of each value in each of some evenly spaced Gaussian bins."""
    distances = (values[:, None] - low) * ((count - 1) / (high - low)) - np.arange(count)
    return np.exp(-np.minimum(distances**2, 60.0))


def _sum_by(column: Ints, rows: Floats, count: int) -> Floats:
    """Add up the rows of each column. They must be sorted by column."""
    sums = np.zeros((count, rows.shape[1]), np.float32)
    filled, starts = np.unique(column, return_index=True)
    sums[filled] = np.add.reduceat(rows, starts) if len(rows) else 0
    return sums
