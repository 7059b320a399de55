"""The scores that follow from a tally."""

from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from statistics import fmean
from typing import Any, ClassVar

import numpy as np

from hcrf.errors import InputError
from hcrf.evaluating.mistakes import Example
from hcrf.evaluating.tallying import BINS, LEVELS, Pair, Source, Tally
from hcrf_core.crf.metrics import LEFT_ALONE
from hcrf_core.crf.states import OUTSIDE

NO_SOURCE = "(no source)"
_NO_LABEL = (None, LEFT_ALONE)
UNMATCHED = "(other boundaries)"


@dataclass(frozen=True)
class Scores:
    """The scores of some rows. A score is None if the data has no gold labels to judge it by."""

    rows: int
    field_accuracy: float | None  # Gold fields that were found exactly and labelled right.
    field_precision: float | None
    field_f1: float | None
    token_accuracy: float | None  # Over tokens with a gold label, `O` too.
    span_token_accuracy: float | None  # Over tokens inside gold spans.
    span_f1: float | None
    field_token_accuracy: float | None  # Tokens that lie in a field of the right label.
    row_accuracy: float | None  # Rows with every field right.
    calibration_error: float | None  # Expected, over ten equal bins of field confidence.
    unknown_left_alone: float | None  # Over fields whose gold label the model lacks.

    # The main scores, with their headings in tables.
    TITLES: ClassVar[dict[str, str]] = {
        "field_accuracy": "field accuracy",
        "field_f1": "field F1",
        "token_accuracy": "token accuracy",
        "span_f1": "span F1",
        "row_accuracy": "whole rows",
        "calibration_error": "calibration error",
        "unknown_left_alone": "unknown left alone",
    }

    def measures(self) -> dict[str, float | None]:
        return {name: value for name, value in asdict(self).items() if name != "rows"}


@dataclass(frozen=True)
class LabelScores:
    gold: int
    predicted: int
    precision: float | None
    recall: float | None
    f1: float | None


@dataclass(frozen=True)
class Confusion:
    """`predicted` is None where a gold field's boundaries were missed, or may be `LEFT_ALONE`."""

    gold: str
    predicted: str | None
    count: int
    examples: list[Example]


@dataclass(frozen=True)
class Evaluation:
    """Scores over all rows, by source and by label. `mean` weighs each source equally."""

    overall: Scores
    mean: Scores
    sources: dict[str, Scores]
    worst_source: str | None
    field_labels: dict[str, LabelScores]
    token_labels: dict[str, LabelScores]  # By span.
    confusions: list[Confusion]  # The commonest first.
    unknown_labels: list[str]  # Gold labels that the model lacks.
    calibration: list[list[float]]  # By tenth of confidence: fields, summed confidence, right.
    run_id: str | None = None

    @classmethod
    def of(cls, counts: Tally, unknown_labels: Iterable[str] = ()) -> "Evaluation":
        if not any(counts.pairs.values()):
            raise InputError("The data has no labels to compare with.")
        pairs: dict[Source, dict[str, Counter[Pair]]] = defaultdict(lambda: defaultdict(Counter))
        every: dict[str, Counter[Pair]] = defaultdict(Counter)
        for level, by_source in counts.pairs.items():
            for (source, pair), count in by_source.items():
                pairs[source][level][pair] += count
                every[level][pair] += count
        all_lacked: Counter[bool] = Counter()
        lacked: dict[Source, Counter[bool]] = defaultdict(Counter)
        for (source, _, alone), count in counts.lacked.items():
            lacked[source][alone] += count
            all_lacked[alone] += count
        nothing = np.zeros((BINS, 3))
        sources = {
            NO_SOURCE if s is None else s: _scores(
                pairs[s],
                counts.rows[s, True],
                counts.rows[s, False],
                counts.bins.get(s, nothing),
                lacked[s],
            )
            for s in sorted(pairs, key=lambda source: source or "")
        }
        right, wrong = (
            sum(n for (_, r), n in counts.rows.items() if r == flag) for flag in (True, False)
        )
        bins = sum(counts.bins.values(), nothing)
        confusions = [
            Confusion(gold, predicted, count, counts.mistakes.examples["fields", gold, predicted])
            for (gold, predicted), count in every["fields"].items()
            if gold is not None and gold != predicted
        ]
        return cls(
            _scores(every, right, wrong, bins, all_lacked),
            _mean(list(sources.values())),
            sources,
            min(
                sources,
                key=lambda source: (sources[source].field_f1 is None, sources[source].field_f1),
            ),
            _by_label(every["fields"]),
            _by_label(every["spans"]),
            sorted(confusions, key=lambda c: (-c.count, c.gold, c.predicted or "")),
            sorted(unknown_labels),
            bins.tolist(),
        )

    def to_dict(self) -> dict[str, Any]:
        """Return what `--json` prints: the overall scores, then the other members."""
        members = asdict(self)
        return {**members.pop("overall"), **members}

    def confusion_matrix(self) -> tuple[list[str], np.ndarray]:
        """Return the field labels, and counts by gold and predicted label.

        LEFT_ALONE follows the labels if a field was left alone. If some fields have no counterpart,
        a last row and column, named UNMATCHED, count them.
        """
        labels, scores = list(self.field_labels), self.field_labels.values()
        known = len(labels)
        labels += [LEFT_ALONE] * any(each.predicted == LEFT_ALONE for each in self.confusions)
        right = [round(s.gold * (s.recall or 0)) for s in scores]
        matrix = np.pad(np.diag(np.array(right, int)), (0, len(labels) + 1 - known))
        for confusion in self.confusions:
            guess = -1 if confusion.predicted is None else labels.index(confusion.predicted)
            matrix[labels.index(confusion.gold), guess] = confusion.count
        matrix[-1, :known] = [s.predicted for s in scores] - matrix.sum(axis=0)[:known]
        if matrix[-1].any() or matrix[:, -1].any():
            return [*labels, UNMATCHED], matrix
        return labels, matrix[:-1, :-1]


def unknown_labels(counts: Tally, token_labels: list[str]) -> set[str]:
    """The gold labels that a model lacks. Spans count only if it has some token labels."""
    spans = {gold for _, (gold, _) in counts.pairs["spans"] if gold and token_labels}
    return {label for _, label, _ in counts.lacked} | (spans - {*token_labels, OUTSIDE})


def _ratio(part: float, whole: float) -> float | None:
    return float(part / whole) if whole else None


def _label_scores(pairs: Iterable[tuple[Pair, int]], label: str | None = None) -> LabelScores:
    """Score one label or, without one, take the micro-average over all labels."""
    right = gold = predicted = 0
    for (truth, prediction), count in pairs:
        is_gold, is_predicted = (
            name == label if label else name not in _NO_LABEL for name in (truth, prediction)
        )
        gold, predicted = gold + count * is_gold, predicted + count * is_predicted
        right += count * (is_gold and truth == prediction)
    return LabelScores(
        gold,
        predicted,
        _ratio(right, predicted),
        _ratio(right, gold),
        _ratio(2 * right, gold + predicted),
    )


def _by_label(pairs: Counter[Pair]) -> dict[str, LabelScores]:
    labels = sorted({label for pair in pairs for label in pair if label and label != LEFT_ALONE})
    return {label: _label_scores(pairs.items(), label) for label in labels}


def _scores(
    pairs: dict[str, Counter[Pair]], right: int, wrong: int, bins: np.ndarray, lacked: Counter[bool]
) -> Scores:
    found, tokens, spans, field_tokens = (_label_scores(pairs[level].items()) for level in LEVELS)
    inside = _label_scores(item for item in pairs["tokens"].items() if item[0][0] != OUTSIDE)
    error = _ratio(np.abs(bins[:, 1] - bins[:, 2]).sum(), bins[:, 0].sum())
    return Scores(
        right + wrong,
        found.recall,
        found.precision,
        found.f1,
        tokens.recall,
        inside.recall,
        spans.f1,
        field_tokens.recall,
        _ratio(right, right + wrong),
        error,
        _ratio(lacked[True], lacked.total()),
    )


def _mean(scores: list[Scores]) -> Scores:
    def mean(name: str) -> float | None:
        known = [value for each in scores if (value := getattr(each, name)) is not None]
        return fmean(known) if known else None

    return Scores(sum(each.rows for each in scores), *(mean(f.name) for f in fields(Scores)[1:]))
