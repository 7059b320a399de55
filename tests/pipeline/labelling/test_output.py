"""What `label` writes and prints."""

import json
import subprocess
import sys

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hcrf
from tests.support.outputs import SITES, ids, labels, manifest, texts, tuples, write

TABLE = "id,Ort,Feuchte,Himmel\n" + "".join(
    f'{i},"Reno, NV",{40 + i}%,{["Sunny", "Fog", "Clear"][i % 3]}\n' for i in range(30)
)


def test_schema_order_and_manifest(data, model, out):
    result = hcrf.label(data, model, out)

    table = pq.read_table(out)
    text, real, whole = pa.string(), pa.float64(), pa.int32()
    span = pa.struct(dict(text=text, start=whole, end=whole, label=text, confidence=real))  # noqa: C408
    members = {"text": text, "label": text, "confidence": real, "spans": pa.list_(span)}
    field = pa.struct(members | {"name": text})
    columns = {"id": text, "source": text, "confidence": real, "fields": pa.list_(field)}
    assert table.schema == pa.schema(columns)
    assert table == result.table == hcrf.label(data, model).table
    given = tuples("echo", 0, 60) + tuples("bravo", 0, 60)
    assert [(row["id"], texts(row)) for row in table.to_pylist()] == [
        (row["id"], row["fields"]) for row in given
    ]
    for field in table["fields"].combine_chunks().flatten().to_pylist():
        assert 0 <= field["confidence"] <= 1
        assert all(field["text"][s["start"] : s["end"]] == s["text"] for s in field["spans"])
        assert "".join(s["text"] for s in field["spans"]) == field["text"].replace(" ", "")
    written = manifest(out)
    assert written["model"] == {"uri": model.origin, "sha256": model.digest}
    assert (written["rows_read"], written["rows_labelled"]) == (120, 120)
    assert {name: s["rows"] for name, s in written["sources"].items()} == {"echo": 60, "bravo": 60}


def test_other_columns_are_kept_and_renamed_only_on_a_clash(model, tmp_path, out):
    row = {"n": 3, "tags": ["a"], "Confidence": "high", "fields": ["50%"]}
    hcrf.label(write(tmp_path / "a.parquet", [row]), model, out)
    (found,) = pq.read_table(out).drop_columns(["fields", "confidence"]).to_pylist()
    assert found == {"n": 3, "tags": ["a"], "input_Confidence": "high", "source": None}


def test_input_without_rows_gives_a_readable_folder(model, tmp_path, out, caplog):
    path = tmp_path / "none.parquet"
    pq.write_table(pa.Table.from_pylist(tuples())[:0], path)
    assert hcrf.label(path, model, out).rows_read == 0
    assert "no rows" in caplog.text
    assert pq.read_table(out).column_names == ["id", "source", "confidence", "fields"]


def test_abstaining_nulls_label_and_spans_and_keeps_confidence(data, model):
    full = hcrf.label(data, model).table["fields"].combine_chunks().flatten().to_pylist()
    bar = sorted(field["confidence"] for field in full)[len(full) // 2]
    sure = hcrf.label(data, model, min_confidence=bar).table["fields"].combine_chunks().flatten()
    blank = {"label": None, "spans": None}
    assert sure.to_pylist() == [f if f["confidence"] >= bar else f | blank for f in full]
    assert sure.field("label").null_count > 0


def test_a_model_that_was_given_no_spans_shows_none():
    rows = [{"fields": [f | {"spans": None} for f in row["fields"]]} for row in SITES["alpha"][:20]]
    model = hcrf.train(rows, max_iterations=5).model
    fields = hcrf.label(tuples(), model).table["fields"].combine_chunks().flatten()
    assert fields.field("spans").null_count == len(fields)
    assert fields.field("label").null_count == 0


def test_alternatives_keep_null_and_empty_fields_apart(model):
    [row] = hcrf.label([[None, "", "5 mph"]], model, top_k=2).table.to_pylist()
    texts = [[field["text"] for field in each["fields"]] for each in row["alternatives"]]
    assert texts == [[None, "", "5 mph"]] * 2


@pytest.mark.parametrize("raw", [False, True])
def test_top_k_lists_distinct_labellings_best_first(model, segmenter, out, raw):
    rows = [{"text": " ".join(row["fields"])} for row in tuples()] if raw else tuples()
    hcrf.label(rows, segmenter if raw else model, out, top_k=3)
    for row in pq.read_table(out).to_pylist():
        found = [[(f["text"], f["label"]) for f in a["fields"]] for a in row["alternatives"]]
        chances = [alternative["probability"] for alternative in row["alternatives"]]
        assert len(set(map(tuple, found))) == 3
        assert found[0] == [(field["text"], field["label"]) for field in row["fields"]]
        assert chances == sorted(chances, reverse=True) and sum(chances) <= 1 + 1e-9
        assert chances[0] == row["confidence"]


def test_raw_strings_are_cut_with_offsets(segmenter, tmp_path, out):
    lines = [" ".join(row["fields"]) for row in tuples("alpha")]
    rows = [{"text": text} for text in [*lines, "", None]]
    hcrf.label(write(tmp_path / "raw.jsonl", rows), segmenter, out)
    *found, empty, null = pq.read_table(out).to_pylist()
    assert [row["text"] for row in found] == lines
    assert empty["fields"] == null["fields"] == []
    for row in found:
        assert len(row["fields"]) > 1
        assert [row["text"][f["start"] : f["end"]] for f in row["fields"]] == texts(row)


@pytest.mark.parametrize("options", [{}, {"min_confidence": 0.5, "top_k": 2, "wide": True}])
@pytest.mark.parametrize("raw", [False, True])
def test_the_output_is_training_input(model, segmenter, out, raw, options):
    rows = tuples("alpha")
    rows = [{"text": " ".join(row["fields"])} for row in rows] if raw else [*rows, {"fields": [""]}]
    table = hcrf.label(rows, segmenter if raw else model, out, **options).table
    again = hcrf.train(out, segment=raw, max_iterations=3).model
    assert set(again.field_labels) == {label for row in labels(table) for label in row} - {None}


def test_a_table_is_summarised_by_column(command, tmp_path, out):
    (tmp_path / "site.csv").write_text(TABLE)
    printed = command("site.csv", "--out", out)
    (line,) = [line for line in printed.splitlines() if "Feuchte" in line]
    assert line.split()[:4] == ["2", "Feuchte", "Humidity", "1.000"] and "%" in line
    assert ids(out) == list(map(str, range(30)))
    assert set(pq.read_table(out)["source"].to_pylist()) == {"site"}
    again = json.loads(command("site.csv", "--out", out, "--json"))
    assert [column["label"] for column in again["columns"]] == ["Place", "Humidity", "Sky"]
    assert again["rows_reused"] == 30


def test_a_table_is_summarised_by_a_model_that_segments_too(segmenter, tmp_path):
    (tmp_path / "site.csv").write_text(TABLE)
    (tmp_path / "raw.csv").write_text("id,text\n1,Sunny 50%\n2,Fog 60%\n")
    columns = hcrf.label(["site.csv", "raw.csv"], segmenter).columns
    assert [column.header for column in columns] == ["Ort", "Feuchte", "Himmel"]


def test_wide_output_has_each_text_under_its_label(model):
    rows = [["50%", "Sunny", "60%"], ["", "Fog", "?!"]]
    for row in hcrf.label(rows, model, wide=True, min_confidence=0.5).table.to_pylist():
        for label in [*model.field_labels, None]:
            found = [f["text"] for f in row["fields"] if f["label"] == label and f["text"]]
            assert row[label or "unlabelled"] == (" | ".join(found) or None)


@pytest.mark.parametrize("option", [{"top_k": 0}, {"min_confidence": 50}, {"max_rejects": 5}])
def test_wrong_options_write_nothing(data, model, out, option):
    with pytest.raises(hcrf.InputError, match="--" + next(iter(option)).replace("_", "-")):
        hcrf.label(data, model, out, **option)
    assert not out.exists()


def test_the_command_in_a_plain_locale(model, tmp_path):
    """Results go to standard output, and users' text is not taken for terminal codes."""
    folder = tmp_path / "modèles ö"
    folder.mkdir()
    (folder / "é.csv").write_text(TABLE.replace("Sunny", "[red]=1+1\x1b[2J温"), "utf-8")
    line = ["-m", "hcrf_jobs", "label", folder, "--model", model.origin, "--out", folder / "ö"]
    done = subprocess.run([sys.executable, *line], env={"LC_ALL": "C"}, capture_output=True)
    assert done.returncode == 0, done.stderr
    assert b"30 rows labelled" in done.stdout and b"\x1b" not in done.stdout
    assert set(pq.read_table(folder / "ö")["source"].to_pylist()) == {"é"}
