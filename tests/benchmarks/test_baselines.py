from itertools import product

import numpy as np
import pytest
from scipy.sparse import hstack

from benchmarks.methods.hmm import HMM, smoothed
from benchmarks.methods.hooks import batch_of
from benchmarks.methods.memm import MEMM
from benchmarks.methods.patterns import Patterns
from benchmarks.methods.tagging import Sequences
from hcrf.demonstrating.synthetic import crawl
from hcrf_core.crf.metrics import compare


def batch(*rows):
    return batch_of([{"fields": [{"text": t, "label": name} for t, name in row]} for row in rows])


def labels(method, *texts):
    prediction = method.label(batch([(text, "?") for text in texts]))
    return [method.states.field_labels[f] for f in prediction.fields.labels]


TINY = batch(
    [("72 F", "temp"), ("5 mph", "wind")],
    [("68 F", "temp"), ("12 mph", "wind")],
    [("calm", "wind"), ("72", "temp")],
)


@pytest.mark.parametrize("method", [HMM, MEMM, Patterns])
def test_a_baseline_labels_new_rows_of_a_site_that_it_knows(method):
    rows = crawl(rows=40)["alpha"]
    learnt, test = method(batch_of(rows[:30])), batch_of(rows[30:])
    found = compare(test, learnt.label(test), learnt.states)
    for outcomes in [found.fields] if method is Patterns else [found.fields, found.tokens]:
        assert np.mean(outcomes.gold == outcomes.predicted) > 0.95


@pytest.mark.parametrize("seed", range(5))
def test_decoding_finds_the_best_tags_that_keep_to_the_fields(seed):
    states, rows = Sequences(TINY).states, Sequences(batch([("a b", "?"), ("c d e", "?")]))
    rng = np.random.default_rng(seed)
    scores, steps = rng.normal(size=(5, 4)), rng.normal(size=(5, 4))

    def score(fields):
        a, b = fields
        path = [2 + a, a, 2 + b, b, b]
        return scores[range(5), path].sum() + steps[[4, *path[:-1]], path].sum()

    best = max(product(range(2), repeat=2), key=score)
    assert tuple(rows.decode(states, scores, steps).fields.labels) == best


def test_witten_bell_smoothing():
    counts = np.array([[3.0, 1, 0, 0], [0, 0, 0, 0]])
    np.testing.assert_allclose(smoothed(counts), [np.array([3.5, 1.5, 0.5, 0.5]) / 6, [0.25] * 4])


def test_an_hmm_state_emits_with_probabilities_that_sum_to_one():
    hmm = HMM(batch([("72", "temp"), ("calm", "wind")], [("68", "temp"), ("72", "wind")]))
    # Each token seen, then an unseen token of each shape, an unseen shape of each form, a new form.
    everything = Sequences(batch([("72 68 calm 11 gale 1 X %", "?")]))
    emitted = np.exp(hmm.emissions(everything))
    np.testing.assert_allclose(emitted.sum(axis=0), 1)
    assert hmm.states.field_labels[emitted[4].argmax()] == "wind"  # Which has emitted a word.


def test_an_memm_path_scores_the_product_of_its_local_probabilities():
    memm, rows = MEMM(TINY), Sequences(batch([("9 mph", "?"), ("70", "?")], [("calm", "?")]))
    scores, features, tags = memm.scores(rows), memm.features(rows), memm.fit.classes_
    for path in product(tags, repeat=4):
        before = [4, path[0], path[1], 4]
        local = memm.fit.predict_log_proba(hstack([features, np.eye(5)[before]]))
        total = scores[range(4), path].sum() + memm.steps[before, path].sum()
        assert total == pytest.approx(local[range(4), tags.searchsorted(path)].sum())


def test_a_pattern_scores_its_share_of_examples_over_its_chance():
    learnt = Patterns(batch([("25", "temp")], [("25", "temp")], [("7", "temp")], [("7", "wind")]))
    # Among 8 tokens and ends, 25 has chance 1/4 and an end 1/2; 2 of 3 examples are just that.
    assert max(learnt.best.values()) == (pytest.approx(2 / 3 * 4 * 2), 0)


def test_the_most_specific_pattern_that_matches_decides():
    values = {"code": ["25", "25"], "temp": ["61", "72", "84"], "zip": ["90292", "1234", "501"]}
    learnt = Patterns(batch(*([(text, name)] for name in values for text in values[name])))
    assert labels(learnt, "25", "33", "1234567") == ["code", "temp", "zip"]
