from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np
import pytest
from scipy.sparse import csr_matrix
from scipy.special import softmax, xlogy

from benchmarks.methods import deletion, domains, links
from benchmarks.methods.hooks import batch_of, fitter_for, label, partition, train, unlabelled
from benchmarks.methods.selection import select
from benchmarks.methods.unseen import learn_unseen
from hcrf.training import pooling
from hcrf_core.base.arrays import owners
from hcrf_core.features.templates import FeatureSet
from hcrf_core.lattice.chain import Chain
from hcrf_core.learning import entropy
from hcrf_core.learning.views import VIEWS, template_views
from hcrf_core.predicting import predict


def rows_of(*rows):
    return [{"fields": [{"text": text, "label": name} for text, name in row]} for row in rows]


def target_of(*rows):
    return [{"fields": [{"text": text} for text in row]} for row in rows]


ROWS = rows_of(
    [("72 F", "temp"), ("5 mph", "wind")],
    [("68 F", "temp"), ("12 mph", "wind")],
    [("Calm", "wind"), ("72", "temp")],
)
TARGET = target_of(["40", "7 KT"])


@pytest.fixture(scope="module")
def model():
    return train(ROWS, calibrate=False)


@pytest.fixture(scope="module")
def likelihood(model):
    with fitter_for(model, ROWS) as fitter:
        fitter.encode(model.layout)
        yield partial(fitter.shards.sum, "evaluate")


def distribution(model, target=TARGET):
    """The probabilities of the target row's four labellings, in a fixed order."""
    found = predict(model, batch_of(target), raw=False, k=4)
    ranked = [(found.fields, found.confidences), *found.others]
    return np.array([p for _, p in sorted((tuple(f.labels), p[0]) for f, p in ranked)])


def chance_of(name, model, text):
    fields = label(model, batch_of(target_of([text]))).fields
    is_shown = model.states.field_labels[fields.labels[0]] == name
    return fields.confidences[0] if is_shown else 1 - fields.confidences[0]


def check_gradient(objective, weights):
    step = 1e-5 * np.random.default_rng(0).normal(size=len(weights))
    change = (objective(weights + step)[0] - objective(weights - step)[0]) / 2
    assert change == pytest.approx(objective(weights)[1] @ step, rel=1e-4)


def test_methods_see_no_labels_and_no_boundaries_of_raw_strings():
    rows = [ROWS[0] | {"text": "72 F 5 mph"}]
    assert unlabelled(rows, raw=False)[0]["fields"] == [{"text": "72 F"}, {"text": "5 mph"}]
    assert unlabelled(rows, raw=True)[0]["fields"] == [{"text": "72 F 5 mph"}]


def test_entropy_is_that_of_the_enumerated_labellings(model):
    objective = partial(entropy.entropy, partition(model.layout, TARGET).evaluate)
    p, found = distribution(model), objective(model.weights)[0]
    assert found == pytest.approx(np.log((p**entropy.ORDER).sum()) / (1 - entropy.ORDER), rel=1e-5)
    assert found == pytest.approx(-p @ np.log(p), rel=0.02)
    check_gradient(objective, model.weights)


def test_entropy_regularisation_makes_the_target_surer(model):
    target = target_of(["40 F", "7 mph"])
    sharper = train(ROWS, adapt_to=50 * target, adapt_rule="entropy", calibrate=False)
    assert distribution(sharper, target).max() > distribution(model, target).max() + 0.01


def test_mean_field_is_the_product_distribution_with_the_best_bound():
    scores, weight = np.array([[2.0, 0.0], [0.0, 0.3]]), 1.5
    chain = Chain(np.zeros(2), np.zeros(2), np.zeros((2, 2)), np.array([0, 2]))
    added = links.mean_field(chain, scores, np.arange(3), csr_matrix([[0, weight], [weight, 0]]))

    def bound(p):
        q = np.array([[p[0], 1 - p[0]], [p[1], 1 - p[1]]])
        return (q * scores).sum() + weight * q[0] @ q[1] - xlogy(q, q).sum()

    best = max(product(np.linspace(0, 1, 101), repeat=2), key=bound)
    np.testing.assert_allclose(softmax(scores + added, axis=1)[:, 0], best, atol=0.01)
    assert best[1] > 0.5  # The link has overturned the second field's own choice.


def test_a_doubtful_field_follows_its_similar_neighbours(model):
    batch = batch_of(target_of(["40 knots"], *([f"{n} knots mph"] for n in range(5))))
    alone, linked = label(model, batch).fields, links.label_linked(model, ROWS, batch, None).fields
    wind = model.states.field_labels.index("wind")
    before = alone.confidences[0] if alone.labels[0] == wind else 1 - alone.confidences[0]
    assert linked.labels[0] == wind and linked.confidences[0] > before + 0.1


def test_em_on_unseen_features_climbs_and_keeps_the_trained_weights(model):
    target = target_of(["gusty 5 mph"], ["gusty 9 mph"], ["gusty"])
    values = []
    for rounds in range(3):
        learnt = learn_unseen(model, target, rounds)
        was, vocabulary = learnt.layout.matching(model.layout), learnt.layout.vocabulary
        np.testing.assert_array_equal(learnt.weights[was >= 0], model.weights[was[was >= 0]])
        new = np.flatnonzero(was < 0)
        prior = vocabulary.counts[owners(vocabulary.offsets)[new]] @ learnt.weights[new] ** 2 / 2
        values.append(partition(learnt.layout, target).evaluate(learnt.weights)[0] - prior)
    assert values[0] < values[1] < values[2]
    assert chance_of("wind", learnt, "gusty") > chance_of("wind", model, "gusty") + 0.1


def test_the_domain_check_picks_the_model_of_similar_rows():
    words = rows_of(*([("hot", "temp"), (wind, "wind")] for wind in ("gale", "calm", "still")))
    own = [(train(20 * rows), 20 * rows) for rows in (ROWS, words)]
    for model, rows in own:
        assert domains.nearest(own, unlabelled(rows, raw=False)) is model


def test_joint_decoding_takes_the_geometric_mean_of_the_models(model):
    own = [(train(rows, calibrate=False), rows) for rows in (ROWS[:2], ROWS[2:])]
    mean = np.sqrt(distribution(own[0][0]) * distribution(own[1][0]))
    np.testing.assert_allclose(distribution(domains.joint(model, own)), mean / mean.sum())


def test_the_pool_is_the_likeliest_weighted_product_of_its_experts(model, likelihood):
    experts = 0.2 * np.random.default_rng(0).normal(size=(2, model.layout.size))
    shares = pooling.shares(likelihood, experts)
    grid = [likelihood(np.array([a, 1 - a]) @ experts)[0] for a in np.linspace(0, 1, 21)]
    assert likelihood(shares @ experts)[0] < min(grid) + 1e-2
    opinions = np.array([distribution(replace(model, weights=weights)) for weights in experts])
    pooled = distribution(replace(model, weights=shares @ experts))
    np.testing.assert_allclose(pooled, softmax(shares @ np.log(opinions)))
    assert chance_of("wind", train(ROWS, pool=True, calibrate=False), "9 mph") > 0.5


def test_the_deletion_loss_bounds_the_worst_view_and_training_lowers_it(model, likelihood):
    assert tuple(template_views(FeatureSet(("lower[-1]", "first & lower", "shape")))) == tuple(
        VIEWS
    )
    kept = deletion.survivors(model.layout)
    assert (
        (~kept).sum(axis=0) == (np.arange(model.layout.size) < model.layout.feature_weights)
    ).all()
    objective = partial(deletion.worst_case, kept, likelihood)
    worst = max(likelihood(model.weights * mask)[0] for mask in kept)
    assert worst <= objective(model.weights)[0] <= worst * 3 ** (1 / deletion.NORM)
    check_gradient(objective, model.weights)
    assert objective(deletion.harden(model, ROWS).weights)[0] < worst


def test_selection_zeroes_exactly_the_features_that_the_target_lacks(model):
    selected, size = select(model, ROWS, TARGET, "expected", 0.0), model.layout.feature_weights
    absent = partition(model.layout, TARGET).expectations(model.weights)[:size] == 0
    assert absent.any() and not selected.weights[:size][absent].any()
    assert np.abs(selected.weights[:size]).sum() > np.abs(model.weights[:size][~absent]).sum()
