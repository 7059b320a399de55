"""A few whole rows for each kind of mistake, as they were labelled and as they should have been."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pyarrow as pa

from hcrf.data.tables import locate_row
from hcrf.inference.output import lay_out, to_arrow
from hcrf_core.base.hashing import text_key
from hcrf_core.crf.metrics import Comparison
from hcrf_core.crf.prediction import Prediction, output_fields
from hcrf_core.model import CoreModel
from hcrf_core.text.batch import Batch

_EACH = 2


@dataclass(frozen=True)
class Mistake:
    """Fields are as in the output and the input of `label`, each with a flag `wrong`."""

    key: int  # A hash of the row and the kind, so that the choice does not depend on the workers.
    place: str
    source: str | None
    predicted: list[dict[str, Any]]
    gold: list[dict[str, Any]]


MistakeKind = tuple[
    str, str, str | None
]  # "fields" or "tokens", the gold label, and the predicted one.
Mistakes = dict[MistakeKind, list[Mistake]]


def merge_mistakes(total: Mistakes, more: Mistakes) -> None:
    for kind, found in more.items():
        by_key = {mistake.key: mistake for mistake in found + total.get(kind, [])}
        total[kind] = [by_key[key] for key in sorted(by_key)[:_EACH]]


def find_mistakes(
    model: CoreModel, rows: pa.Table, batch: Batch, prediction: Prediction, comparison: Comparison
) -> Mistakes:
    """Token mistakes are taken only from rows whose fields are all right."""
    columns = lay_out(model, batch, prediction, 0.0, np.ones(len(batch.texts), bool))
    predicted, keys = to_arrow(columns["fields"]), batch.keys()
    shown = output_fields(batch, prediction, prediction.fields, model.states)
    differs = comparison.fields.gold != comparison.fields.predicted
    wrong_guesses = set(np.append(shown.output_index, -1)[comparison.guesses[differs]].tolist())
    wrong_gold = set(comparison.origins[differs].tolist())

    def flagged(fields: pa.ListScalar, first: int, wrong: set[int]) -> list[dict[str, Any]]:
        return [field | {"wrong": i in wrong} for i, field in enumerate(fields.as_py(), first)]

    def mistake(row: int, key: int) -> Mistake:
        return Mistake(
            key,
            locate_row(rows, row),
            rows["source"][row].as_py(),
            flagged(predicted[row], shown.offsets[row], wrong_guesses),
            flagged(rows["fields"][row], batch.rows[row], wrong_gold),
        )

    found: Mistakes = {}
    for level, outcomes in [("fields", comparison.fields), ("tokens", comparison.tokens)]:
        wrong = (outcomes.gold != outcomes.predicted) & (outcomes.gold >= 0)
        if level == "tokens":
            wrong &= comparison.right[outcomes.rows] & (outcomes.predicted >= 0)
        pairs = np.column_stack([outcomes.gold, outcomes.predicted])[wrong]
        names, row_of = [*outcomes.names, None], outcomes.rows[wrong]
        for gold, guess in np.unique(pairs, axis=0).tolist():
            these = row_of[(pairs == (gold, guess)).all(axis=1)]
            kind = level, outcomes.names[gold], names[guess]
            lowest, at = np.unique(keys[these] ^ text_key(repr(kind)), return_index=True)
            found[kind] = list(map(mistake, these[at[:_EACH]].tolist(), lowest.tolist()))
    return found
