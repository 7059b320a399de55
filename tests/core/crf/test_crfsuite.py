"""Both chains against CRFsuite: its trained weights, put in our model, must give its marginals."""

import numpy as np
import pycrfsuite
import pytest

from hcrf_core.base.arrays import offsets_of
from hcrf_core.base.strings import Strings
from hcrf_core.crf.design import Design, Graph
from hcrf_core.crf.labelled_fields import find_labelled_fields
from hcrf_core.crf.layout import WeightLayout
from hcrf_core.crf.states import States
from hcrf_core.crf.vocabulary import Vocabulary, count_features
from hcrf_core.features.templates import FeatureSet
from hcrf_core.model import CoreModel
from hcrf_core.predicting import predict
from hcrf_core.text.batch import Batch, Gold, locate_fields

NAMES = "XYZ"
TRAINING = [("abca", "XYZX"), ("bba", "YZX"), ("cab", "ZZY"), ("aac", "YXX"), ("cb", "YX")]
ASKED = ["a", "bc", "ccab", "abqba"]  # Neither has seen q.


@pytest.fixture(scope="module")
def tagger(tmp_path_factory):
    trainer, tagger = pycrfsuite.Trainer(verbose=False), pycrfsuite.Tagger()
    for letters, labels in TRAINING:
        trainer.append(items(letters), list(labels))
    trainer.set_params({"c2": 0.1, "feature.possible_transitions": True})
    path = str(tmp_path_factory.mktemp("crfsuite") / "model")
    trainer.train(path)
    tagger.open(path)
    return tagger


def items(letters):
    return [[f"lower={letter}"] for letter in letters]


def as_batch(sequences, level, labels=None):
    """Each letter is a field of a row, or a token of a row's only field."""
    sizes, gold = np.array([len(letters) for letters in sequences]), None
    numbers = np.array([NAMES.index(label) for label in "".join(labels or ())], np.int64)
    if level == "field":
        if labels:
            gold = Gold(
                NAMES, numbers, "", np.zeros(len(numbers) + 1, np.int64), *[numbers[:0]] * 3
            )
        return Batch(offsets_of(sizes), Strings.of(list("".join(sequences))), gold=gold)
    if labels:
        starts = np.concatenate([2 * np.arange(size) for size in sizes])
        gold = Gold("F", 0 * sizes, NAMES, offsets_of(sizes), starts, starts + 1, numbers)
    return Batch(np.arange(len(sizes) + 1), Strings.of(map(" ".join, sequences)), gold=gold)


def our_model(tagger, level):
    sequences, labels = zip(*TRAINING, strict=True)
    batch = as_batch(sequences, level, labels)
    tokens, located = locate_fields(batch, segment=False)
    gold_fields = find_labelled_fields(batch, tokens.strings, located)
    states = States.choose(gold_fields.label_counts(), tokens=level == "token", full_product=False)
    graph = Graph("chain" if level == "token" else "fields", link=level == "field", plain=True)
    design = Design(graph, FeatureSet(["lower"]), states)
    counts = count_features(
        design, gold_fields.renumbered(states.field_labels, states.token_labels)
    )
    layout = WeightLayout(design, Vocabulary.of(counts.commonest(10), len(design.tags)))

    info = tagger.info()
    theirs = {(feature, level, label): w for (feature, label), w in info.state_features.items()}
    theirs |= {(f"{level}_step", *pair): w for pair, w in info.transitions.items()}
    names = layout.feature_names(np.arange(layout.feature_weights)) + layout.link_names()
    assert theirs.keys() <= set(names)
    return CoreModel(layout, np.array([theirs.get(name, 0.0) for name in names]))


@pytest.mark.parametrize("level", ["token", "field"])
def test_labels_and_marginals_equal_crfsuites(tagger, level):
    found = predict(our_model(tagger, level), as_batch(ASKED, level), raw=False)
    labels, marginals, probabilities = [], [], []
    for letters in ASKED:
        best = tagger.tag(items(letters))
        labels += map(NAMES.index, best)
        marginals += [tagger.marginal(label, t) for t, label in enumerate(best)]
        probabilities.append(tagger.probability(best))

    # CRFsuite gives out its weights to six decimals.
    if level == "token":
        assert found.token_labels.tolist() == labels
        np.testing.assert_allclose(found.token_confidences, marginals, atol=1e-5)
    else:
        assert found.fields.labels.tolist() == labels
        np.testing.assert_allclose(found.fields.confidences, marginals, atol=1e-5)
        np.testing.assert_allclose(found.confidences, probabilities, atol=1e-5)
