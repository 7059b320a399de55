"""Comparing a prediction with gold labels.

Fields match on exact label and boundaries, white space aside. Spans are runs of tokens with one
label inside a field. A gold label that the model lacks counts as wrong, and so does a field that is
left alone. What has no gold label is not scored.
"""

from dataclasses import dataclass

import numpy as np

from hcrf_core.base.arrays import (
    Bools,
    Floats,
    Ints,
    count_in,
    offsets_of,
    owners,
    renumbering,
    select,
)
from hcrf_core.crf.labelled_fields import find_labelled_fields
from hcrf_core.crf.prediction import Fields, Prediction
from hcrf_core.crf.states import OUTSIDE, UNKNOWN, States
from hcrf_core.text.batch import BETWEEN, Batch, FieldBounds, locate_fields

NOTHING = -1  # In an outcome: no such item on this side.
LEFT_ALONE = "(left alone)"  # In outcomes, this stands for the label of a field that got none.


@dataclass(frozen=True)
class Outcomes:
    """Gold and predicted items paired by their boundaries. Labels index `names`."""

    names: list[str]
    rows: Ints
    gold: Ints
    predicted: Ints


@dataclass(frozen=True)
class Comparison:
    fields: Outcomes
    tokens: Outcomes  # every token with a gold label, `O` too
    spans: Outcomes
    field_tokens: Outcomes  # every token, by the label of its field
    origins: Ints  # by field outcome: the gold field's index in the batch, or -1
    guesses: Ints  # by field outcome: the predicted field's index, or -1
    confidences: Floats  # by field outcome; NaN where no label was predicted
    lacked: Bools  # by field outcome: whether the model lacks the gold label
    scored: Bools  # by row: whether it has a gold field label
    right: Bools  # by row: whether all its field outcomes agree
    lost_spans: Ints  # fields of the batch with a span in which no token starts


def compare(
    batch: Batch, prediction: Prediction, states: States, min_confidence: float | None = None
) -> Comparison:
    lexed, located = locate_fields(batch, segment=prediction.origin is None)
    gold_fields = find_labelled_fields(batch, lexed.strings, located)
    field_names = list(dict.fromkeys([*states.field_labels, *gold_fields.field_names, LEFT_ALONE]))
    token_names = list(dict.fromkeys([*states.shown_labels, *gold_fields.token_names]))
    gold_fields = gold_fields.renumbered(field_names, token_names)
    gold_labels, between = gold_fields.labels[gold_fields.distinct_of], field_names.index(BETWEEN)
    alone = field_names.index(LEFT_ALONE)
    guess, predicted = _as_output(prediction, located, min_confidence, between, alone)

    # From here on, tokens are numbered in row order, and a repeated field counts each time.
    gold_at, guess_at = (offsets_of(side.stops - side.firsts) for side in (located, guess))
    gold_field, guess_field = owners(gold_at), owners(guess_at)
    row_of = owners(located.rows)[gold_field]
    gold_tokens = gold_fields.token_labels[select(gold_fields.offsets, gold_fields.distinct_of)[0]]
    renumbered = renumbering(states.shown_labels, token_names)
    guess_tokens = np.full(len(guess_field), NOTHING)
    guess_tokens[(predicted >= 0)[guess_field]] = renumbered[
        np.minimum(prediction.token_labels, len(renumbered) - 1)
    ]
    guess_tokens[(guess.labels == alone)[guess_field]] = NOTHING

    # A gold field that cuts a token cannot be matched.
    nonspace = located.token_nonspace
    exact = (nonspace[located.firsts] == located.nonspace_starts) & (
        nonspace[located.stops] == located.nonspace_ends
    )
    known = gold_labels != UNKNOWN
    gold = np.flatnonzero(known & (gold_labels != between))
    guesses = np.flatnonzero(
        (count_in(guess_at, ~known[gold_field]) == 0) & (guess.labels != between)
    )
    ours, theirs = _pair(
        gold_at[gold],
        np.where(exact, gold_at[1:], -1)[gold],
        guess_at[guesses],
        guess_at[guesses + 1],
    )
    ours, theirs = np.append(gold, -1)[ours], np.append(guesses, -1)[theirs]
    counted = (ours >= 0) | (_at(guess.labels, theirs) != alone)
    ours, theirs = ours[counted], theirs[counted]
    rows = np.maximum(_at(owners(located.rows), ours), _at(owners(guess.offsets), theirs))
    fields = Outcomes(field_names, rows, _at(gold_labels, ours), _at(guess.labels, theirs))

    labelled, judged = gold_tokens != UNKNOWN, known[gold_field]
    tokens = Outcomes(token_names, row_of[labelled], gold_tokens[labelled], guess_tokens[labelled])
    by_field = gold_labels[gold_field][judged], guess.labels[guess_field][judged]
    outside = token_names.index(OUTSIDE)
    gold_spans = _runs(gold_tokens, gold_field, labelled, outside)
    guess_spans = _runs(guess_tokens, guess_field, labelled, outside)
    a, b = _pair(*gold_spans, *guess_spans)
    a, b = _at(gold_spans[0], a), _at(guess_spans[0], b)
    spans = Outcomes(
        token_names, row_of[np.maximum(a, b)], _at(gold_tokens, a), _at(guess_tokens, b)
    )

    scored = count_in(located.rows, known & (gold_labels != between)) > 0
    wrong = np.bincount(rows[fields.gold != fields.predicted], minlength=len(batch)) > 0
    return Comparison(
        fields,
        tokens,
        spans,
        Outcomes(field_names, row_of[judged], *by_field),
        _at(located.origin, ours),
        _at(predicted, theirs),
        np.append(guess.confidences, np.nan)[theirs],
        fields.gold >= len(states.field_labels),
        scored,
        scored & ~wrong,
        gold_fields.lost_spans,
    )


def _as_output(
    prediction: Prediction,
    located: FieldBounds,
    min_confidence: float | None,
    between: int,
    alone: int,
) -> tuple[Fields, Ints]:
    """Return the predicted fields, with the label `alone` on those that the output leaves alone.

    Given fields that the prediction lacks, since they are pinned to no label, are put back. The
    second result gives each field's index in the prediction, or -1 for those.
    """
    fields, predicted = prediction.fields, np.arange(len(prediction.fields.labels))
    left = prediction.left_alone(min_confidence) & (fields.labels != between)
    labels = np.append(np.where(left, alone, fields.labels), alone)
    confidences = np.append(np.where(left, np.nan, fields.confidences), np.nan)
    bounds = fields.offsets, fields.firsts, fields.stops
    if prediction.origin is not None and len(prediction.origin) < len(located.origin):
        at = prediction.origin.searchsorted(located.origin)
        predicted = np.where(_at(prediction.origin, at) == located.origin, at, -1)
        bounds = located.rows, located.firsts, located.stops
    return Fields(*bounds, labels[predicted], confidences[predicted]), predicted


def _at(values: Ints, indices: Ints) -> Ints:
    """Return `values[indices]`, with `NOTHING` for an index of -1 or one just past the end."""
    return np.append(values, NOTHING)[indices]


def _runs(labels: Ints, field_of: Ints, judged: Bools, outside: int) -> tuple[Ints, Ints]:
    """Where each run of one label inside a field starts and stops, among the judged tokens."""
    labels = np.where(judged, labels, NOTHING)
    changes = np.ones(len(labels) + 1, bool)
    changes[1:-1] = (labels[1:] != labels[:-1]) | (field_of[1:] != field_of[:-1])
    cuts = np.flatnonzero(changes)
    real = (labels[cuts[:-1]] != NOTHING) & (labels[cuts[:-1]] != outside)
    return cuts[:-1][real], cuts[1:][real]


def _pair(starts: Ints, stops: Ints, other_starts: Ints, other_stops: Ints) -> tuple[Ints, Ints]:
    """An outer join of two ordered lists of ranges: indices into each, -1 where it has none."""
    at = other_starts.searchsorted(starts)
    same = (_at(other_starts, at) == starts) & (_at(other_stops, at) == stops) & (stops >= 0)
    spare = np.flatnonzero(np.bincount(at[same], minlength=len(other_starts)) == 0)
    ours = np.concatenate([np.arange(len(starts)), np.full(len(spare), -1)])
    return ours, np.concatenate([np.where(same, at, -1), spare])
