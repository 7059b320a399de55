"""Evidence from a source's own training rows, be they many or only a few corrections.

Such a source should get the labels that those rows were given, even where its columns look more
like other labels'. It is known by its name. Two sites can have the same name, such as `items`, so
its columns must match as well. A user who corrects a model means the next crawl to follow, so for
corrected rows either sign is enough.
"""

from typing import Any

import numpy as np

from hcrf_core.base.arrays import Floats
from hcrf_core.sources.examples import NO_TABLE, Examples, source_key

# Over these ranges of similarity, a column and a whole table go from unlike to the same. A table of
# corrections has few rows, so it is less like the rest of its source.
_SAME_COLUMN, _SAME_TABLE, _SAME_AS_CORRECTED = (0.5, 0.65), (0.78, 0.88), (0.68, 0.8)
_NEAR_THE_BEST = (-0.15, -0.08)  # It may therefore be this far behind the likest table.
_CLOSEST = 0.05  # A pair counts less by a factor of e for each such step behind the best pair.
_NAME = 0.2  # A column and an example that have the same name are this much more alike.


def precedents(
    examples: Examples, targets: Floats, source: str | None, similarity: Floats, names: list[str]
) -> dict[str, Floats]:
    """Return (columns, labels) features, given the (columns, examples) `similarity` of values."""
    named = np.flatnonzero(examples.sources == source_key(source)).tolist() if source else []
    if not (named or examples.corrected.any()):
        return {}
    alike = similarity + _NAME * (np.array(names)[:, None] == [n or "\n" for n in examples.names])
    listed = examples.table_of != NO_TABLE
    tables, size = examples.table_of[listed], len(examples.tables)
    fits = np.bincount(tables, similarity.max(axis=0)[listed], size)
    fits = fits / np.bincount(tables, minlength=size).clip(1)

    def matches(table: int, share: float) -> Floats:
        own = examples.table_of == table
        return share * _matches(alike[:, own], targets[own])

    found = np.zeros((len(names), targets.shape[1]))
    for table in named:  # A later table overrules an earlier one.
        later = matches(table, examples.corrected[table] or _ramp(fits[table], _SAME_TABLE))
        found = later + found * np.maximum(1 - later.sum(axis=1, keepdims=True), 0)
    best = int(np.argmax(fits * examples.corrected))
    if best in named or not examples.corrected[best]:
        return {"same_source": found}
    share = _ramp(fits[best], _SAME_AS_CORRECTED) * _ramp(fits[best] - fits.max(), _NEAR_THE_BEST)
    return {"same_source": found, "like_corrected": matches(best, share)}


def _matches(similarity: Floats, targets: Floats) -> Floats:
    """A column takes an example's label as far as each of the two is the other's best match."""
    behind = (
        similarity.max(axis=0) + similarity.max(axis=1, keepdims=True, initial=0) - 2 * similarity
    )
    matches = _ramp(similarity, _SAME_COLUMN) * np.exp(-behind / _CLOSEST)
    return np.minimum(matches @ targets, 1.0)


def _ramp(x: Any, bounds: tuple[float, float]) -> Any:
    return np.interp(x, bounds, (0.0, 1.0))
