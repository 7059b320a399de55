"""The wide table that a schema describes."""

import json
from datetime import date
from decimal import Decimal
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hcrf
from hcrf.wide.cells import without_separators

CM = {"type": "quantity", "unit": "cm"}
LABELS = {
    "Made": {"type": "date"},
    "Price": {"type": "money"},
    "Height": CM,
    "Tag": {"many": True},
    "Size": {"parts": [r"(?P<High>[\d.]+) x (?P<Wide>[\d.]+)"], "High": CM},
}
PINS = {
    "made": "Made",
    "price": "Price",
    "h (in)": "Height",
    "tags": "Tag",
    "size": "Size",
    "x": "",
}
SCHEMA = {"labels": LABELS, "sources": {"*": {"pin": PINS}}}


def record(made="25/01/2011", **more):
    cells = {"price": "5,50 €", "h (in)": "10", "tags": ["a", "b"], "size": "2 x 3 in", "x": "?!"}
    return {"made": made, **cells, **more}


def write(name, records):
    Path(name).parent.mkdir(exist_ok=True)
    Path(name).write_text("\n".join(map(json.dumps, records)))
    return name


def test_columns_have_their_types_and_parts():
    result = hcrf.label([record()], schema=SCHEMA, wide_only=True)
    assert result.table.to_pylist() == [
        {
            "source": "table",
            "Height": 25.4,
            "Made": date(2011, 1, 25),
            "Price": {"amount": Decimal("5.5"), "currency": "EUR"},
            "Size": "2 x 3 in",
            "Size.High": 5.08,
            "Size.Wide": "3",
            "Tag": ["a", "b"],
            "unlabelled": [("x", "?!")],
        }
    ]
    assert [(c.type, c.format) for c in result.columns if c.label == "Made"] == [
        ("date", "day first")
    ]
    assert not result.needs_attention


def test_learnt_parts_are_columns_and_a_rival_field_is_kept_aside(model):
    rows = [{"source": "a", "fields": ["Salt Lake City, UT", "76°F", "61°F"]}]
    pins = {"1": "Place", "2": "TempF", "3": "TempF"}
    schema = {"labels": {"TempF.TempValue": {"type": "integer"}}, "sources": {"a": {"pin": pins}}}
    result = hcrf.label(rows, model, schema=schema, wide=True)
    (row,) = result.table.to_pylist()
    assert (row["Place.City"], row["Place.State"], row["TempF.TempValue"]) == (
        "Salt Lake City",
        "UT",
        76,
    )
    assert row["unlabelled"] == [("3", "61°F")]
    assert "many = true" in " ".join(counts.advice for counts in result.values)


def test_an_ambiguous_column_is_null_and_the_message_names_the_key(run):
    Path("s.toml").write_text(
        '[labels.Made]\ntype = "date"\n[sources.a]\npin = { made = "Made" }\n'
    )
    line = (
        "label",
        write("a.jsonl", [{"made": "03/01/2011"}] * 5),
        "--schema",
        "s.toml",
        "--out",
        "o",
        "--wide",
    )
    assert 'formats = { "Made" = "%d/%m/%Y" }' in run(*line, code=3).err
    assert pq.read_table("o")["Made"].null_count == 5
    Path("s.toml").write_text(Path("s.toml").read_text() + 'formats = { Made = "%m/%d/%Y" }\n')
    assert "month first" in run(*line).out
    assert pq.read_table("o")["Made"].to_pylist() == [date(2011, 3, 1)] * 5
    Path("s.toml").write_text(Path("s.toml").read_text().replace("%m/%d/%Y", "soon"))
    assert "s.toml, line 5" in run(*line, code=2).err


def test_one_value_in_a_large_column_settles_it_for_every_file_and_for_later_nights():
    write("in/part-0.jsonl", [record("03/01/2011", x=str(i)) for i in range(9000)])
    write("in/part-1.jsonl", [record()])
    assert hcrf.label("in", out="o", schema=SCHEMA, wide=True).table["Made"].null_count == 0
    write("in/part-2.jsonl", [record("04/01/2011")])
    grown = hcrf.label("in", out="o", schema=SCHEMA, wide=True)
    other = hcrf.label("in/part-2.jsonl", schema=SCHEMA, wide=True, baseline="o")
    assert grown.table["Made"][-1].as_py() == other.table["Made"][0].as_py() == date(2011, 1, 4)
    write("in/part-3.jsonl", [record("01/05/2011"), record("01/25/2011")])
    assert hcrf.label("in", out="o", schema=SCHEMA, wide=True).table["Made"][-2].as_py() == date(
        2011, 1, 5
    )


@pytest.mark.parametrize("option", ["wide", "wide_only"])
def test_a_changed_type_or_a_new_label_reaches_every_part(option):
    write("in/a.jsonl", [record()])
    write("in/b.jsonl", [record()])
    hcrf.label("in", out="o", schema=SCHEMA, **{option: True})
    schema = SCHEMA | {"labels": LABELS | {"Height": CM | {"unit": "mm"}}}
    assert (
        hcrf.label("in", out="o", schema=schema, **{option: True}).table["Height"].to_pylist()
        == [254] * 2
    )
    schema["sources"] = schema["sources"] | {"b": {"pin": {"x": "Note"}}}
    assert hcrf.label("in", out="o", schema=schema, **{option: True}).rows_reused == 1
    assert pq.read_table("o").select(["Height", "Note"]).to_pydict() == {
        "Height": [254] * 2,
        "Note": [None, "?!"],
    }


def test_a_pattern_teaches_formats_that_it_misses():
    sizes = [f"{h} x {h + 3} cm ({h // 2} x {h // 3} in)" for h in range(20, 50)]
    rows = [{"fields": [{"text": text, "label": "Size"}]} for text in sizes]
    model = hcrf.train(rows, schema={"labels": {"Size": {"parts": LABELS["Size"]["parts"]}}}).model
    assert model.token_labels == ["High", "O", "Wide"]
    (row,) = hcrf.label([["55 by 17 cm (21 by 6 in)"]], model, wide=True).table.to_pylist()
    assert (row["Size.High"], row["Size.Wide"]) == ("55", "17")


def test_a_segmenter_drops_the_punctuation_between_fields(segmenter):
    texts = {
        "Troy,": "Troy",
        "(1994).": "1994",
        "Main St.,": "Main St.",
        "On Trees.": "On Trees",
        "“A, B,”": "A, B",
    }
    assert without_separators(pa.array(list(texts))).to_pylist() == list(texts.values())
    schema = {"labels": {"TempF": {"type": "quantity", "unit": "°F"}}}
    table = hcrf.label(["90292 Reno, NV 76°F 50%"], segmenter, schema=schema, wide=True).table
    assert table["TempF"].to_pylist() == [76]
