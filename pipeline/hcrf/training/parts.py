"""Making spans to learn from, wherever a schema's patterns match a labelled field."""

import re
from collections.abc import Mapping, Sequence

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from hcrf.data.arrays import from_numpy, lists, strings, structs, to_numpy
from hcrf.data.tables import column, number
from hcrf.schemas.patterns import find_parts

Patterns = Mapping[str, Sequence[str]]  # By field label.


def with_parts(table: pa.Table, patterns: Patterns) -> pa.Table:
    """Fields that have spans keep them. Those that no pattern matches stay without."""
    if not patterns:
        return table
    rows = column(table, "fields")
    texts, labels, spans, names = rows.flatten().flatten()
    (label_names, label_of), choices = number(labels), [spans]
    bare, chosen = to_numpy(pc.list_value_length(spans)) == 0, np.arange(len(texts))
    for i, label in enumerate(label_names):
        if compiled := [re.compile(pattern) for pattern in patterns.get(label, ())]:
            fields = np.flatnonzero(bare & (label_of == i) & to_numpy(texts.is_valid()))
            distinct, which = number(texts.take(from_numpy(fields)))
            found = [find_parts(compiled, text) for text in distinct]
            every = [span for own in found for span in own]
            start, end = (
                from_numpy(np.array([span[k] for span in every], np.int32)) for k in (0, 1)
            )
            members = structs(start=start, end=end, label=strings([span[2] for span in every]))
            chosen[fields] = sum(map(len, choices)) + which
            choices.append(lists([len(own) for own in found], members))
    spans = pa.concat_arrays(choices).take(from_numpy(chosen))
    members = structs(text=texts, label=labels, spans=spans, name=names)
    return table.set_column(0, "fields", lists(to_numpy(pc.list_value_length(rows)), members))
