import json
import math
from itertools import product

import numpy as np
import pytest
from scipy.special import softmax
from scipy.stats import entropy

import hcrf
from hcrf.demonstrating.synthetic import crawl
from hcrf_core.base.strings import Strings
from hcrf_core.crf.encoding import encode
from hcrf_core.text.lexer import lex


def log_odds(model, row, place, runner_up):
    """From the decoder's k best labellings, which the explanation does not use."""
    best, *others = model.label([row], top_k=1000)[0]["alternatives"]
    wanted = [dict(field) for field in best["fields"]]
    wanted[place]["label"] = runner_up
    found = [other["probability"] for other in others if other["fields"] == wanted]
    return math.log(best["probability"] / found[0])


def token_entropy(engine, text, label):
    """By listing every token labelling of one field."""
    potentials, states, parts = engine.potentials, engine.states, engine.potentials.parts
    tokens = lex(Strings.of([text]))
    encoded = encode(engine.layout, engine.layout.design.featurizer.analyse(tokens))
    at = np.arange(len(tokens.starts))
    scores = potentials.scores(encoded, potentials.type_scores(encoded), at)
    own = np.flatnonzero(states.field_of == states.field_labels.index(label))
    totals = [
        scores[at, path].sum()
        + parts.token_step[path[:-1], path[1:]].sum()
        + parts.token_start[path[0]]
        + parts.token_end[path[-1]]
        for path in map(np.array, product(own, repeat=len(at)))
    ]
    return entropy(softmax(totals))


def test_contributions_account_for_the_gap(model):
    model, row = hcrf.load(model.origin), ["76 °F", "50", "NE at 5"]
    for place, field in enumerate(hcrf.inspect(model, row, top=10_000).row.fields):
        assert field.gap == pytest.approx(log_odds(model, row, place, field.runner_up), abs=1e-6)
        rivals = set(model.field_labels) - {field.label}
        assert field.runner_up == min(rivals, key=lambda r: log_odds(model, row, place, r))
        ours, theirs = (
            token_entropy(model.engine, field.text, label)
            for label in (field.label, field.runner_up)
        )
        weighed = sum(reason.weight for reason in field.reasons)
        assert weighed + ours - theirs == pytest.approx(field.gap, abs=1e-6)
        assert field.shares["token_entropy"] == pytest.approx(ours - theirs, abs=1e-6)


@pytest.mark.parametrize("options", [{}, {"link": False}, {"features": "paper"}, {"segment": True}])
def test_without_token_labels_the_weights_are_the_whole_gap(options):
    rows = crawl(rows=20)["alpha"]
    model = hcrf.train(rows, structure="fields", max_iterations=15, track=False, **options).model
    fields = hcrf.inspect(model, ["Reno, NV", "", "76°F", "76°F"], top=10_000).row.fields
    assert len(fields) == 3
    for field in fields:
        assert sum(reason.weight for reason in field.reasons) == pytest.approx(field.gap)
    order_counts = [field.shares["field_order"] != 0 for field in fields]
    assert order_counts == [options.get("link", True)] * 3


def test_a_raw_string_is_explained_as_it_was_cut(segmenter):
    model, row = hcrf.load(segmenter.origin), "Reno,NV 76°F"
    explained = hcrf.inspect(model, row).row
    assert [field.text for field in explained.fields] == ["Reno,NV", "76°F"]
    for place, field in enumerate(explained.fields):
        assert field.gap == pytest.approx(log_odds(model, row, place, field.runner_up), abs=1e-6)
    assert explained.next_best["probability"] < explained.confidence


def test_the_command_describes_and_explains(run, model):
    assert "Strongest field transitions" in run("inspect", model.origin).out
    assert "is Place" in run("inspect", model.origin, "--row", '"Reno, NV",76°F').out
    found = json.loads(run("inspect", model.origin, "--row", '["76°F", 9.50]', "--json").out)
    assert [field["text"] for field in found["row"]["fields"]] == ["76°F", "9.50"]
    assert "TempValue" in found["field_labels"]["TempF"]
    assert any(":" in feature["name"] for feature in found["features"]["token"]["O after Hour"])


@pytest.mark.parametrize("row", ["", " , ", ["x"] * 201, "x" * 200_000, "\udcff"])
def test_rows_that_cannot_be_explained_are_refused(model, row):
    with pytest.raises(hcrf.InputError):
        hcrf.inspect(model.origin, row)
