"""Cross-validation folds of a sample of the training rows, for calibration and held-out scores.

A fold's model is fitted from zero weights, so it knows nothing of the rows that it holds out. The
sample has a bounded size, so the folds cost the same however large the training data is.
"""

from collections import Counter
from dataclasses import dataclass, replace

import numpy as np
import pyarrow as pa

from hcrf.data.sampling import by_source, sample
from hcrf.data.tables import column, keep, regroup, to_batch
from hcrf.settings.training import Settings
from hcrf.training.fitting import fitter_of
from hcrf.training.schema_rows import SCHEMA_SOURCE
from hcrf_core.model import CoreModel
from hcrf_core.sources.description import VALUES
from hcrf_core.sources.reference import Reference

# Rows by the name of their source. None stands for the rows that have no source.
SourceRows = dict[str | None, pa.Table]

_FOLDS = 3
_ITERATIONS = 30
_FAMILIAR_EVERY = 4  # A fold holds out one row in this many from each source that it trains on.
_ROWS = 1500  # The sample has about this many rows, shared equally between its sources.
_BYTES_PER_SOURCE = 20_000  # Fewer than eight sources share eight times this much text.


@dataclass(frozen=True)
class Fold:
    """A model of part of the sample, and the rest of the sample.

    model: has a `reference` of its own training rows, and is not calibrated.
    training: the rows that it was fitted to.
    unseen: whole sources that it has not seen. It is empty unless two or more sources have names.
    familiar: rows that it has not seen, from the sources that it was fitted to.
    """

    model: CoreModel
    training: SourceRows
    unseen: SourceRows
    familiar: SourceRows


def sample_sources(rows: list[pa.Table]) -> SourceRows:
    """Cut the sample of a `DataSummary` down to the rows that the folds share."""
    count = sum(1 for _ in by_source(rows[0]))
    sources: SourceRows = {}
    for source, table in by_source(sample(rows, max(_ROWS // count, VALUES))[0]):
        if sum(map(len, sources.values())) < _ROWS:
            sources[source] = next(regroup([table], _BYTES_PER_SOURCE * max(1, 8 // count)))
    return sources


def make_folds(full: CoreModel, sources: SourceRows, settings: Settings) -> list[Fold]:
    """Fit up to three folds with the feature templates of the `full` model.

    Each source that others can stand in for is `unseen` in one fold, and no row is
    `familiar` in two. A fold with nothing to learn from or to hold out is left out.
    """
    named = [source for source in _replaceable(sources) if source not in (None, SCHEMA_SOURCE)]
    several = len(named) > 1
    folds = []
    for i in range(min(_FOLDS, len(named)) if several else _FOLDS):
        unseen: SourceRows = {name: sources[name] for name in named[i::_FOLDS] if several}
        training: SourceRows = {}
        familiar: SourceRows = {}
        for name, table in sources.items():
            if name not in unseen:
                # The first row is never held out, so a source with one row is still learnt from.
                held_out = np.arange(len(table)) % _FAMILIAR_EVERY == i + 1
                held_out &= name != SCHEMA_SOURCE
                training[name] = keep(table, ~held_out)
                if held_out.any():
                    familiar[name] = keep(table, held_out)
        if (unseen or familiar) and (model := _fit(full, training, settings)):
            folds.append(Fold(model, training, unseen, familiar))
    return folds


def _replaceable(sources: SourceRows) -> list[str | None]:
    """List the sources whose labels others mostly have too. Holding out another shows nothing."""
    uses = {
        name: Counter(column(rows, "fields").flatten().field("label").drop_null().to_pylist())
        for name, rows in sources.items()
    }
    total = sum(uses.values(), Counter[str]())
    return [
        name
        for name, own in uses.items()
        if sum(count for label, count in own.items() if total[label] > count) > own.total() / 2
    ]


def reference_of(model: CoreModel, sources: SourceRows) -> Reference:
    """Describe the values that each of the model's labels has in these rows."""
    batch = to_batch(pa.concat_tables(sources.values()), labelled=True)
    return Reference.learn(batch, model.states, segment=model.graph.segment)


def _fit(full: CoreModel, rows: SourceRows, settings: Settings) -> CoreModel | None:
    with fitter_of(list(rows.values()), settings) as fitter:
        if not set(fitter.summary.labels.fields) - {"text"}:
            return None
        layout = fitter.choose_layout(full.layout.design.features, None, full.layout.design.vectors)
        iterations = min(_ITERATIONS, settings.max_iterations)
        fit = fitter.fit(
            layout, np.zeros(layout.size), fitter.penalty(layout), iterations=iterations
        )
    return replace(fit.model, reference=reference_of(fit.model, rows))
