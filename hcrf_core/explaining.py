"""Why each field of a row got its label rather than the runner-up.

The score of a row's field labels is log Z over the token labellings that agree with them, which is

    the sum of weight x expected uses, over all weights, plus the entropy of those labellings.

The likelihood's gradient holds the expected uses. So the likelihoods of two labellings give both
the gap between their scores and each weight's part in it.
"""

from dataclasses import dataclass

import numpy as np

from hcrf_core.base.arrays import Floats, Ints
from hcrf_core.base.strings import Strings
from hcrf_core.crf.decoding import SplitRows
from hcrf_core.crf.labelled_fields import LabelledFields
from hcrf_core.crf.layout import LinkWeights
from hcrf_core.crf.likelihood import Likelihood
from hcrf_core.crf.prediction import Prediction
from hcrf_core.crf.states import UNKNOWN
from hcrf_core.model import CoreModel
from hcrf_core.text.batch import Batch

# Rival labels are ranked on the fields taken alone, which only approximates their scores in a raw
# string. So for a raw string this many of the best are then scored exactly.
_RIVALS_OF_RAW = 3


@dataclass(frozen=True)
class Contrast:
    """Compares a field's label with `rival`, keeping the boundaries and other labels fixed."""

    rival: int
    gap: float  # The log of the odds.
    weights: Ints  # The indices of the weights whose expected counts differ between the two.
    contributions: Floats  # For each of those, the weight times that difference.


def contrast(model: CoreModel, prediction: Prediction) -> list[Contrast | None]:
    """Explain each field of one row that was labelled without source evidence.

    A field's entry is None if no other label is possible.
    """
    raw, labels = prediction.origin is None, prediction.fields.labels
    order = model.reference.order if model.reference and not raw else 1.0
    weights = _with_order(model, order)
    loss, gradient = _cost(model, weights, prediction, labels)

    def against(field: int, rival: int) -> Contrast:
        changed = np.where(np.arange(len(labels)) == field, rival, labels)
        rival_loss, rival_gradient = _cost(model, weights, prediction, changed)
        contributions = weights * (rival_gradient - gradient)
        used = np.flatnonzero(np.abs(contributions) > 1e-12)
        return Contrast(rival, rival_loss - loss, used, contributions[used])

    found = []
    for field, scores in enumerate(_rival_scores(model, prediction, order)):
        rivals = np.argsort(-scores, kind="stable")[: _RIVALS_OF_RAW if raw else 1]
        contrasts = (against(field, int(rival)) for rival in rivals if scores[rival] > -np.inf)
        found.append(min(contrasts, key=lambda each: each.gap, default=None))
    return found


def _with_order(model: CoreModel, order: float) -> Floats:
    """The weights as labelling uses them, with the field chain's multiplied by `order`."""
    parts = model.potentials.parts._asdict().items()
    flags = LinkWeights(
        *(np.full(part.shape, float(name.startswith("field_"))) for name, part in parts)
    )
    weights = model.weights.copy()
    weights[model.layout.feature_weights :][model.layout.pack(flags) > 0] *= order
    return weights


def _rival_scores(model: CoreModel, prediction: Prediction, order: float) -> Floats:
    """(fields, field labels): each label's score between its neighbours; -inf for the chosen."""
    tokens, fields, parts = prediction.tokens, prediction.fields, model.potentials.parts
    bounds = tokens.starts[fields.firsts], tokens.ends[fields.stops - 1]
    texts = Strings.cut(tokens.strings.data, *(tokens.characters.bytes_at[at] for at in bounds))
    scores = SplitRows(model.potentials, Batch(fields.offsets, texts)).field_scores()
    scores += order * np.vstack([parts.field_start, parts.field_step[fields.labels[:-1]]])
    scores += order * np.vstack([parts.field_step.T[fields.labels[1:]], parts.field_end])
    scores[np.arange(len(scores)), fields.labels] = -np.inf
    return scores


def _cost(
    model: CoreModel, weights: Floats, prediction: Prediction, labels: Ints
) -> tuple[float, Floats]:
    """-log P(the predicted fields have these labels), and its gradient."""
    tokens, fields, states = prediction.tokens, prediction.fields, model.states
    likelihood = Likelihood(model.layout)
    likelihood.add(
        LabelledFields(
            strings=tokens.strings,
            rows=fields.offsets,
            distinct_of=np.arange(len(labels), dtype=np.int32),
            string_of=tokens.offsets.searchsorted(fields.firsts, "right") - 1,
            firsts=fields.firsts,
            stops=fields.stops,
            labels=labels,
            token_labels=np.full(len(prediction.token_labels), UNKNOWN),
            field_names=states.field_labels,
            token_names=states.token_labels,
            lost_spans=labels[:0],
        )
    )
    return likelihood.evaluate(weights)
