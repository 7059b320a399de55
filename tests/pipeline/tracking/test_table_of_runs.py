"""What a person learns from a run's name, description and main columns."""

import json
from pathlib import Path

import pytest

import hcrf
from hcrf.demonstrating.synthetic import crawl
from hcrf.tracking import start_run
from hcrf.tracking.view import COLUMN_WIDTHS, DESCRIPTION, outcome_tags, short_name
from hcrf.training.recording import log_test_scores
from tests.support.outputs import tuples, write

SITES = crawl(rows=20)
QUICK = {"max_iterations": 10}


def last_run(client):
    experiment = client.get_experiment_by_name("hcrf").experiment_id
    return client.search_runs([experiment], max_results=1)[0]


def test_scores_on_new_sources_and_on_new_rows_have_different_names(client):
    one = client.get_run(hcrf.train(SITES["alpha"], "one.hcrf", **QUICK).run_id).data
    assert one.metrics["held_out_rows_field_f1"] > 0.9
    assert one.tags[DESCRIPTION].startswith("No score for a new source.")
    assert not [name for name in one.metrics if name.startswith(("unseen_", "train_"))]

    write(Path("rows.jsonl"), [row for rows in SITES.values() for row in rows])
    training = hcrf.train("rows.jsonl", "all.hcrf", **QUICK)
    log_test_scores(training.run_id, hcrf.evaluate(SITES["echo"], training.model, track=False))
    run = client.get_run(training.run_id)
    assert (run.info.run_name, run.info.status) == ("train all.hcrf on rows.jsonl", "FINISHED")
    unseen = run.data.metrics["unseen_sources_field_f1"]
    assert 0.5 < unseen < run.data.metrics["held_out_rows_field_f1"]
    assert run.data.tags[DESCRIPTION].startswith(f"Field F1 {unseen:.3f}")
    assert run.data.metrics["test_field_f1"] > 0.9
    shown = {column[9:-1] for column in COLUMN_WIDTHS if column.startswith("metrics")}
    assert shown & run.data.metrics.keys() == {"unseen_sources_field_f1", "held_out_rows_field_f1"}


def test_the_loss_shown_is_that_of_the_weights_kept(client, monkeypatch):
    scores = iter(range(100, 0, -1))  # The first held-out score is the best.
    monkeypatch.setattr("hcrf.training.monitor.Monitor._dev_score", lambda *_: next(scores))
    training = hcrf.train(SITES["alpha"], dev=SITES["bravo"], calibrate=False, **QUICK)
    assert "kept iteration 5" in training.reason
    assert client.get_run(training.run_id).data.metrics["loss"] == pytest.approx(training.loss)


def test_each_worst_score_is_the_worst_of_its_own_kind(client, model):
    rows = crawl(rows=5)
    rows["alpha"][0]["fields"][0]["label"] = "Sky"
    for row in rows["bravo"]:
        for span in (span for field in row["fields"] for span in field["spans"]):
            span["label"] = "Hour"
    result = hcrf.evaluate(rows["alpha"] + rows["bravo"], model)
    logged = client.get_run(result.run_id).data
    alpha, bravo = result.sources.values()
    assert logged.metrics["worst_field_f1"] == alpha.field_f1 < bravo.field_f1
    assert logged.metrics["worst_token_accuracy"] == bravo.token_accuracy < alpha.token_accuracy
    errors = alpha.calibration_error, bravo.calibration_error
    assert logged.metrics["worst_calibration_error"] == max(errors)
    assert "the worst is alpha" in logged.tags[DESCRIPTION]


def test_good_bad_and_failed_nights_look_different(client, model):
    def night(number, **options):
        hcrf.label(f"crawl/{number}", model, f"labels/{number}", **options)
        run = last_run(client)
        return run.info.run_name, run.data.tags["needs_attention"], run.data.tags[DESCRIPTION]

    write(Path("crawl/1/a.jsonl"), tuples("echo", 0, 20))
    assert night(1) == ("label crawl/1", "False", "Labelled 20 rows.")
    write(Path("crawl/2/a.jsonl"), [*tuples("echo", 0, 20), "{broken"])
    assert night(2) == (
        "⚠ label crawl/2",
        "True",
        "Rejected 1 row, more than allowed. Labelled 20 rows.",
    )

    Path("crawl/3").mkdir()
    Path("crawl/4").mkdir()
    Path("crawl/4/a.parquet").write_text("Not Parquet.")
    for number, asked in [(3, False), (4, True)]:
        with pytest.raises(hcrf.InputError) as raised:
            night(number, log_examples=asked)
        run = last_run(client)
        assert (run.info.run_name, run.info.status) == (f"⚠ label crawl/{number}", "FAILED")
        assert (run.data.tags["needs_attention"], run.data.tags["command"]) == ("True", "label")
        reason = run.data.tags[DESCRIPTION]
        assert reason.startswith("Failed while looking for readable input files: ")
        # A message may quote a row, so a shared server gets it only if the user asks.
        assert (str(raised.value)[-25:] in reason) == asked


def test_a_resumed_run_forgets_that_it_failed(client):
    with pytest.raises(hcrf.HcrfError), start_run("train m", {}) as first:
        raise hcrf.HcrfError("The disk is full.")
    assert client.get_run(first.id).data.tags[DESCRIPTION] == "Failed: The disk is full."
    with start_run("train m", {}, resume=first.id):
        pass
    run = client.get_run(first.id)
    assert run.info.run_name == "train m"
    assert not {DESCRIPTION, "needs_attention"} & run.data.tags.keys()


def test_the_link_to_a_server_opens_the_saved_view(client, address, capsys, monkeypatch):
    monkeypatch.setenv("MLFLOW_TRACKING_URI", address.replace("//", "//me:secret@"))
    hcrf.ui(open_browser=False)
    link, experiment = capsys.readouterr().out.strip(), client.get_experiment_by_name("hcrf")
    assert link.startswith(f"{address}/#/experiments/{experiment.experiment_id}/runs?")
    view = experiment.tags[f"mlflow.sharedViewState.{link.partition('viewStateShareKey=')[2]}"]
    assert "metrics.`unseen_sources_field_f1`" in json.loads(view)["selectedColumns"]


def test_a_description_is_not_read_as_markdown():
    text = outcome_tags("site_1:\n\n![a](b) <img> *c* _d_", needs_attention=False)[DESCRIPTION]
    assert text == "site_1: !&#91;a](b) &#60;img> &#42;c&#42; &#95;d_"


def test_files_get_short_names():
    assert short_name(["s3://k:s@bucket/crawl/2027-01-05/"], 2) == "crawl/2027-01-05"
    assert short_name(["/data/a.csv", "b.csv", "c.csv"]) == "a.csv and 2 more"
    assert [short_name([path]) for path in (".", "/", None)] == [".", "/", "(in memory)"]
