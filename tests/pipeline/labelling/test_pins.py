import csv
from pathlib import Path

import pytest

import hcrf
from tests.support.outputs import SITES, labels, manifest, texts, tuples, write

HEADER = ["zip", "town", "temp", "rh", "wind", "sky", "time"]
FULL = [texts(row) for row in SITES["alpha"] if len(row["fields"]) == 7]


def table(path, rows=FULL[:30], header=HEADER):
    Path(path).parent.mkdir(parents=True, exist_ok=True)
    with open(path, "w", newline="") as file:
        csv.writer(file).writerows([header, *rows])


def pins(source="north", **pin):
    return {"sources": {source: {"pin": pin}}}


def of_source(result, source):
    return [row for row in result.table.to_pylist() if row["source"] == source]


@pytest.mark.parametrize("options", [{}, {"independent": True}, {"min_confidence": 0}])
@pytest.mark.parametrize("count", [1, 30])
def test_pins_hold_with_no_training(model, options, count):
    table("north.csv", FULL[:count])
    schema = pins(zip="Code", sky="", **{"3": "Humidity"})
    result = hcrf.label("north.csv", model, schema=schema, header=True, wide=True, **options)
    assert not result.needs_attention and not result.unmatched
    for row, given in zip(result.table.to_pylist(), FULL, strict=False):
        code, _, temperature, _, _, sky, _ = row["fields"]
        assert (code["label"], code["spans"], row["Code"]) == ("Code", None, given[0])
        assert temperature["label"] == "Humidity"
        assert temperature["spans"][0]["label"] == "HumidityValue"
        assert (sky["text"], sky["label"], sky["spans"]) == (given[5], None, None)


def test_a_changed_pin_relabels_only_its_source(model, out):
    table("data/north.csv")
    table("data/south.csv", FULL[30:60])
    write(Path("data/mixed.jsonl"), tuples("echo") + tuples("bravo"))
    hcrf.label("data", model, out, wide=True)
    plain = hcrf.label("data", model, out, wide=True, schema={})
    assert plain.rows_reused == 140 and "Place.City" in plain.table.column_names
    before = {source: of_source(plain, source) for source in ("south", "bravo", "echo")}

    first = hcrf.label("data", model, out, wide=True, schema=pins(zip="Code"))
    assert first.rows_reused == 110 and manifest(out)["pins"]["north"]["zip"]["label"] == "Code"
    assert of_source(first, "south") == [row | {"Code": None} for row in before["south"]]
    assert hcrf.label("data", model, out, wide=True, schema=pins(zip="Code")).rows_reused == 140

    # Another source in the same file is labelled again, and comes out as it was.
    second = hcrf.label("data", model, out, wide=True, schema=pins("ec*", **{"1": "Town"}))
    assert second.rows_reused == 30
    assert {row["fields"][0]["label"] for row in of_source(second, "echo")} == {"Town"}
    assert [r["fields"] for r in of_source(second, "bravo")] == [
        r["fields"] for r in before["bravo"]
    ]

    with pytest.raises(hcrf.InputError, match="Give --schema again"):
        hcrf.label("data", model, out, wide=True)
    last = hcrf.label("data", model, out, wide=True, schema={})
    assert [r["fields"] for r in of_source(last, "echo")] == [r["fields"] for r in before["echo"]]


def test_a_changed_format_relabels_only_its_source(model, out, data):
    hcrf.label(data, model, out)
    schema = {
        "labels": {"Time": {"type": "time"}},
        "sources": {"echo": {"formats": {"Time": "%H:%M"}}},
    }
    assert hcrf.label(data, model, out, schema=schema).rows_reused == 60


def test_rows_with_no_source_are_pinned_by_a_star(model, out):
    write(Path("rows.jsonl"), [{"fields": row} for row in FULL[:5]])
    hcrf.label("rows.jsonl", model, out)
    result = hcrf.label("rows.jsonl", model, out, schema=pins("*", **{"1": "Code"}))
    assert {row[0] for row in labels(result.table)} == {"Code"} and not result.unmatched


def test_a_pin_whose_column_is_gone_exits_3_until_it_is_mended(run, model):
    Path("schema.toml").write_text('[sources."nor*"]\npin = { zip = "Code" }')
    line = ["label", "data", "--model", model.origin, "--schema", "schema.toml", "--out", "out"]
    table("data/north.csv")
    run(*line)
    table("data/north.csv", header=["zips", *HEADER[1:]])
    for _ in range(2):
        assert "its column is gone, but there is one named 'zips'" in run(*line, code=3).out
    Path("schema.toml").write_text('[sources."nor*"]\npin = { zips = "Code" }')
    run(*line)


def test_a_baseline_remembers_how_a_pinned_column_looked(model):
    def night(name, **options):
        schema = pins(**{"1": "Code"})
        result = hcrf.label("north.csv", model, f"nights/{name}", schema=schema, **options)
        return [(a.change, a.before, a.after) for a in result.alarms if a.kinds == ["pin"]]

    table("north.csv")
    assert night(1) == []
    table("north.csv", header=["station", *HEADER[1:]])
    renamed = [("its column has another name", ["zip"], ["station"])]
    assert night(2, baseline="nights") == night(3, baseline="nights") == renamed
    assert night(3, baseline="nights", accept_pins=True) == night(4, baseline="nights") == []


def test_a_pinned_column_that_holds_something_else_raises_an_alarm(model, out):
    def alarms(rows, **options):
        table("north.csv", rows)
        return hcrf.label("north.csv", model, out, schema=pins(zip="Code"), **options).alarms

    assert not alarms(FULL[:30]) and not alarms(FULL[30:60])
    changed = [[row[5], *row[1:]] for row in FULL[:30]]
    for _ in range(2):
        [alarm] = alarms(changed)
        assert alarm.kinds == ["pin"] and "its column has changed" in alarm.change
    assert not alarms(changed, accept_pins=True)


def test_what_matches_nothing_is_reported(model, caplog):
    table("data/north.csv")
    table("data/south.csv", header=["code", *HEADER[1:]])
    tables = {"nort": {"pin": {"sky": "sky"}}, "*": {"pin": {"zip": "Zip"}}}
    result = hcrf.label("data", model, schema={"sources": tables})
    assert not result.needs_attention
    assert "no source matches 'nort'. Did you mean 'north'?" in result.unmatched[0]
    assert "the pin 'zip' matches no column of south." in result.unmatched[1]
    assert "the new label 'sky'" in caplog.text
    (alarm,) = hcrf.label("data", model, schema=pins(Town="Place")).alarms
    assert alarm.change == "matches no column, but there is one named 'town'"
