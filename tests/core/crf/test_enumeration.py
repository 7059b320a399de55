"""The whole engine, from text to gradients and labels, against enumeration."""

import random
from collections import defaultdict

import numpy as np
import pytest
from scipy.special import logsumexp

from hcrf_core.base.arrays import offsets_of, owners
from hcrf_core.base.strings import Strings
from hcrf_core.crf.constraints import MISSED_START, WRONG_TOKEN
from hcrf_core.crf.decoding import SplitRows, decode_raw
from hcrf_core.crf.design import Design, Graph
from hcrf_core.crf.labelled_fields import find_labelled_fields
from hcrf_core.crf.layout import WeightLayout
from hcrf_core.crf.likelihood import Likelihood
from hcrf_core.crf.scoring import Potentials
from hcrf_core.crf.states import States
from hcrf_core.crf.vocabulary import Vocabulary, count_features
from hcrf_core.features.templates import FeatureSet
from hcrf_core.text.batch import Batch, Gold, locate_fields
from tests.core.crf.oracle import PHRASES, REAL_TERMS, TEMPLATES, VECTORS, Oracle

INNER = {"A": "xy", "B": "yz", "C": ""}
GRAPHS = [
    Graph(structure, link, segment, plain, exact_lengths=1 if link and structure != "chain" else 3)
    for structure in ("fields", "tokens", "chain")
    for link in (False, True)
    for segment, plain in [(False, True), (False, False), (True, False)]
]


def random_rows(seed, unknown, count=7):
    rng = random.Random(seed)

    def field(label, size):
        words = rng.choices(["a", "b", "cc"], k=size)
        tokens = [rng.choice(INNER[label] or [None]) for _ in words]
        hide = lambda value: None if rng.random() < unknown else value  # noqa: E731
        return " ".join(words), hide(label), [hide(token) for token in tokens]

    shapes = rng.choices([[1], [2, 1], [1, 1, 1], [3], [1, 2], [2, 2]], k=count)
    rows = [[field(rng.choice("ABC"), size) for size in shape] for shape in shapes]
    fixed = [("a b", "A", ["x", "y"])], [("b cc", "B", ["y", "z"]), ("a", "C", [None])]
    return [*fixed, [("b cc a a b", "C", [None] * 5)], *rows, rows[0]]


def as_batch(rows):
    fields = [field for row in rows for field in row]
    spans = []
    for text, _, tokens in fields:
        ends = np.cumsum([len(word) + 1 for word in text.split()])
        labels = ["xyz".find(token or "?") for token in tokens]
        spans.append(list(zip([0, *ends], ends - 1, labels, strict=False)) if any(tokens) else [])
    gold = Gold(
        "ABC",
        np.array(["ABC".find(label or "?") for _, label, _ in fields]),
        "xyz",
        offsets_of(np.array([len(own) for own in spans])),
        *np.array([span for own in spans for span in own]).T,
    )
    texts = Strings.of(text for text, _, _ in fields)
    return Batch(offsets_of(np.array([len(row) for row in rows])), texts, gold=gold)


class FixedVectors:
    """Word vectors with no tokeniser, for the oracle's three words."""

    table = np.zeros((0, 3))

    def embed_words(self, words):
        return np.array([VECTORS[text] / np.linalg.norm(VECTORS[text]) for text in words.tolist()])


def build(
    graph, rows, *, full_product=False, unlinked=0.0, margin=False, dense_share=0.7, real=False
):
    batch = as_batch(rows)
    tokens, located = locate_fields(batch, segment=graph.segment)
    gold_fields = find_labelled_fields(batch, tokens.strings, located)
    inner = graph.structure != "fields"
    states = States.choose(gold_fields.label_counts(), tokens=inner, full_product=full_product)
    features = FeatureSet(TEMPLATES, {"phrase": PHRASES}, vectors=REAL_TERMS if real else {})
    design = Design(graph, features, states, FixedVectors() if real else None)
    gold_fields = gold_fields.renumbered(states.field_labels, states.token_labels)
    counts = count_features(design, gold_fields).commonest(1000)
    likelihood = Likelihood(
        WeightLayout(design, Vocabulary.of(counts, len(design.tags), dense_share)),
        unlinked,
        margin,
    )
    likelihood.add(gold_fields)
    return likelihood


def oracle_of(layout, weights):
    vocabulary, states, graph = layout.vocabulary, layout.design.states, layout.design.graph
    names = [
        (TEMPLATES[vocabulary.templates[i]], vocabulary.values[i], *layout.design.tags[tag])
        for i, tag in zip(owners(vocabulary.offsets), vocabulary.tags, strict=True)
    ]
    pairs = defaultdict(list)
    for f, k in zip(states.field_of, states.token_of, strict=True):
        pairs[states.field_labels[f]].append(states.token_names[k])
    named = dict(zip(names + layout.link_names(), weights, strict=True))
    return Oracle(named, pairs, graph.structure, graph.segment)


def random_weights(layout, seed, scale=1.0):
    return scale * np.random.default_rng(seed).normal(size=layout.size)


@pytest.mark.parametrize("unknown", [0.0, 0.4])
@pytest.mark.parametrize("graph", GRAPHS, ids=str)
def test_loss_matches_enumeration(graph, unknown):
    rows = random_rows(GRAPHS.index(graph), unknown, count=4)
    likelihood = build(graph, rows, full_product=graph.plain, dense_share=2 if unknown else 0.7)
    for scale in (1.0, 1e3):
        weights = random_weights(likelihood.layout, 1, scale)
        expected = sum(map(oracle_of(likelihood.layout, weights).loss, rows))
        assert likelihood.evaluate(weights)[0] == pytest.approx(expected, rel=1e-11)


@pytest.mark.parametrize("scale", [1.0, 100.0])
@pytest.mark.parametrize("unknown", [0.0, 0.4])
@pytest.mark.parametrize("graph", GRAPHS, ids=str)
def test_gradient_matches_finite_differences(graph, unknown, scale):
    likelihood = build(graph, random_rows(3, unknown), unlinked=unknown, margin=True)
    weights = random_weights(likelihood.layout, 2, scale)
    gradient = likelihood.evaluate(weights)[1]
    for seed in range(4):
        step = random_weights(likelihood.layout, 10 + seed, 1e-5)
        change = likelihood.evaluate(weights + step)[0] - likelihood.evaluate(weights - step)[0]
        assert 2 * gradient @ step == pytest.approx(change, rel=1e-6, abs=1e-10 * scale)


@pytest.mark.parametrize("structure", ["fields", "chain"])
@pytest.mark.parametrize("unknown", [0.0, 0.4])
def test_real_valued_features_match_enumeration_and_finite_differences(structure, unknown):
    rows = random_rows(2, unknown, count=4)
    likelihood = build(Graph(structure, segment=True), rows, real=True)
    layout = likelihood.layout
    assert layout.vector_weights == 7 * len(layout.design.tags)
    weights = random_weights(layout, 1)
    loss, gradient = likelihood.evaluate(weights)
    assert loss == pytest.approx(sum(map(oracle_of(layout, weights).loss, rows)), rel=1e-9)
    for seed in range(4):
        step = random_weights(layout, 10 + seed, 1e-5)
        step[: -layout.vector_weights] = 0
        change = likelihood.evaluate(weights + step)[0] - likelihood.evaluate(weights - step)[0]
        assert 2 * gradient @ step == pytest.approx(change, rel=1e-6)


def test_a_margin_hands_each_rival_the_cost_of_its_mistakes():
    rows = random_rows(1, 0.0, count=3)
    likelihood = build(Graph(segment=True), rows, margin=True)
    weights = random_weights(likelihood.layout, 1)
    oracle, expected = oracle_of(likelihood.layout, weights), 0.0

    def by_token(labelling):
        return [(field, token) for _, _, field, tokens in labelling for token in tokens]

    for row in rows:
        bounds = offsets_of(np.array([len(tokens) for _, _, tokens in row])).tolist()
        every = oracle.labellings([text for text, _, _ in row], True)
        gold = [(f, t or oracle.pairs[f][0]) for _, f, tokens in row for t in tokens]
        costs = [
            WRONG_TOKEN * sum(a != b for a, b in zip(gold, by_token(y), strict=True))
            + MISSED_START * len(set(bounds[:-1]) - {field[0] for field in y})
            for y in every
        ]
        scores = np.array(list(every.values()))
        expected += oracle.loss(row) + logsumexp(scores + costs) - logsumexp(scores)
    assert likelihood.evaluate(weights)[0] == pytest.approx(expected, rel=1e-11)


def test_the_graphs_differ_in_their_links():
    def parts(structure, link):
        layout = build(Graph(structure, link, plain=True), random_rows(0, 0.0)).layout
        return {name[0] for name in layout.link_names()}

    assert parts("fields", False) == set()
    assert parts("fields", True) == {"field_step"}
    assert parts("tokens", False) == {"pair"}
    assert parts("chain", True) == {"pair", "token_step", "field_step"}


@pytest.mark.parametrize("scale", [0.0, 0.7, 1e3])
@pytest.mark.parametrize(
    "graph, cut", [(graph, cut) for graph in GRAPHS for cut in {False, graph.segment}], ids=str
)
def test_labels_confidences_and_top_k_match_enumeration(graph, cut, scale):
    rows, k = random_rows(5, 0.0, count=2), 4
    layout = build(graph, rows).layout
    weights, states = random_weights(layout, GRAPHS.index(graph), scale), layout.design.states
    oracle, potentials, batch = (
        oracle_of(layout, weights),
        Potentials(layout, weights),
        as_batch(rows),
    )
    if cut:
        found = decode_raw(potentials, batch, k)
    else:
        split = SplitRows(potentials, batch)
        found = split.decode(split.field_scores(), potentials.fields, k)

    token = 0
    for r, row in enumerate(rows):
        every = oracle.labellings([text for text, _, _ in row], cut)
        log_z = logsumexp(list(every.values()))
        by_fields, by_field, by_token = defaultdict(float), defaultdict(float), defaultdict(float)
        for labelling, score in every.items():
            p = np.exp(score - log_z)
            by_fields[tuple(field[:3] for field in labelling)] += p
            for start, end, label, tokens in labelling:
                by_field[start, end, label] += p
                for t, name in enumerate(tokens, start):
                    by_token[t, name] += p

        ranked = [(found.fields, found.confidences), *found.others]
        best = sorted([*by_fields.values(), *[0.0] * k], reverse=True)[:k]
        np.testing.assert_allclose([p[r] for _, p in ranked], best, atol=1e-8)
        ranked_fields = []
        for fields, probabilities in ranked:
            if probabilities[r] > 1e-8:
                part = slice(*fields.offsets[r : r + 2])
                bounds = offsets_of(fields.stops[part] - fields.firsts[part]).tolist()
                labels = [states.field_labels[f] for f in fields.labels[part]]
                ranked_fields.append(tuple(zip(bounds, bounds[1:], labels, strict=False)))
                assert probabilities[r] == pytest.approx(by_fields[ranked_fields[-1]], abs=1e-8)
                wanted = [by_field[field] for field in ranked_fields[-1]]
                np.testing.assert_allclose(fields.confidences[part], wanted, atol=1e-8)
        assert len(set(ranked_fields)) == len(ranked_fields)

        size = ranked_fields[0][-1][1]
        names = [states.token_names[label] for label in found.token_labels[token : token + size]]
        wanted = [by_token[pair] for pair in enumerate(names)]
        np.testing.assert_allclose(found.token_confidences[token : token + size], wanted, atol=1e-8)
        rivals = [
            s for y, s in every.items() if tuple(field[:3] for field in y) == ranked_fields[0]
        ]
        chosen = tuple((a, b, label, tuple(names[a:b])) for a, b, label in ranked_fields[0])
        assert every[chosen] == pytest.approx(max(rivals), abs=1e-8)
        token += size


@pytest.mark.parametrize("segment", [False, True])
def test_the_gradient_does_not_depend_on_what_fits_in_memory(monkeypatch, segment):
    rows, graph = random_rows(0, 0.3, count=30), Graph(segment=segment)
    roomy = build(graph, rows, dense_share=2)
    weights = random_weights(roomy.layout, 0)
    loss, gradient = roomy.evaluate(weights)
    monkeypatch.setattr("hcrf_core.crf.partitions.SCORES_AT_ONCE", 40)
    monkeypatch.setattr("hcrf_core.crf.likelihood.MESSAGES_KEPT", 400)
    monkeypatch.setattr("hcrf_core.crf.sparse_weights._MAX_CELLS", 0)
    tight = build(graph, rows, dense_share=2)
    assert tight.layout.sparse_index.rows < roomy.layout.sparse_index.rows
    assert tight.evaluate(weights)[0] == pytest.approx(loss, rel=1e-12)
    np.testing.assert_allclose(tight.evaluate(weights)[1], gradient, atol=1e-10)
