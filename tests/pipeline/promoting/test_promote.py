import json
import os
from copy import deepcopy

import numpy as np
import pytest

import hcrf
from hcrf import tracking
from hcrf.demonstrating.synthetic import crawl

TEST = crawl(seed=1, rows=30)
EVERY_SITE = [row for rows in TEST.values() for row in rows]

pytestmark = pytest.mark.usefixtures("client")


def relabelled(rows, change):
    rows = deepcopy(rows)
    for row in rows:
        for field in row["fields"]:
            change(field)
    return rows


@pytest.fixture(scope="module")
def models():
    """A good model, one that knows a single site, and one that knows no token labels."""
    sites = crawl(rows=30)
    rows = [row for rows in sites.values() for row in rows]
    fields_only = relabelled(rows, lambda field: field.pop("spans"))
    return [
        hcrf.train(data, track=False, calibrate=False).model
        for data in (rows, sites["alpha"], fields_only)
    ]


def register(name, *models):
    with tracking.start_run("train", {}) as run:
        for model in models:
            run.log_model(model.engine.to_bytes())
            run.register(name)


def mistakes(model, rows):
    """For each row, the numbers of wrong fields and of wrong tokens."""
    labelled = model.label(
        [[field["text"] for field in row["fields"]] for row in rows], min_confidence=0
    )
    counts = np.zeros((len(rows), 2), int)
    for count, row, guess in zip(counts, rows, labelled, strict=True):
        for gold, field in zip(row["fields"], guess["fields"], strict=True):
            at = {i: s["label"] for s in gold["spans"] for i in range(s["start"], s["end"])}
            count[0] += gold["label"] != field["label"]
            count[1] += sum(at.get(span["start"], "O") != span["label"] for span in field["spans"])
    return counts


def test_the_alias_moves_only_to_a_version_that_is_no_worse(models, segmenter, client):
    good, narrow, fields_only = models
    register("sky", narrow, good, fields_only, hcrf.load(segmenter.origin))
    assert hcrf.promote("sky", version=1).outcome == "promoted"
    assert hcrf.promote("sky", version=1).outcome == "unchanged"

    rows = sorted(EVERY_SITE, key=lambda row: row["id"][::-1])  # The sources are interleaved.
    better = hcrf.promote("sky", rows, version=2, independent=True)
    assert (better.outcome, better.holder, better.candidate) == ("promoted", "1", "2")
    for side, model in [("holder", narrow), ("candidate", good)]:
        scores = {source: getattr(verdict, side) for source, verdict in better.sources.items()}
        assert scores == hcrf.evaluate(rows, model, independent=True).sources
    old, new = mistakes(narrow, rows), mistakes(good, rows)
    fixed, broken = (np.flatnonzero(change.any(axis=1)) + 1 for change in (new < old, new > old))
    assert len(fixed)
    for source, verdict in better.sources.items():
        numbers, others = (
            [n for n in ns if rows[n - 1]["source"] == source] for ns in (fixed, broken)
        )
        assert (verdict.fixed.rows, verdict.broken.rows) == (len(numbers), len(others))
        texts = [[field["text"] for field in rows[n - 1]["fields"]] for n in numbers[:3]]
        assert [example.row for example in verdict.fixed.examples] == texts

    refused = hcrf.promote("sky", TEST["alpha"], version=3)
    assert (refused.outcome, refused.sources["alpha"].worse) == ("refused", ["token_accuracy"])
    assert refused.sources["alpha"].broken.examples[0].level == "token"
    assert tracking.alias_version("sky", "champion") == "2"

    tags = client.get_model_version("sky", "3").tags
    assert tags["champion.verdict"].startswith("Refused: version 3 is worse on 1 of 1 sources.")
    assert tags["champion.worse_on"] == "alpha"
    assert float(tags["champion.holder_token_accuracy"]) > float(
        tags.get("champion.token_accuracy", 0)
    )
    tags = client.get_model_version("sky", "2").tags
    assert tags["champion.verdict"] == better.conclusion and float(tags["champion.field_f1"]) > 0.9

    # A row that both versions get wrong is broken too, if the candidate gets more of it wrong.
    spoilt = deepcopy(TEST["delta"])
    for row in spoilt:
        row["fields"].append({"text": "?", "label": "Unheard of"})
    verdict = hcrf.promote("sky", spoilt, version=1).sources["delta"]
    assert verdict.worse and verdict.broken.rows
    assert "Unheard of" not in {example.gold for example in verdict.broken.examples}

    # Better over all rows is not enough: here one source agrees with the holder's mistakes.
    odd = [{"source": "odd", "fields": [{"text": "44 pct"}]}]
    odd[0]["fields"][0]["label"] = narrow.label([["44 pct"]])[0]["fields"][0]["label"]
    assert odd[0]["fields"][0]["label"] != "Humidity"
    assert hcrf.promote("sky", roll_back=True).candidate == "1"
    assert client.get_model_version("sky", "2").tags["champion.verdict"].startswith("Rolled back")
    mixed = hcrf.promote("sky", EVERY_SITE + odd, version=2, independent=True)
    assert mixed.outcome == "refused"
    assert [source for source, verdict in mixed.sources.items() if verdict.worse] == ["odd"]
    assert hcrf.promote("sky", odd, version=2, margin=1).outcome == "promoted"

    unlabelled = [{"fields": ["76°F"]}]
    for arguments, cause in [
        ({"version": 1}, "Give labelled test data"),
        ({"version": 1, "data": unlabelled}, "no labels"),
        ({"data": odd}, "cuts raw strings"),
        ({"version": 9}, "not found"),
        ({"version": 1, "roll_back": True}, "neither"),
        ({"alias": "v2"}, "cannot be an alias"),
        ({"margin": float("nan")}, "between 0 and 1"),
    ]:
        with pytest.raises(hcrf.InputError, match=cause):
            hcrf.promote("sky", **arguments)
    assert tracking.alias_version("sky", "champion") == "2"


def test_the_command_shows_what_broke_and_exits_3(models, sites, run):
    register("shown", models[0], models[1])
    tracking.move_alias("shown", "live", "1")
    arguments = ["promote", "shown", sites["alpha"], sites["delta"], "--alias", "live"]
    shown = run(*arguments, code=3).out
    assert "Rows broken" in shown and os.path.basename(sites["delta"]) in shown
    assert shown.endswith("worse on 1 of 2 sources. models:/shown@live stays version 1.\n")
    result = json.loads(run(*arguments, "--margin", "1", "--json").out)
    assert (result["outcome"], result["sources"]["alpha"]["broken"]["rows"]) == ("promoted", 0)
    back = run("promote", "shown", "--alias", "live", "--roll-back").out
    assert back == "Rolled back: models:/shown@live is version 1; it was version 2.\n"
