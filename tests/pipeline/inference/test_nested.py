"""Gathering nested columns, against Arrow's `take`."""

import numpy as np
import pyarrow as pa
import pytest

from hcrf.data.arrays import take
from hcrf.inference.nested import LabelColumn, ListColumn, NullableColumn, gather, to_arrow
from hcrf_core.base.arrays import offsets_of
from hcrf_core.base.strings import Strings


def random_lists(rng, count, depth=2):
    offsets = offsets_of(rng.integers(3, size=count))
    size, names = offsets[-1], list(rng.permutation(["a", "bb", "é"])[: rng.integers(4)])
    items = {
        "text": NullableColumn(
            Strings.of("é" * n for n in rng.integers(3, size=size)), rng.random(size) < 0.7
        ),
        "label": LabelColumn(names, rng.integers(-1, len(names), size)),
        "confidence": rng.random(size),
    }
    if depth > 1:
        items["spans"] = NullableColumn(random_lists(rng, size, 1), rng.random(size) < 0.7)
    return ListColumn(offsets, items)


@pytest.mark.parametrize("seed", range(20))
def test_rows_of_several_parts_come_out_in_the_order_asked_for(seed):
    rng = np.random.default_rng(seed)
    parts = [random_lists(rng, count) for count in rng.integers(1, 6, size=3)]
    whole = pa.chunked_array(map(to_arrow, parts))
    rows = rng.permutation(len(whole))
    expected = whole.take(rows).to_pylist()
    assert to_arrow(gather(parts, rows, rows + 1)).to_pylist() == expected
    assert take(whole, rows).to_pylist() == expected
