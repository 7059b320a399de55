"""The drift alarm, and the nightly run around it."""

import json
import random
from pathlib import Path

import pytest

import hcrf
from hcrf.data.sampling import MAX_SOURCES
from hcrf.demonstrating.synthetic import crawl
from hcrf.drift.detectors import compare_places
from hcrf.labelling.baseline import find_alarms
from hcrf.labelling.manifest import Manifest
from hcrf.tracking.store import SILENT
from tests.support.mlflow_server import mlflow_server
from tests.support.outputs import manifest, texts, tuples, write

ERROR = ["503 Service Unavailable"]


def night(seed, change=list, rows=60):
    """Two sites with all their seven fields. `change` rewrites the rows of `bravo`."""
    sites = crawl(seed, 2 * rows)
    return [
        {"source": site, "fields": change(fields) if site == "bravo" else fields}
        for site in ("alpha", "bravo")
        for fields in [texts(row) for row in sites[site] if len(row["fields"]) == 7][:rows]
    ]


def at(position, rewrite):
    return lambda row: [rewrite(text) if i == position else text for i, text in enumerate(row, 1)]


def places(result):
    return [(alarm.source, alarm.place) for alarm in result.alarms]


@pytest.fixture(scope="module")
def baseline(model, tmp_path_factory):
    return hcrf.label(night(1), model, tmp_path_factory.mktemp("night"), track=False).out


@pytest.mark.parametrize("rows", [2, 10, 60, 600])
def test_an_ordinary_night_raises_no_alarm(model, out, rows):
    hcrf.label(night(1, rows=rows), model, out)
    assert not hcrf.label(night(2, rows=rows), model, baseline=out).needs_attention


@pytest.mark.parametrize(
    ("change", "positions", "kind"),
    [
        (lambda row: [row[1], row[0], *row[2:]], [1, 2], "label"),
        (lambda row: row[:-1], [7], "empty"),
        (lambda row: [*row, "new"], [8], "empty"),
        (at(3, lambda text: ""), [3], "empty"),
        (at(7, lambda text: "" if text < "45" else text), [7], "empty"),
        (at(3, str.upper), [3], "format"),
        (at(4, lambda text: text.replace("F", "C")), [4], "format"),
        (lambda row: ERROR, range(1, 8), "empty"),
    ],
    ids=["swapped", "dropped", "added", "emptied", "often empty", "capitals", "unit", "error page"],
)
def test_a_change_is_named_by_source_and_position(model, baseline, change, positions, kind):
    result = hcrf.label(night(2, change), model, baseline=baseline)
    assert places(result) == [("bravo", f"position {position}") for position in positions]
    assert kind in result.alarms[-1].kinds


def test_evidence_and_abstention_do_not_reach_the_description(model, tmp_path):
    rows = write(tmp_path / "echo.jsonl", tuples())
    hcrf.label(rows, model, "usual")
    hcrf.label(rows, model, "other", independent=True, min_confidence=1)
    assert manifest(tmp_path / "usual")["sources"] == manifest(tmp_path / "other")["sources"]


def test_a_source_of_five_rows_can_raise_the_alarm(model, out):
    hcrf.label(night(1, rows=5), model, out)
    result = hcrf.label(night(2, at(3, str.upper), rows=5), model, baseline=out)
    assert places(result) == [("bravo", "position 3")]


def test_a_new_month_and_the_afternoon_are_no_new_units(model, out):
    hcrf.label([["31 May", "9 am", "9 mi"]] * 30, model, out)
    alarms = hcrf.label([["10 Jun", "2 pm", "2 km"]] * 30, model, baseline=out).alarms
    assert [alarm.place for alarm in alarms if "format" in alarm.kinds] == ["position 3"]


def test_a_change_in_rows_whose_fields_shift_about_is_named_by_label(model, out):
    def shuffled(row, rng=random.Random(0)):  # noqa: B008
        return rng.sample(row, len(row))

    hcrf.label(night(1, shuffled), model, out)
    result = hcrf.label(night(2, lambda row: shuffled(at(3, str.upper)(row))), model, baseline=out)
    assert places(result) == [("bravo", "label Sky")]


@pytest.mark.parametrize(("left", "kind"), [([], "vanished"), ([ERROR], "shrunk")])
def test_a_source_that_lost_its_rows(model, baseline, left, kind):
    rows = night(2)[:60] + [{"source": s, "fields": f} for f in left for s in ("bravo", "new")]
    found = hcrf.label(rows, model, baseline=baseline).alarms[0]
    assert (found.source, found.place, found.kinds) == ("bravo", None, [kind])
    assert found.before and found.after == (ERROR if left else [])


def test_a_source_beyond_the_limit_has_not_vanished():
    many = {str(number): {"rows": 1} for number in range(MAX_SOURCES)}
    nights = (Manifest({"sha256": ""}, {}, None, sources=s) for s in ({"late": {"rows": 1}}, many))
    assert not find_alarms(*nights)


def test_a_new_model_is_no_drift_but_hides_none(segmenter, baseline):
    result = hcrf.label(night(2, at(3, str.upper)), segmenter, baseline=baseline)
    assert [(a.place, a.kinds) for a in result.alarms] == [("position 3", ["format"])]


def test_a_long_history_in_one_folder_does_not_hide_a_change(model, tmp_path, out):
    write(tmp_path / "crawl/1.jsonl", night(1, rows=600))
    assert hcrf.label("crawl", model, out, baseline=out).baseline is None
    write(tmp_path / "crawl/2.jsonl", night(2, rows=20))
    assert not hcrf.label("crawl", model, out, baseline=out).alarms
    write(tmp_path / "crawl/3.jsonl", night(3, at(3, str.upper), rows=20))
    assert places(hcrf.label("crawl", model, out, baseline=out)) == [("bravo", "position 3")]


def test_one_command_serves_the_first_night_and_the_one_after_a_failure(command, tmp_path):
    def run(day, change=list, code=0):
        crawled = write(tmp_path / f"{day}.jsonl", night(day, change))
        return command(crawled, "--out", f"labels/{day}", "--baseline", "labels", code=code)

    assert "drift" not in run(1).replace(str(tmp_path), "")
    assert f"No source has drifted from {tmp_path}/labels/1" in run(2)
    (tmp_path / "labels/3/_hcrf").mkdir(parents=True)
    (tmp_path / "labels/.DS_Store").touch()
    for _ in range(2):  # A rerun raises the alarm again.
        printed = run(4, at(3, lambda text: "N/A"), code=3)
        assert f"Drift from {tmp_path}/labels/2" in printed and "120 rows labelled" in printed
        (line,) = [line for line in printed.splitlines() if "position 3" in line]
        assert "bravo" in line and " | " in line and line.rstrip().endswith("N/A")


def test_a_baseline_that_is_no_output_is_refused(data, model, out):
    with pytest.raises(hcrf.InputError, match="--baseline"):
        hcrf.label(data, model, out, baseline=data)
    assert not out.exists()


def test_a_night_in_mlflow_has_examples_only_when_asked(model, baseline, tmp_path, monkeypatch):
    from mlflow import MlflowClient

    rows = night(2, at(3, lambda text: "SECRET"))
    with mlflow_server(tmp_path) as address:
        for name, value in (SILENT | {"MLFLOW_TRACKING_URI": address}).items():
            monkeypatch.setenv(name, value)
        client = MlflowClient(address)
        for asked in (False, True):
            result = hcrf.label(rows, model, baseline=baseline, track=True, log_examples=asked)
            run = client.get_run(result.run_id).data
            counts = {"rows_read": 120, "rows_rejected": 0, "alarms": 1, "drifted_sources": 1}
            assert run.metrics.items() >= counts.items() and run.metrics["rows_per_second"] > 0
            assert run.params["model_digest"] == model.digest
            table = Path(client.download_artifacts(result.run_id, "alarms.json", ".")).read_text()
            assert json.loads(table)["data"][0][:2] == ["bravo", "position 3"]
            assert ("SECRET" in table) == asked


def people(rows=60, height="Height (cm)", scale=1.0, form="{m}/{d}/2020", seed=0, order=1):
    rng = random.Random(seed)
    lines = [("Born", height, "Town")]
    for _ in range(rows):
        born = form.format(m=rng.randint(1, 12), d=rng.randint(1, 28))
        lines.append(
            (born, str(round(scale * rng.uniform(150, 200))), rng.choice(["Reno", "Troy"]))
        )
    return "".join(",".join(line[::order]) + "\n" for line in lines)


def save(name, content):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(content)


@pytest.mark.parametrize(
    ("change", "kinds"),
    [
        ({"order": -1}, set()),
        ({"scale": 1.2}, set()),
        ({"height": "Weight (lb)"}, {"empty"}),
        ({"scale": 3}, {"range"}),
        ({"form": "{d}/{m}/2020"}, {"order"}),
        ({"rows": 16}, {"shrunk"}),
    ],
)
def test_named_columns_are_compared_by_name_range_and_order(model, change, kinds):
    save("a/people.csv", people())
    save("b/people.csv", people(seed=1, **change))
    hcrf.label("a", model, "first")
    assert {
        k for alarm in hcrf.label("b", model, baseline="first").alarms for k in alarm.kinds
    } == kinds


def test_a_growing_output_compares_each_night_with_the_one_before(model):
    def night(day, other=True, **change):
        save(f"in/2027-01-0{day}/people.csv", people(seed=day, **change))
        if other:
            save(f"in/2027-01-0{day}/other.csv", people(seed=day))
        return [(a.source, *a.kinds) for a in hcrf.label("in", model, "out", baseline="out").alarms]

    for day in (1, 2, 3):
        save(f"in/2026-12-0{day}/people.csv", people(seed=day))
    assert night(1) == night(2) == []
    assert night(3, scale=3) == [("people", "range")]
    assert night(4, scale=3) == []
    assert night(5, other=False, scale=3, rows=10) == [("other", "vanished"), ("people", "shrunk")]


@pytest.mark.parametrize(("titles", "fires"), [(73, False), (20, True)])
def test_a_label_that_only_fades_is_no_drift_but_one_that_goes_is(titles, fires):
    def described(found):
        filled = {"position 1": 100, "label Title": found}
        return {
            "sampled": 100,
            "places": {x: {"filled": n, "examples": []} for x, n in filled.items()},
        }

    assert bool(list(compare_places("shop", described(100), described(titles), True))) == fires
