import json
from statistics import fmean

import pytest

import hcrf
from tests.support.rows import SEEN, SITES, fit, labels, row, texts, write, write_sites

QUICK = {"calibrate": False, "max_iterations": 10}


@pytest.mark.parametrize("segment", [False, True])
def test_a_fold_is_a_model_trained_without_its_source(run, segment):
    options = "--no-calibrate", "--max-iterations", 10, *["--segment"] * segment
    files = write_sites()
    found = json.loads(run("crossval", *files, "--json", *options).out)
    assert list(found["sources"]) == list(SITES)
    scores = {source: own["field_f1"] for source, own in found["sources"].items()}
    assert found["mean"]["field_f1"] == pytest.approx(fmean(scores.values()))
    assert scores[found["worst_source"]] == min(scores.values())
    assert "TimeZone" in found["unknown_labels"]

    run("train", *files[1:], "--out", "m.hcrf", *options)
    alone = json.loads(run("evaluate", files[0], "--model", "m.hcrf", "--json").out)
    assert found["sources"]["alpha"] == pytest.approx(alone["sources"]["alpha"])


def test_every_combination_of_values_is_tried(run):
    command = "crossval", write("rows.jsonl", SEEN[:40]), "--no-calibrate", "--independent"
    values = "--max-iterations", "0,10", "--structure", "fields", "--structure", "chain"
    found = json.loads(run(*command, *values, "--json").out)
    tried = [(t["settings"]["max_iterations"], t["settings"]["structure"]) for t in found["trials"]]
    assert sorted(tried) == [(0, "chain"), (0, "fields"), (10, "chain"), (10, "fields")]
    means = [trial["mean"]["field_f1"] for trial in found["trials"]]
    assert found["mean"]["field_f1"] == max(means) > min(means)
    assert "max_iterations=10" in run(*command, *values[:2]).out


def test_one_source_is_not_enough(run):
    assert "these have 1" in run("crossval", write("r.jsonl", SITES["alpha"]), code=2).err


def test_rows_without_a_source_are_mentioned(caplog):
    result = hcrf.crossval([*SEEN[:40], row(("Fog", "Sky"))], **QUICK)
    assert result.evaluation.overall.rows == 40
    assert "1 rows have no source" in caplog.text


def test_init_gives_the_kind_of_model_and_a_warning(caplog):
    old = fit(SITES["delta"], structure="fields")
    assert not hcrf.crossval(SEEN[:40], init=old, **QUICK).evaluation.overall.token_accuracy
    assert "too high for any source that the --init model was trained on" in caplog.text


def test_mlflow_nests_the_runs_and_keeps_odd_labels(client):
    odd = row(("a\nb", "A\tB"), ("a\0x", "温度"), ("5", "rate (%)"))
    rows = [odd | {"source": source} for source in ("é (1)", "two")]
    fit(rows, out="m.hcrf")
    [found] = hcrf.load("m.hcrf").label(texts([odd]))
    assert (texts([found]), labels([found])) == (texts([odd]), labels([odd]))

    result = hcrf.crossval(rows, max_iterations=[0, 10], independent=True, track=True)
    parent = client.get_run(result.run_id)
    assert parent.data.params["max_iterations"] == "0, 10"
    assert parent.data.tags["best"] == "max_iterations=10"
    assert parent.data.metrics["mean_field_accuracy"] == 1
    since = f"attributes.start_time >= {parent.info.start_time}"
    runs = {r.info.run_name: r for r in client.search_runs([parent.info.experiment_id], since)}
    assert len(runs) == 1 + 2 + 4
    trial, fold = runs["max_iterations=10"], runs["hold out é (1) (max_iterations=10)"]
    assert trial.data.tags["mlflow.parentRunId"] == result.run_id
    assert fold.data.tags["mlflow.parentRunId"] == trial.info.run_id
    assert {"loss", "gradient_norm", "field_accuracy"} <= fold.data.metrics.keys()
    with open(client.download_artifacts(result.run_id, "field_labels.json", "."), "rb") as table:
        assert [line[0] for line in json.load(table)["data"]] == sorted(labels([odd])[0])
    with open(client.download_artifacts(result.run_id, "trials.json", "."), "rb") as table:
        assert {"field_f1", "mean_field_f1"} < set(json.load(table)["columns"])
    assert parent.data.tags["mlflow.note.content"].startswith("The best of 2 is max_iterations=10.")
