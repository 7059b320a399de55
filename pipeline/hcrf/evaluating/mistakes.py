"""Finding a model's mistakes, and keeping a few examples of each kind."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Any

import numpy as np
import pyarrow as pa

from hcrf.data.tables import locate_row
from hcrf.errors import InputError
from hcrf.inference.labeller import Labeller
from hcrf.inference.nested import to_arrow
from hcrf.inference.output import output_columns
from hcrf_core.base.arrays import Ints
from hcrf_core.base.hashing import text_key
from hcrf_core.crf.metrics import Comparison, compare
from hcrf_core.crf.prediction import Prediction, output_fields
from hcrf_core.model import CoreModel
from hcrf_core.text.batch import Batch, RowError

_EXAMPLES = 3  # The number of examples of each confusion in an evaluation.
_REPORT_ROWS = 2  # The number of rows for each kind of mistake in the HTML report.

# The level ("fields" or "tokens"), the gold label and the predicted label. A label is None where
# the other side has an item with other boundaries.
MistakeKind = tuple[str, str | None, str | None]


@dataclass(frozen=True)
class ComparedBatch:
    """Labelled rows with a model's prediction for them, compared with their gold labels."""

    rows: pa.Table
    batch: Batch
    prediction: Prediction
    model: CoreModel
    min_confidence: float | None
    comparison: Comparison

    def mistakes(self, level: str) -> Iterator[tuple[MistakeKind, Ints, Ints]]:
        """Yield each kind of mistake, with its positions in the level's outcomes and their rows."""
        outcomes = getattr(self.comparison, level)
        wrong, names = np.flatnonzero(outcomes.gold != outcomes.predicted), [*outcomes.names, None]
        pairs = np.column_stack([outcomes.gold[wrong], outcomes.predicted[wrong]])
        for gold, predicted in np.unique(pairs, axis=0).tolist():
            items = wrong[(pairs == (gold, predicted)).all(axis=1)]
            yield (level, names[gold], names[predicted]), items, outcomes.rows[items]


def compare_batches(table: pa.Table, labeller: Labeller) -> Iterator[ComparedBatch]:
    for rows, batch, prediction, model in labeller.predictions(table):
        try:
            comparison = compare(batch, prediction, model.states, labeller.min_confidence)
        except RowError as error:
            raise InputError(f"{locate_row(rows, error.row)}: {error}.") from None
        yield ComparedBatch(rows, batch, prediction, model, labeller.min_confidence, comparison)


@dataclass(frozen=True)
class Example:
    """A row with a mistake. `field` is the gold field's position in it, from 0."""

    place: str
    source: str | None
    text: str
    field: int
    row: list[str | None]
    raw: str | None


@dataclass(frozen=True)
class MistakenRow:
    """A whole row for the report, with predicted and gold fields that have a `wrong` flag."""

    key: int  # Rows are chosen by this hash, so that the choice does not depend on the workers.
    place: str
    source: str | None
    predicted: list[dict[str, Any]]
    gold: list[dict[str, Any]]


Examples = dict[MistakeKind, list[Example]]
MistakenRows = dict[MistakeKind, list[MistakenRow]]


@dataclass
class Mistakes:
    """A few examples of each kind of mistake. `rows` is filled only for a report."""

    examples: Examples = field(default_factory=dict)
    rows: MistakenRows = field(default_factory=dict)

    @classmethod
    def of(cls, compared: ComparedBatch, whole_rows: bool) -> "Mistakes":
        return cls(_examples(compared), _mistaken_rows(compared) if whole_rows else {})

    def add(self, other: "Mistakes") -> None:
        _keep_lowest(self.examples, other.examples, "text", _EXAMPLES)
        _keep_lowest(self.rows, other.rows, "key", _REPORT_ROWS)


def _keep_lowest(
    kept: dict[MistakeKind, list[Any]], more: dict[MistakeKind, list[Any]], key: str, limit: int
) -> None:
    """Keep, for each kind, the items with the `limit` lowest distinct values of an attribute."""
    for kind, items in more.items():
        by_key = {getattr(item, key): item for item in items + kept.get(kind, [])}
        kept[kind] = [by_key[value] for value in sorted(by_key)[:limit]]


def _examples(compared: ComparedBatch) -> Examples:
    """Take evenly spaced examples of each confusion of a gold field."""
    table, batch = compared.rows, compared.batch

    def example(item: int, row: int) -> Example:
        index, first = int(compared.comparison.origins[item]), int(batch.rows[row])
        texts: list[str | None] = [batch.texts[i] for i in range(first, batch.rows[row + 1])]
        source, raw = table["source"][row].as_py(), table["text"][row].as_py()
        return Example(
            locate_row(table, row), source, batch.texts[index], index - first, texts, raw
        )

    found: Examples = {}
    for kind, items, rows in compared.mistakes("fields"):
        if kind[1] is not None:
            step = -(-len(items) // _EXAMPLES)
            found[kind] = list(map(example, items[::step].tolist(), rows[::step].tolist()))
    return found


def _mistaken_rows(compared: ComparedBatch) -> MistakenRows:
    """Take, for each kind of mistake, the rows with the lowest hashes."""
    rows, batch, model = compared.rows, compared.batch, compared.model
    prediction, comparison = compared.prediction, compared.comparison
    has_text = np.ones(len(batch.texts), bool)
    columns = output_columns(model, batch, prediction, compared.min_confidence, has_text)
    predicted, keys = to_arrow(columns["fields"]), batch.keys()
    shown = output_fields(batch, prediction, prediction.fields, model.states)
    differs = comparison.fields.gold != comparison.fields.predicted
    wrong_predicted = set(np.append(shown.output_index, -1)[comparison.guesses[differs]].tolist())
    wrong_gold = set(comparison.origins[differs].tolist())
    if prediction.origin is not None:  # Given fields are output one for one.
        wrong_predicted = wrong_gold

    def flagged(fields: pa.ListScalar, first: int, wrong: set[int]) -> list[dict[str, Any]]:
        return [each | {"wrong": i in wrong} for i, each in enumerate(fields.as_py(), first)]

    def mistake(row: int, key: int) -> MistakenRow:
        return MistakenRow(
            key,
            locate_row(rows, row),
            rows["source"][row].as_py(),
            flagged(predicted[row], shown.offsets[row], wrong_predicted),
            flagged(rows["fields"][row], batch.rows[row], wrong_gold),
        )

    found: MistakenRows = {}
    for level in ("fields", "tokens"):
        for kind, _, candidates in compared.mistakes(level):
            # A token gets no label only in a field that has none, and that is a field's mistake.
            if kind[1] is not None and not (level == "tokens" and kind[2] is None):
                lowest, at = np.unique(keys[candidates] ^ text_key(repr(kind)), return_index=True)
                chosen = candidates[at[:_REPORT_ROWS]]
                found[kind] = list(map(mistake, chosen.tolist(), lowest.tolist()))
    return found
