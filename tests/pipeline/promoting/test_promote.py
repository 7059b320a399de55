import json
import os
from copy import deepcopy

import pytest

import hcrf
from hcrf import tracking
from hcrf.demonstrating.synthetic import crawl
from tests.support.mlflow_server import mlflow_server

TEST = crawl(seed=1, rows=30)
EVERY_SITE = [row for rows in TEST.values() for row in rows]

pytestmark = pytest.mark.usefixtures("tracked")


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


@pytest.fixture(scope="module")
def server(tmp_path_factory):
    folder = tmp_path_factory.mktemp("promote")
    with mlflow_server(folder) as address:
        yield address, folder


@pytest.fixture(autouse=True)
def store(server, own_folder, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", server[0])
    monkeypatch.setenv("HCRF_TRACK", "0")
    monkeypatch.chdir(server[1])


def register(name, *models):
    with tracking.start_run("train", {}) as run:
        for model in models:
            run.log_model(model.engine.to_bytes())
            run.register(name)


def wrong_rows(model, rows):
    """The numbers of the rows with a wrong field, and of those with any mistake."""
    labelled = model.label([[field["text"] for field in row["fields"]] for row in rows])
    fields, any_level = set(), set()
    for number, (row, guess) in enumerate(zip(rows, labelled, strict=True), 1):
        for gold, field in zip(row["fields"], guess["fields"], strict=True):
            at = {i: s["label"] for s in gold["spans"] for i in range(s["start"], s["end"])}
            if gold["label"] != field["label"]:
                fields.add(number)
            if any(at.get(span["start"], "O") != span["label"] for span in field["spans"]):
                any_level.add(number)
    return fields, any_level | fields


def test_the_alias_moves_only_to_a_version_that_is_no_worse(models, segmenter):
    good, narrow, fields_only = models
    register("weather", narrow, good, fields_only, hcrf.load(segmenter.origin))
    assert hcrf.promote("weather", version=1).outcome == "promoted"
    assert hcrf.promote("weather", version=1).outcome == "unchanged"

    rows = sorted(EVERY_SITE, key=lambda row: row["id"][::-1])  # The sources are interleaved.
    better = hcrf.promote("weather", rows, version=2, independent=True)
    assert (better.outcome, better.holder, better.candidate) == ("promoted", "1", "2")
    for side, model in [("holder", narrow), ("candidate", good)]:
        scores = {source: getattr(verdict, side) for source, verdict in better.sources.items()}
        assert scores == hcrf.evaluate(rows, model, independent=True).sources
    old, new = wrong_rows(narrow, rows), wrong_rows(good, rows)
    fixed = (old[0] - new[0]) | (old[1] - new[1])
    assert fixed
    for source, verdict in better.sources.items():
        numbers = sorted(number for number in fixed if rows[number - 1]["source"] == source)
        assert (verdict.fixed.rows, verdict.broken.rows) == (len(numbers), 0)
        texts = [[field["text"] for field in rows[n - 1]["fields"]] for n in numbers[:3]]
        assert [example.row for example in verdict.fixed.examples] == texts

    refused = hcrf.promote("weather", TEST["alpha"], version=3)
    assert (refused.outcome, refused.sources["alpha"].worse) == ("refused", ["token_accuracy"])
    assert refused.sources["alpha"].broken.examples[0].level == "token"
    assert tracking.alias_version("weather", "champion") == "2"

    # Better over all rows is not enough: here one source agrees with the holder's mistakes.
    odd = [{"source": "odd", "fields": [{"text": "44 pct"}]}]
    odd[0]["fields"][0]["label"] = narrow.label([["44 pct"]])[0]["fields"][0]["label"]
    assert odd[0]["fields"][0]["label"] != "Humidity"
    assert hcrf.promote("weather", roll_back=True).candidate == "1"
    mixed = hcrf.promote("weather", EVERY_SITE + odd, version=2)
    assert mixed.outcome == "refused"
    assert [source for source, verdict in mixed.sources.items() if verdict.worse] == ["odd"]
    assert hcrf.promote("weather", odd, version=2, margin=1).outcome == "promoted"

    unlabelled = [{"fields": ["76°F"]}]
    for arguments, cause in [
        ({"version": 1}, "Give labelled test data"),
        ({"version": 1, "data": unlabelled}, "no labels"),
        ({"data": odd}, "cuts raw strings"),
        ({"version": 9}, "not found"),
        ({"version": 1, "roll_back": True}, "neither"),
        ({"margin": float("nan")}, "between 0 and 1"),
    ]:
        with pytest.raises(hcrf.InputError, match=cause):
            hcrf.promote("weather", **arguments)
    assert tracking.alias_version("weather", "champion") == "2"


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
