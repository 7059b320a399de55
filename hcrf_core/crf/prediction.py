"""The result of decoding, and its conversion to the fields and spans that users see."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from hcrf_core.base.arrays import Bools, Floats, Ints, offsets_of, owners, ranges, select
from hcrf_core.base.strings import Strings
from hcrf_core.crf.states import UNKNOWN, States
from hcrf_core.text.batch import BETWEEN, Batch
from hcrf_core.text.lexer import Tokens


class Fields(NamedTuple):
    """Labelled runs of lexed tokens. List `i` holds fields `offsets[i]:offsets[i + 1]`."""

    offsets: Ints
    firsts: Ints
    stops: Ints
    labels: Ints
    confidences: Floats


@dataclass(frozen=True)
class Prediction:
    """Covers every row's tokens in order, but for empty fields and those pinned to no label."""

    tokens: Tokens
    fields: Fields  # the best labelling of each row
    confidences: Floats  # by row
    token_labels: Ints  # for each field's tokens in turn, in fields without spans too
    token_confidences: Floats
    others: list[tuple[Fields, Floats]]  # the runners-up; a probability is 0 where they run out
    # These are set only if the fields were given. They hold each field's index in the batch, and
    # the index of its first character in the lexed text.
    origin: Ints | None = None
    char_starts: Ints | None = None
    # Each field's probability of being none of the labels, if the model can tell. `fields` still
    # holds the best of the known labels.
    unknown: Floats | None = None
    known: Ints | None = None  # By lexed token: how many of its features training has seen.

    def left_alone(self, min_confidence: float | None) -> Bools:
        """Flag the fields that get no label.

        These are the fields below `min_confidence` or, without one, those that are likelier none of
        the labels than their best one.
        """
        if min_confidence is not None:
            return self.fields.confidences < min_confidence
        return self.fields.confidences < (0.0 if self.unknown is None else self.unknown)


class OutputFields(NamedTuple):
    """Fields for output. A label is `UNKNOWN`, and a confidence NaN, where there is none."""

    offsets: Ints  # by row
    texts: Strings
    labels: Ints
    confidences: Floats
    starts: Ints | None  # in the raw string
    ends: Ints | None
    output_index: Ints  # the index here of each of the prediction's fields, or -1


class OutputSpans(NamedTuple):
    offsets: Ints  # by output field
    present: Bools  # by output field
    texts: Strings
    starts: Ints
    ends: Ints
    labels: Ints
    confidences: Floats


def output_fields(
    batch: Batch, prediction: Prediction, fields: Fields, states: States
) -> OutputFields:
    """Return the fields to output: given ones with the empty ones restored, or those cut out."""
    if prediction.origin is not None:
        labels, confidences = np.full(len(batch.texts), UNKNOWN), np.full(len(batch.texts), np.nan)
        labels[prediction.origin], confidences[prediction.origin] = (
            fields.labels,
            fields.confidences,
        )
        return OutputFields(
            batch.rows, batch.texts, labels, confidences, None, None, prediction.origin
        )
    kept = (np.array(states.field_labels) != BETWEEN)[fields.labels]
    before, tokens = offsets_of(kept), prediction.tokens
    starts, ends = tokens.starts[fields.firsts[kept]], tokens.ends[fields.stops[kept] - 1]
    offsets, output_index = before[fields.offsets], np.where(kept, before[:-1], -1)
    texts, base = _cut(prediction, starts, ends), tokens.characters.offsets[owners(offsets)]
    labels, confidences = fields.labels[kept], fields.confidences[kept]
    return OutputFields(
        offsets, texts, labels, confidences, starts - base, ends - base, output_index
    )


def output_spans(prediction: Prediction, output: OutputFields, states: States) -> OutputSpans:
    """Return one span for each token of the output fields whose label has spans."""
    fields, tokens = prediction.fields, prediction.tokens
    present = (output.labels != UNKNOWN) & states.has_spans[output.labels]
    chosen = np.flatnonzero(np.append(present, False)[output.output_index])
    lexed, offsets = ranges(fields.firsts[chosen], fields.stops[chosen])
    at = select(offsets_of(fields.stops - fields.firsts), chosen)[0]
    bases = prediction.char_starts
    bases = tokens.starts[fields.firsts] if bases is None else bases
    starts, ends, base = tokens.starts[lexed], tokens.ends[lexed], bases[chosen][owners(offsets)]
    return OutputSpans(
        offsets[offsets_of(present)],
        present,
        _cut(prediction, starts, ends),
        starts - base,
        ends - base,
        prediction.token_labels[at],
        prediction.token_confidences[at],
    )


def _cut(prediction: Prediction, starts: Ints, ends: Ints) -> Strings:
    bytes_at = prediction.tokens.characters.bytes_at
    return Strings.cut(prediction.tokens.strings.data, bytes_at[starts], bytes_at[ends])
