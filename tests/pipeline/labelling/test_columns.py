"""Labelling whole columns: from a schema alone, by their names, and as none of the labels."""

import csv
import random
import tomllib
from pathlib import Path

import pytest

import hcrf
from tests.support.rows import SEEN, UNSEEN, labels, texts

SCHEMA = """# My labels.
[labels.City]
examples = ["Boise", "Madison", "Santa Fe"]
[labels.Temp]
examples = ["61°F", "48 F"]
names = ["reading"]
[labels.Price]
description = "what it costs"
"""
TOWNS = ["Reno", "Denver", "Omaha", "Fargo", "El Paso", "Mobile"]
LINKS = [f"https://shop.example/p/{i}" for i in range(6)]


@pytest.fixture
def shop():
    Path("s.toml").write_text(SCHEMA)
    with open("shop.csv", "w", newline="") as file:
        csv.writer(file).writerows(
            (f"${i}.99", LINKS[i], town, f"{50 + 7 * i}°F") for i, town in enumerate(TOWNS)
        )
    return "shop.csv"


def columns(result):
    return [guess.label for guess in result.columns]


def test_a_schema_alone_labels_columns_and_leaves_the_rest_alone(run, shop):
    assert "(left alone)" in run("label", shop, "--schema", "s.toml", "--out", "o").out
    run("train", "--schema", "s.toml", "--out", "m.hcrf")
    assert columns(hcrf.label(shop, "m.hcrf")) == ["Price", None, "City", "Temp"]
    assert None not in columns(hcrf.label(shop, "m.hcrf", min_confidence=0))
    assert columns(hcrf.label(shop, hcrf.train(schema="s.toml", vectors="none").model))[2:] == [
        "City",
        "Temp",
    ]
    assert "--model, --schema or both" in run("label", shop, "--out", "o", code=2).err
    assert "nothing to learn from" in run("train", "--out", "m.hcrf", code=2).err


def test_a_schema_adds_a_label_to_a_model_and_names_headers_in_training(model, shop):
    assert columns(hcrf.label(shop, model))[0] is None
    assert (
        columns(hcrf.label(shop, model, schema={"labels": {"Price": {"examples": ["$4.50"]}}}))[0]
        == "Price"
    )
    trained = hcrf.train([{"reading": f"{i}°F"} for i in range(9)], schema="s.toml").model
    assert trained.field_labels == ["City", "Temp", "Price"]


def test_names_tell_like_columns_apart_and_meaningless_ones_cost_nothing(model):
    rng = random.Random(0)

    def table(*names):
        return [{name: str(rng.randrange(150, 210)) for name in names} for _ in range(40)]

    people = hcrf.train([row | {"Town": rng.choice(TOWNS)} for row in table("Height")]).model
    assert columns(hcrf.label(table("weight", "height"), people)) == [None, "Height"]
    full = [row for row in UNSEEN if len(row["fields"]) == 7]
    named = [{f"col_{i}": text for i, text in enumerate(row)} for row in texts(full)]
    assert columns(hcrf.label(named, model)) == labels(full)[0]


def test_a_name_that_the_values_contradict_lowers_the_confidence(model):
    def confidence(name):
        rows = [{name: f"{n}°F", "Place": town} for n, town in enumerate(TOWNS, 50)]
        return hcrf.label(rows, model, min_confidence=0).columns[0].confidence

    assert confidence("Zip") < confidence("temperature")


def test_a_draft_groups_like_columns_and_can_be_used_as_it_is(run):
    for source in ("alpha", "bravo", "delta"):
        rows = [row for row in texts([r for r in SEEN if r["source"] == source]) if len(row) == 7]
        with open(f"{source}.csv", "w", newline="") as file:
            csv.writer(file).writerows(rows)
    Path("odd.csv").write_text('"a ""b""\n[x]",n\n' + "".join(f"{link},1\n" for link in LINKS))
    run("schema", ".", "--out", "draft.toml")
    assert "exists" in run("schema", ".", "--out", "draft.toml", code=2).err
    groups = [{(c.source, c.position) for c in g.columns} for g in hcrf.schema(".").groups]
    assert {("alpha", 1), ("bravo", 7), ("delta", 1)} in groups
    assert {("alpha", 6), ("bravo", 3), ("delta", 4)} in groups
    assert None not in columns(hcrf.label("bravo.csv", schema="draft.toml"))


def test_one_answer_in_a_review_becomes_a_pin(run, shop):
    hcrf.label(shop, out="o", schema="s.toml")
    run("review", "o", "--rows", 2, "--out", "r.csv", "--schema", "s.toml")
    assert "nothing to pin" in run("pin", "r.csv", "--schema", "s.toml", code=2).err
    lines = list(csv.DictReader(Path("r.csv").read_text("utf-8-sig").splitlines()))
    lines[1] |= {"field_label": "Link", "whole_column": "yes"}
    with open("r.csv", "w", newline="") as file:
        csv.writer(file).writerows([lines[0], *(line.values() for line in lines)])
    run("pin", "r.csv", "--schema", "s.toml")
    text = Path("s.toml").read_text()
    assert text.startswith(SCHEMA) and tomllib.loads(text)["sources"] == {
        "shop": {"pin": {"2": "Link"}}
    }
    assert columns(hcrf.label(shop, out="o", schema="s.toml")) == ["Price", "Link", "City", "Temp"]
    assert hcrf.check("r.csv").field_labels["Link"] == 2


def test_inspect_explains_each_column(run, model, shop):
    found = hcrf.inspect(
        model, data=shop, schema={"sources": {"shop": {"pin": {"1": "Cost"}}}}
    ).columns
    assert [(c.label, c.pinned) for c in found] == [
        ("Cost", True),
        (None, False),
        ("Place", False),
        ("TempF", False),
    ]
    assert (
        sum(found[3].shares.values()) == pytest.approx(found[3].gap)
        and found[3].shares["values"] > 0
    )
    assert "values +" in run("inspect", model.origin, "--data", shop).out


def test_single_rows_get_the_labels_of_the_batch_from_its_profile(model, segmenter, shop):
    schema = {
        "labels": {"Price": {"examples": ["$4.50"]}},
        "sources": {"shop": {"pin": {"2": "Link"}}},
    }
    batch = hcrf.label(shop, model, "o", schema=schema).table.select(["fields"]).to_pylist()
    profile = hcrf.load_profile("o", "shop")
    assert [model.label([row], profile=profile)[0]["fields"] for row in texts(batch)] == [
        r["fields"] for r in batch
    ]
    with pytest.raises(hcrf.InputError, match="another model"):
        segmenter.label([["a"]], profile=profile)


def test_a_source_is_profiled_again_when_its_columns_move_and_may_have_two_layouts(model):
    full = [row for row in UNSEEN * 2 if len(row["fields"]) == 7]
    moved = [row | {"fields": row["fields"][::-1]} for row in full]
    for night, rows in enumerate([full, moved]):
        Path(f"in/2027-01-0{night + 1}").mkdir(parents=True)
        with open(f"in/2027-01-0{night + 1}/echo.csv", "w", newline="") as file:
            csv.writer(file).writerows(texts(rows))
        table = hcrf.label("in", model, "o").table
    assert labels(table.to_pylist()) == labels(full + moved)
    assert labels(hcrf.label("in", model).table.to_pylist()) == labels(full + moved)
