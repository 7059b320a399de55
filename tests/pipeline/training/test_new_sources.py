import random

import pytest

import hcrf
from tests.support.rows import SEEN, SITES, UNSEEN, accuracy, fit, labels, row, texts, write

LOUD = [row(*(f | {"text": f["text"].upper()} for f in r["fields"])) for r in SITES["alpha"]]
PAPER = {"features": "paper", "calibrate": False, "max_iterations": 30}


@pytest.mark.parametrize(
    "values",
    [
        [(f"{n} mph", f"{n} km") if n % 3 else ("n/a", "n/a") for n in range(60)],
        [(str(10 + n), str(40 + 7 * n % 60)) for n in range(60)],
    ],
    ids=["shared placeholder", "overlapping ranges"],
)
def test_a_column_settles_what_one_value_cannot(values):
    model = fit([row((wind, "Wind"), (sight, "Sight")) for wind, sight in values], link=False)
    new = [row((sight, "Sight"), (wind, "Wind"), source="new") for wind, sight in values]
    assert accuracy(new, model, independent=True) < 0.9 < 0.97 < accuracy(new, model)
    together = model.label(texts(new), one_source=True)
    assert labels(together) == labels(hcrf.label(new, model).table.to_pylist())
    sourceless = [{"fields": r["fields"]} for r in new]
    assert accuracy(sourceless, model) == accuracy(new, model, independent=True)


@pytest.mark.parametrize("count", [1, 3, 8, 20])
def test_a_changed_layout_is_not_forced_into_the_old(model, count):
    changed = [r | {"fields": r["fields"][::-1]} for r in UNSEEN[:count]]
    found = model.label(texts(UNSEEN + changed), one_source=True)
    assert labels(found) == labels(UNSEEN + changed)


def test_evidence_does_no_harm_without_stable_columns(model):
    rng = random.Random(0)
    rows = [r | {"fields": rng.sample(r["fields"], len(r["fields"]))} for r in UNSEEN * 3]
    assert accuracy(rows, model) >= accuracy(rows, model, independent=True) - 0.005


def test_rows_that_are_lists_are_not_forced_into_columns():
    rng = random.Random(0)
    kinds = {"Mark": "1 2 3", "Unit": "Lab Dept Group", "Body": "College Inc", "Town": "Oslo Rome"}
    rows = [
        row(
            *(
                (rng.choice(words.split()), label)
                for label, words in kinds.items()
                for _ in range(rng.choice([0, 0, 1, 1, 1, 2, 3]))
            ),
            source="lists",
        )
        for _ in range(300)
    ]
    assert accuracy(rows[100:], fit(rows[:100])) == 1.0


@pytest.mark.parametrize("seed", range(4))
def test_a_few_rows_with_gaps_are_not_forced_into_columns(model, seed):
    rng = random.Random(seed)
    rows = [r | {"fields": [f for f in r["fields"] if rng.random() < 0.7]} for r in UNSEEN[:6]]
    assert accuracy(rows, model) >= accuracy(rows, model, independent=True)


def test_an_unknown_kind_of_field_gets_low_confidence(model):
    known, strange = model.label([["76°F", "http://example.org/a?b=c"]])[0]["fields"]
    assert strange["confidence"] < 0.5 < known["confidence"]


def test_a_like_target_leaves_the_model_alone():
    result = hcrf.train(SITES["alpha"], adapt_to=texts(SITES["alpha"]), **PAPER)
    assert not result.adaptation.applied and "is like" in result.adaptation.verdict
    assert result.model.digest == hcrf.train(SITES["alpha"], **PAPER).model.digest


@pytest.mark.parametrize("relearn", [True, False])
@pytest.mark.parametrize("rule", ["soft", "expected", "difference", "weighted"])
def test_each_rule_drops_features_that_the_target_lacks(rule, relearn):
    options = {"adapt_rule": rule, "relearn": relearn}
    options |= {"adapt_threshold": 0.7} if rule in ("difference", "weighted") else {}
    adaptation = hcrf.train(SITES["alpha"], adapt_to=texts(LOUD), **options, **PAPER).adaptation
    assert adaptation.applied
    dropped = {each["feature"]: each["adapted_weight"] for each in adaptation.features}
    assert "alpha_id=mph" in dropped and "symbol=%" not in dropped
    assert (dropped["alpha_id=mph"] == 0) == (rule != "soft")


def test_adaptation_never_reads_the_targets_labels():
    wrong = [row(*((text, "Wrong") for text in cells)) for cells in texts(LOUD)]
    bare, told = (hcrf.train(SITES["alpha"], adapt_to=t, **PAPER) for t in (texts(LOUD), wrong))
    assert bare.adaptation.applied and bare.model.digest == told.model.digest


def test_adaptation_never_reads_the_targets_boundaries():
    options = {"segment": True, "calibrate": False, "penalty": 0.01, "max_iterations": 40}
    halves = [[" ".join(cells[:2]), " ".join(cells[2:])] for cells in texts(UNSEEN)]
    one, other = (hcrf.train(SEEN, adapt_to=t, **options) for t in (texts(UNSEEN), halves))
    assert "learnt from" in one.adaptation.verdict and one.model.digest == other.model.digest


def test_a_collapse_keeps_the_unadapted_model():
    options = PAPER | {"link": False, "adapt_rule": "difference", "adapt_threshold": 0.0}
    result = hcrf.train(SITES["alpha"], adapt_to=texts(UNSEEN), **options)
    assert not result.adaptation.applied and "collapsed" in result.adaptation.verdict
    plain = hcrf.train(SITES["alpha"], link=False, **PAPER).model
    assert (result.model.engine.weights == plain.engine.weights).all()


def test_crossval_adapts_to_each_source(run):
    options = "--adapt", "--no-calibrate", "--max-iterations", 10
    assert run("crossval", write("r.jsonl", SEEN[:40]), *options).err.lower().count("adapted:") == 2
