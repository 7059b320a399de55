"""Reading the values of several columns at once, each in its own format."""

from collections import Counter
from collections.abc import Callable

import numpy as np
import pyarrow as pa

from hcrf.values.reader import Evidence, Format, Reader
from hcrf_core.base.arrays import Ints


def read_columns(
    reader: Reader, texts: pa.StringArray, columns: Ints, settle: Callable[[int, Evidence], Format]
) -> tuple[pa.Array, Ints]:
    """Return the texts' values and problems. `columns` numbers each text's column, from 0.

    `settle` is given each column's number and the evidence of its texts, and returns its format.
    """
    parsed = reader.parse(texts)
    evidence: list[Evidence] = [Counter() for _ in range(columns.max(initial=-1) + 1)]
    for names, codes, rows in parsed.clues:
        keys, counts = np.unique(columns[rows] * len(names) + codes, return_counts=True)
        for key, count in zip(keys.tolist(), counts.tolist(), strict=True):
            evidence[key // len(names)][names[key % len(names)]] += count
    return parsed.resolve([settle(*column) for column in enumerate(evidence)], columns)
