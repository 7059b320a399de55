"""Labelling rows: the most probable field labels, then the best token labels given those.

Fields are chosen with their tokens' labels summed out, so the labelling returned is the one
with the highest row confidence.
"""

import numpy as np

from hcrf_core.base.arrays import (
    Floats,
    Ints,
    log_softmax,
    offsets_of,
    owners,
    runs,
    select,
)
from hcrf_core.base.jit import kernel
from hcrf_core.crf.encoding import encode
from hcrf_core.crf.prediction import Fields, Prediction
from hcrf_core.crf.scoring import Potentials
from hcrf_core.crf.states import States
from hcrf_core.lattice.chain import SCORES_AT_ONCE, Chain
from hcrf_core.lattice.segmenter import Segmenter
from hcrf_core.text.batch import BETWEEN, Batch, locate_fields
from hcrf_core.text.lexer import lex


class LexedRows:
    """Rows whose field boundaries are given, cut into tokens.

    A *sequence* is a run of tokens on which the token chain runs once, and `sequence_of` gives each
    non-empty field's. Equal fields share a sequence, unless the model is a segmenting one.
    """

    def __init__(self, batch: Batch, segment: bool = False) -> None:
        tokens, located = locate_fields(Batch(batch.rows, batch.texts), segment=segment)
        self.tokens, self.located, self.batch = tokens, located, batch
        if segment:  # Features cross fields, so each field is a sequence of its own.
            self.offsets = np.append(located.firsts, len(tokens.starts))
            self.sequence_of = np.arange(len(located.firsts))
            # The fields were joined with one space after each, which shifts field i by i bytes.
            byte_starts = batch.texts.offsets - batch.texts.offsets[0]
            in_joined = byte_starts[located.origin] + located.origin
            self._char_starts = tokens.characters.bytes_at.searchsorted(in_joined)
        else:
            self.offsets, self.sequence_of = tokens.offsets, located.string_of
            self._char_starts = tokens.characters.offsets[located.string_of]


class SplitRows(LexedRows):
    """Rows whose field boundaries are given, with each field scored under every label."""

    def __init__(self, potentials: Potentials, batch: Batch) -> None:
        design = potentials.layout.design
        self._potentials, self._states = potentials, design.states
        super().__init__(batch, segment := design.graph.segment)
        tokens, located = self.tokens, self.located
        analysis = design.featurizer.analyse(tokens)
        S, F = potentials.tokens.width, len(design.states.field_labels)
        encoded = encode(potentials.layout, analysis, np.float32)
        self._known = encoded.known()
        scores = potentials.scores(
            encoded, potentials.type_scores(encoded), np.arange(len(tokens.starts))
        )
        self._scores = np.ascontiguousarray(scores[:, :S])
        log_z, self._given_field = potentials.tokens.probabilities(self._scores, self.offsets)
        if segment:
            signature, signature_features = design.segments(analysis).signatures(
                located.firsts, located.stops
            )
            log_z += (
                scores[located.firsts, S : S + F]
                + (signature_features @ potentials.parts.segment)[signature]
            )
            log_z += scores[located.stops - 1, S + potentials.fields.width :][:, :F]
            log_z[:, np.array(design.states.field_labels) == BETWEEN] = -np.inf
        log_z[:, design.states.trained_labels :] = -np.inf
        # (sequences, field labels), ignoring the neighbouring fields.
        self.log_probabilities = log_softmax(log_z)

    def field_scores(self) -> Floats:
        """(fields, field labels): each field's own log probabilities."""
        return self.log_probabilities.take(self.sequence_of, axis=0)

    def decode(self, scores: Floats, chain: Chain, k: int = 1) -> Prediction:
        """Label the fields by `chain` over `scores`, which are `field_scores` plus any evidence."""
        located, rows, scores = self.located, self.located.rows, chain.pad(scores)
        log_z, marginals = chain.probabilities(scores, rows)
        paths, totals = chain.best(scores, rows, np.zeros(len(rows) - 1, np.int64), k)
        probabilities = np.exp(np.minimum(totals - log_z, 0.0))
        field_confidences = np.minimum(marginals[np.arange(len(scores)), paths], 1.0)
        ranked = [
            (
                Fields(rows, located.firsts, located.stops, paths[r], field_confidences[r]),
                probabilities[:, r],
            )
            for r in range(k)
        ]
        return self._with_tokens(ranked, marginals)

    def with_labels(self, labels: Ints, probabilities: Floats) -> Prediction:
        """Take the fields' labels as given, with independent probabilities."""
        located = self.located
        logs = np.bincount(owners(located.rows), np.log(probabilities), len(located.rows) - 1)
        fields = Fields(located.rows, located.firsts, located.stops, labels, probabilities)
        return self._with_tokens([(fields, np.exp(logs))], probabilities[:, None])

    def _with_tokens(self, ranked: list[tuple[Fields, Floats]], marginals: Floats) -> Prediction:
        """`marginals` has a column for each field label, or just one for the chosen label."""
        (best, confidences), located = ranked[0], self.located
        # Decode each sequence once for each label that it was given.
        F = len(self._states.field_labels)
        codes = self.sequence_of * F + best.labels
        used = np.zeros(len(self.log_probabilities) * F, bool)
        used[codes] = True
        distinct = np.flatnonzero(used)  # The (sequence, label) pairs, as sequence * F + label.
        at, offsets = select(self.offsets, distinct // F)
        chosen = self._potentials.tokens.best(self._scores.take(at, 0), offsets, distinct % F)[0][0]
        repeated = select(offsets, offsets_of(used)[codes])[0]
        states = chosen[repeated]
        token_labels = self._states.token_of[states]
        if marginals.shape[1] == 1:
            own = self._given_field[at, chosen][repeated]
            token_confidences = np.minimum(
                own * marginals[:, 0].repeat(best.stops - best.firsts), 1.0
            )
        else:
            token_confidences = _token_confidences(
                self._states, best, token_labels, self._given_field, marginals
            )
        tokens, where = self.tokens, (located.origin, self._char_starts)
        return Prediction(
            tokens,
            best,
            confidences,
            token_labels,
            token_confidences,
            ranked[1:],
            *where,
            known=self._known,
        )


def decode_raw(potentials: Potentials, batch: Batch, k: int = 1) -> Prediction:
    """Cut each row's raw string into labelled fields."""
    design = potentials.layout.design
    analysis = design.featurizer.analyse(lex(batch.whole()))
    rows, size = analysis.tokens.offsets, len(analysis.tokens.starts)
    encoded = encode(potentials.layout, analysis, np.float32)
    type_scores, S = potentials.type_scores(encoded), potentials.tokens.width
    graph, signature_features = design.segments(analysis).free()
    segmenter = Segmenter(
        potentials.tokens, potentials.fields, signature_features @ potentials.parts.segment
    )
    labels, field_confidences = np.empty((k, size), np.int64), np.empty((k, size))
    probabilities = np.empty((len(batch), k))
    token_labels, token_confidences = np.empty(size, np.int64), np.empty(size)
    for low, high in runs(rows, SCORES_AT_ONCE // S):
        part = slice(rows[low], rows[high])
        scores = potentials.scores(encoded, type_scores, np.arange(part.start, part.stop))
        scores[:, design.states.trained_states : S] = -np.inf
        _, marginals, _, found = segmenter.run(graph, rows[low : high + 1], scores, k)
        labels[:, part], field_confidences[:, part] = found.labels, found.confidences
        probabilities[low:high] = found.probabilities
        best = _fields(rows[low : high + 1] - part.start, found.labels[0], found.confidences[0])
        offsets = np.append(best.firsts, len(scores))
        states = potentials.tokens.best(scores[:, :S].copy(), offsets, best.labels)[0][0]
        token_labels[part] = design.states.token_of[states]
        token_confidences[part] = _token_confidences(
            design.states, best, token_labels[part], marginals, np.empty((0, 0))
        )
    probabilities[rows[1:] == rows[:-1], 0] = 1.0
    ranked = [
        (_fields(rows, labels[r], field_confidences[r]), probabilities[:, r]) for r in range(k)
    ]
    return Prediction(
        analysis.tokens,
        *ranked[0],
        token_labels,
        token_confidences,
        ranked[1:],
        known=encoded.known(),
    )


def _fields(rows: Ints, labels: Ints, confidences: Floats) -> Fields:
    """Build `Fields` from an array with a label at each field's first token and -1 elsewhere."""
    firsts = np.flatnonzero(labels >= 0)
    offsets = firsts.searchsorted(rows)
    stops = np.minimum(np.append(firsts[1:], len(labels))[: len(firsts)], rows[1:][owners(offsets)])
    return Fields(offsets, firsts, stops, labels[firsts], confidences[firsts])


def _token_confidences(
    states: States, fields: Fields, labels: Ints, by_state: Floats, by_field: Floats
) -> Floats:
    """Return the marginal of each token's label, summed over the states with that label.

    If `by_field` is empty, `by_state` holds the states' marginals. Otherwise it holds them
    conditional on the field label, and `by_field` holds the field labels' marginals.
    """
    out = np.empty(len(labels))
    sharing = *states.by_token_label, states.field_of
    _add_states(*sharing, fields.firsts, fields.stops, labels, by_state, by_field, out)
    return out


@kernel
def _add_states(
    offsets: Ints,
    states: Ints,
    field_of: Ints,
    firsts: Ints,
    stops: Ints,
    labels: Ints,
    by_state: Floats,
    by_field: Floats,
    out: Floats,
) -> None:
    at = 0
    for field in range(len(firsts)):
        for t in range(firsts[field], stops[field]):
            total = 0.0
            for s in states[offsets[labels[at]] : offsets[labels[at] + 1]]:
                total += by_state[t, s] * (by_field[field, field_of[s]] if len(by_field) else 1.0)
            out[at] = min(total, 1.0)
            at += 1
