"""Patterns of varying generality, learnt from examples (Goel, Knoblock and Lerman, section 4).

A pattern describes a field's first tokens, each as itself, its shape or its form: 25, two digits or
a number. It may also say that the field ends there. A field gets the label with the pattern that it
matches most tellingly: the highest ratio of the pattern's share of that label's examples to its
chance among all tokens. The paper gives the idea only; this scoring is ours.
"""

from collections import Counter
from collections.abc import Iterator
from itertools import chain, pairwise, product
from math import prod

import numpy as np

from benchmarks.methods.tagging import GENERALITY, Sequences
from hcrf_core.crf.prediction import Prediction
from hcrf_core.text.batch import Batch

Pattern = tuple[int, ...]
Value = tuple[tuple[int, ...], ...]  # For each token, and then the end, all that describes it.

_LONGEST = 4
_MIN_EXAMPLES = 2
_END = (0,)


class Patterns:
    def __init__(self, batch: Batch) -> None:
        rows = Sequences(batch)
        self.states, values, labels = rows.states, _values(rows), rows.field_labels()
        described = Counter(chain.from_iterable(chain.from_iterable(values)))
        tokens, examples = sum(map(len, values)), np.bincount(labels).tolist()
        matches: Counter[tuple[Pattern, int]] = Counter()
        for (value, label), uses in Counter(zip(values, labels.tolist(), strict=True)).items():
            for pattern in matching(value):
                matches[pattern, label] += uses
        self.best: dict[Pattern, tuple[float, int]] = {}  # The highest ratio, and its label.
        for (pattern, label), count in matches.items():
            if count >= _MIN_EXAMPLES:
                ratio = count / examples[label] / prod(described[key] / tokens for key in pattern)
                self.best[pattern] = max(self.best.get(pattern, (0.0, 0)), (ratio, label))
        self._commonest = 0.0, int(np.argmax(examples))

    def label(self, batch: Batch) -> Prediction:
        """Label the fields only. A field that matches no pattern gets the commonest label."""
        rows = Sequences(batch)
        labels = [
            max(self.best.get(pattern, self._commonest) for pattern in matching(value))[1]
            for value in _values(rows)
        ]
        return rows.prediction(np.array(labels), np.zeros(len(rows.begins), np.int64))


def matching(value: Value) -> Iterator[Pattern]:
    for length in range(1, min(len(value), _LONGEST) + 1):
        yield from product(*value[:length])


def _values(rows: Sequences) -> list[Value]:
    tokens = list(zip(*rows.keys(GENERALITY).tolist(), strict=True))
    return [(*tokens[low:high], _END) for low, high in pairwise(rows.fields.tolist())]
