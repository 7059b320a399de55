import logging
from pathlib import Path

import numpy as np
import pytest

import hcrf
from tests.support.rows import (
    SEEN,
    SITES,
    UNSEEN,
    accuracy,
    field,
    fit,
    labels,
    row,
    texts,
    write,
)

ALPHA = SITES["alpha"]


@pytest.mark.parametrize("link", ["--link", "--no-link"])
@pytest.mark.parametrize("structure", ["fields", "tokens", "chain"])
@pytest.mark.parametrize("features", ["default", "paper"])
def test_each_graph_overfits_and_is_reloaded(run, features, structure, link):
    options = "--features", features, "--structure", structure, link, "--penalty", 0.01
    printed = run("train", write("rows.jsonl", ALPHA[:8]), "--out", "m.hcrf", *options)
    assert "from 8 rows" in printed.out and "Stopped after" in printed.out
    model = hcrf.load("m.hcrf")
    scores = hcrf.evaluate(ALPHA[:8], model, independent=True).overall
    assert scores.field_accuracy == 1
    assert structure == "fields" or scores.token_accuracy == 1
    assert bool(model.token_labels) == (structure != "fields")
    links = hcrf.inspect(model)
    assert bool(links.field_transitions) == (link == "--link")
    assert bool(links.token_transitions) == (structure == "chain")


def test_the_full_product_allows_every_token_label_in_every_field():
    seen, full = (hcrf.inspect(fit(ALPHA[:5], full_product=on)) for on in (False, True))
    assert seen.field_labels["Zip"] == ["ZipValue"]
    assert all(inner == full.token_labels for inner in full.field_labels.values())


def test_a_field_label_without_spans_shows_none():
    rows = [row(field(f"{n} mph", "Speed", (0, 1, "Value")), ("Fog", "Sky")) for n in range(5)]
    speed, sky = fit(rows).label([["7 mph", "Fog"]])[0]["fields"]
    assert [span["label"] for span in speed["spans"]] == ["Value", "O"]
    assert (sky["label"], sky["spans"]) == ("Sky", None)


@pytest.mark.parametrize("segment", [False, True])
def test_unknown_labels_are_summed_over(segment):
    def hide(f, turn):
        nameless = [span | {"label": None} for span in f["spans"]]
        hidden = [{"label": None, "spans": None}, {"label": None}, {"spans": []}]
        return f | [*hidden, {"spans": nameless}, {}][turn % 5]

    rows = [row(*(hide(f, i + j) for j, f in enumerate(r["fields"]))) for i, r in enumerate(ALPHA)]
    scores = hcrf.evaluate(ALPHA, fit(rows, segment=segment)).overall
    assert scores.field_f1 > 0.95 and scores.token_accuracy > 0.95


def test_the_output_of_label_is_training_data(model):
    again = fit(hcrf.label(texts(UNSEEN), model).table)
    assert labels(again.label(texts(UNSEEN))) == labels(model.label(texts(UNSEEN)))


def test_a_rare_label_is_learnt_and_the_reason_for_stopping_is_given():
    rows = [row((f"{n} km", "Common")) for n in range(990)]
    rows += [row((f"{n} kg", "Rare")) for n in range(50, 1000, 100)]
    result = hcrf.train(rows)
    assert labels(result.model.label([["512 kg"], ["512 km"]])) == [["Rare"], ["Common"]]
    assert result.reason.startswith("converged")
    cut_short = hcrf.train(rows, max_iterations=2)
    assert (cut_short.iterations, cut_short.reason) == (2, "reached the limit on iterations")


def test_each_prior_learns_and_leaves_its_mark():
    weights = {}
    for prior in ("gaussian", "exponential", "hyperbolic"):
        model = fit(ALPHA, prior=prior)
        assert accuracy(ALPHA, model) == 1
        weights[prior] = model.engine.weights
    assert weights["gaussian"].min() < 0 == weights["exponential"].min()
    large = {prior: np.count_nonzero(abs(w) > 0.05) for prior, w in weights.items()}
    assert max(large["exponential"], large["hyperbolic"]) < large["gaussian"]


@pytest.mark.parametrize("tighter", [{"penalty": 10}, {"count_power": -1}])
def test_a_tighter_prior_gives_smaller_weights(tighter):
    loose, tight = (np.quantile(abs(fit(ALPHA, **o).engine.weights), 0.9) for o in ({}, tighter))
    assert tight < loose


@pytest.mark.parametrize("limit", [{"min_count": 10}, {"max_features": 150}, {"min_weight": 0.1}])
def test_pruning_shrinks_the_model_and_keeps_its_labels(limit):
    whole, pruned = fit(ALPHA), fit(ALPHA, **limit)
    assert hcrf.inspect(pruned).weights < hcrf.inspect(whole).weights * 0.7
    assert accuracy(ALPHA, pruned) == 1


def test_dev_reports_as_it_goes(run):
    files = write("rows.jsonl", ALPHA), "--dev", write("dev.jsonl", SITES["delta"])
    printed = run("train", *files, "--out", "m.hcrf")
    assert "held out: field f1" in printed.err
    assert "Held out" in printed.out and "delta" in printed.out


def test_dev_stops_training_that_makes_it_worse():
    early = fit(SEEN, max_iterations=5, penalty=1e-3)
    guesses = hcrf.label(texts(UNSEEN), early, independent=True).table
    result = hcrf.train(SEEN, dev=guesses, tolerance=0, penalty=1e-3, calibrate=False)
    assert "held-out score has stopped rising" in result.reason
    assert result.iterations < 100
    assert result.dev.overall.field_accuracy == 1


def test_init_takes_new_labels_and_keeps_the_old(model):
    rows = [row(field(f"{n} hPa", "Pressure", (0, 4, "Bars"))) for n in range(1000, 1010)]
    grown = hcrf.train(rows, init=model).model
    assert set(grown.field_labels) == {*model.field_labels, "Pressure"}
    assert set(grown.token_labels) == {*model.token_labels, "Bars"}
    assert labels(grown.label([["1020 hPa"]])) == [["Pressure"]]
    assert accuracy(SEEN, grown) > 0.98


def test_init_matches_weights_by_name(model):
    more = [*SEEN, row(("a first feature", "A first label"))]
    assert accuracy(SEEN, fit(more, init=model, max_iterations=0)) > 0.98
    assert accuracy(SEEN, fit(more, max_iterations=0), independent=True) < 0.5


def test_init_gives_the_kind_of_model(segmenter):
    assert fit(UNSEEN[:3], init=segmenter, max_iterations=1).segments
    assert not fit(UNSEEN[:3], init=segmenter, max_iterations=1, segment=False).segments


def test_a_checkpoint_is_used_by_the_same_job_only(caplog):
    class Interrupt(logging.Handler):
        def emit(self, record):
            if "held out" in record.getMessage():
                raise KeyboardInterrupt

    def interrupted(**options):
        log, handler = logging.getLogger("hcrf"), Interrupt()
        log.addHandler(handler)
        try:
            with pytest.raises(KeyboardInterrupt):
                hcrf.train(ALPHA, "m.hcrf", dev=ALPHA, **options)
        finally:
            log.removeHandler(handler)

    caplog.set_level("INFO", "hcrf")
    interrupted(penalty=2)
    interrupted()
    assert "other data or settings" in caplog.text and "Carrying on" not in caplog.text
    assert [path.name for path in Path().iterdir()] == ["m.hcrf.checkpoint"]
    hcrf.train(ALPHA, "m.hcrf", dev=ALPHA)
    assert "Carrying on" in caplog.text
    assert [path.name for path in Path().iterdir()] == ["m.hcrf"]
