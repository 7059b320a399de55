"""Building the column model from the shards' sample."""

from collections.abc import Mapping
from dataclasses import replace

import numpy as np
import pyarrow as pa

from hcrf.data.sampling import by_source
from hcrf.data.tables import to_batch
from hcrf.training.folds import Fold, SourceRows
from hcrf.training.schema_rows import SCHEMA_SOURCE
from hcrf_core.model import CoreModel
from hcrf_core.sources.coefficients import default_coefficients
from hcrf_core.sources.column_model import ColumnModel, Hints
from hcrf_core.sources.examples import Examples, column_values
from hcrf_core.sources.kinds import common_kinds


def with_columns(
    model: CoreModel,
    sample: list[pa.Table],
    hints: Mapping[str, Hints],
    folds: list[Fold],
    old: ColumnModel | None = None,
    correcting: bool = False,
) -> tuple[CoreModel, list[Fold]]:
    """Give the model and each fold's a column model.

    Sources that are new to the `old` one are marked as corrections. If the rows are only
    `correcting` it, they all are, and its examples are kept.
    """
    sources = {name: rows for name, rows in by_source(sample[0]) if name != SCHEMA_SOURCE}
    examples = _examples(model, sources)
    marked = examples
    if old:
        usual = np.isin(examples.sources, old.examples.sources[~old.examples.corrected])
        marked = replace(examples, corrected=~usual | correcting)
        if correcting:
            return _with_examples(model, Examples.joined([old.examples, marked]), hints, old), folds
    done = []
    for fold in folds:
        if fold.unseen:
            own = examples.where(~examples.from_sources(fold.unseen))
        else:
            own = _examples(model, {s: fold.training[s] for s in sources if s in fold.training})
        core = _with_examples(replace(fold.model, vectors=model.vectors), own, hints)
        done.append(replace(fold, model=core))
    return _with_examples(model, marked, hints), done


def _examples(model: CoreModel, sources: SourceRows) -> Examples:
    values = {name: column_values(to_batch(rows, labelled=True)) for name, rows in sources.items()}
    return Examples.of_sources(values, model.vectors)


def _with_examples(
    model: CoreModel, examples: Examples, hints: Mapping[str, Hints], old: ColumnModel | None = None
) -> CoreModel:
    model = model.with_labels(examples.labels)
    assert model.reference is not None
    defaults = default_coefficients("vectors" if model.vectors else "no_vectors")
    if old and old.vectors is not model.vectors:
        examples, old = examples.without_words(), None
    columns = ColumnModel(
        list(model.states.field_labels),
        model.reference.repeats,
        examples,
        common_kinds(model.vectors),
        old.coefficients if old else defaults,
        model.vectors,
    )
    return replace(model, columns=columns).with_hints(hints)
