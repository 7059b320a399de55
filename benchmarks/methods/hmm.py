"""A hidden Markov model of a row's tokens (Goel, Knoblock and Lerman, section 5).

As in Borkar, Deshmukh and Sarawagi's, a state backs off from tokens to their classes: it emits a
form, then a shape of that form, then a token of that shape, each with Witten-Bell smoothing.
"""

from collections import Counter, defaultdict

import numpy as np

from benchmarks.methods.tagging import GENERALITY, Sequences
from hcrf_core.base.arrays import Floats
from hcrf_core.crf.prediction import Prediction
from hcrf_core.text.batch import Batch


def smoothed(counts: Floats) -> Floats:
    """Turn each row of counts into probabilities, with Witten-Bell smoothing."""
    kinds = np.maximum((counts > 0).sum(axis=1, keepdims=True), 1)
    return (counts + kinds / counts.shape[1]) / (counts.sum(axis=1, keepdims=True) + kinds)


class HMM:
    def __init__(self, batch: Batch) -> None:
        rows = Sequences(batch)
        self.states = rows.states
        size, (tags, before, known) = len(self.states), rows.tags()
        steps = np.zeros((2 * size + 1, 2 * size))
        np.add.at(steps, (before[known], tags[known]), 1)
        self.steps = np.log(smoothed(steps))

        seen: dict[tuple[int, ...], Counter[tuple[int, int]]] = defaultdict(Counter)
        for path, state in zip(_paths(rows), np.where(known, tags % size, -1), strict=True):
            for depth in range(len(path) if state >= 0 else 0):
                seen[path[:depth]][path[depth], state] += 1
        # For each class: its children's columns, and log P(child | class, state); the new one last.
        self._classes: dict[tuple[int, ...], tuple[dict[int, int], Floats]] = {}
        for parent, pairs in seen.items():
            columns = {child: i for i, child in enumerate({child for child, _ in pairs})}
            counts = np.zeros((size, len(columns) + 1))
            for (child, state), count in pairs.items():
                counts[state, columns[child]] = count
            self._classes[parent] = columns, np.log(smoothed(counts))

    def emissions(self, rows: Sequences) -> Floats:
        """(tokens, states): log P(token | state). A class's unseen children count as one."""
        scores = np.zeros((len(rows.begins), len(self.states)))
        for score, path in zip(scores, _paths(rows), strict=True):
            for depth, child in enumerate(path):
                if path[:depth] in self._classes:
                    columns, logs = self._classes[path[:depth]]
                    score += logs[:, columns.get(child, -1)]
        return scores

    def label(self, batch: Batch) -> Prediction:
        rows = Sequences(batch)
        return rows.decode(self.states, np.tile(self.emissions(rows), 2), self.steps)


def _paths(rows: Sequences) -> list[tuple[int, ...]]:
    """Each token's form, shape and text."""
    return list(zip(*rows.keys(GENERALITY)[::-1].tolist(), strict=True))
