"""One bad row or file never stops the rest, and nothing is dropped silently."""

import json
import math

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import hcrf
from tests.support.outputs import ids, labels, manifest, texts, tuples, write


def test_rows_are_labelled_or_rejected_within_a_budget(command, tmp_path, out):
    path = write(tmp_path / "a.jsonl", [*tuples(stop=98), "{broken", *tuples(start=98, stop=100)])
    assert "100 rows labelled, 1 rejected" in command(path, "--out", out)
    (reject,) = pq.read_table(out / "_rejects").to_pylist()
    assert (reject["file"], reject["row"], reject["content"]) == (str(path), 99, "{broken")
    assert "JSON" in reject["reason"]
    assert [manifest(out)[f"rows_{n}"] for n in ("read", "labelled", "rejected")] == [101, 100, 1]
    assert len(ids(out)) == 100
    command(path, "--out", out, "--max-rejects", 0.005, code=3)


def test_a_good_history_does_not_hide_a_bad_night(data, model, out):
    hcrf.label(data, model, out)
    write(data / "e.jsonl", [*tuples(stop=3), "{broken"])
    assert hcrf.label(data, model, out).over_budget


def test_empty_rows_and_fields_keep_their_places(model, tmp_path, out):
    rows = [[], [""], ["  "], [None, "5 mph"], None]
    hcrf.label(
        write(tmp_path / "a.jsonl", [{"source": "s", "fields": f} for f in rows]), model, out
    )
    table = pq.read_table(out)
    assert list(map(texts, table.to_pylist())) == [row or [] for row in rows]
    assert labels(table) == [[], [None], [None], [None, "WindSpeed"], []]
    assert all(0 < p <= 1 for p in table["confidence"].to_pylist())


def test_json_numbers_are_read_as_written_and_only_bad_lines_rejected(model, tmp_path):
    lines = ['["9 mi"]', "[9]", "[9.50]", "[9", '["\\ud800"]', '["end"]']
    result = hcrf.label(write(tmp_path / "a.jsonl", [f'{{"fields": {x}}}' for x in lines]), model)
    assert list(map(texts, result.table.to_pylist())) == [["9 mi"], ["9"], ["9.50"], ["end"]]
    assert result.rejects["row"].to_pylist() == [4, 5]


def test_odd_text_is_kept_exactly(model, out):
    odd = ["a\nb", "a\0x", "1½ mi", "10²", "٧٦°F", "−4.5", "1.013,25", "76ºF", "तापमान", "e\u0301"]
    odd += ["🌧", "9" * 5000, "=1+1", "<script>"]
    hcrf.label([{"source": "温\t度", "fields": odd}] * 5, model, out, min_confidence=0)
    row = pq.read_table(out).to_pylist()[0]
    assert texts(row) == odd and list(manifest(out)["sources"]) == ["温\t度"]
    for field in row["fields"]:
        assert all(field["text"][s["start"] : s["end"]] == s["text"] for s in field["spans"])
    assert len(row["fields"][8]["spans"]) == 1


def test_odd_labels_are_kept_exactly(tmp_path, out):
    names = {"A\tB": "50%", "温度": "76°F", "rate (%)": "Fog", "Source": "12:30"}
    rows = [{"fields": [{"text": text, "label": name} for name, text in names.items()]}] * 5
    hcrf.label(rows, hcrf.train(rows).model, out, wide=True)
    table = pq.read_table(out)
    assert labels(table)[0] == list(names)
    assert table.to_pylist()[0].items() >= {"A\tB": "50%", "label_Source": "12:30"}.items()


def test_long_fields_and_wide_rows_are_labelled_and_a_huge_field_is_rejected(model, tmp_path, out):
    rows = [row["fields"] for row in tuples(stop=100)] * 10
    rows += [["5 mph " * 10_000], ["50%"] * 5000, ["x" * 100_000_000]]
    path = write(tmp_path / "a.parquet", [{"source": "s", "fields": row} for row in rows])
    result = hcrf.label(path, model, out)
    long, wide = result.table[-2:].to_pylist()
    assert (len(long["fields"][0]["spans"]), len(wide["fields"])) == (20_000, 5000)
    assert all(math.isfinite(row["confidence"]) for row in (long, wide))
    (reject,) = result.rejects.to_pylist()
    assert reject["row"] == 1003 and "1,000,000 bytes" in reject["reason"]
    assert (out / "_manifest.json").stat().st_size < 100_000


def test_csv_cells_stay_text(model, tmp_path):
    cells = ["02134", "9.00", "04:05", "NA", "a\n" + "b" * 400]
    (tmp_path / "a.csv").write_text(f'"02134",9.00,04:05,NA,"{cells[-1]}"\n' * 5000)
    table = hcrf.label("a.csv", model).table
    assert len(table) == 5000 and texts(table[-1:].to_pylist()[0]) == cells


def test_invalid_utf8_in_parquet_rejects_only_its_row(model, tmp_path):
    cells = pa.array([b"75F", b"76\xb0F", b"77F"]).view(pa.string())
    pq.write_table(pa.table({"cell": cells}), tmp_path / "a.parquet")
    result = hcrf.label("a.parquet", model)
    assert (result.rows_labelled, result.rejects["row"].to_pylist()) == (2, [2])


def test_files_of_different_arrow_types_give_one_schema(model, tmp_path, out):
    table = pa.Table.from_pylist(tuples(stop=10))
    coded = pa.dictionary(pa.int32(), pa.string())
    large = {"id": pa.large_string(), "source": coded, "fields": pa.large_list(pa.large_string())}
    tables = [
        table.append_column("note", pa.nulls(10)),
        table.cast(pa.schema(large)).append_column("later", pa.array(range(10))),
        table.set_column(0, "id", table["id"].cast(coded)).append_column("note", [["n"] * 10]),
    ]
    for number, each in enumerate(tables):
        pq.write_table(each, tmp_path / f"{number}.parquet")
    hcrf.label("*.parquet", model, out)
    found = pq.read_table(out)
    assert len({pq.read_schema(part) for part in out.glob("*.parquet")}) == 1
    assert labels(found) == labels(found[:10]) * 3
    assert found["later"].to_pylist() == [None] * 10 + list(range(10)) + [None] * 10
    assert found["note"].to_pylist() == [None] * 20 + ["n"] * 10


@pytest.mark.parametrize("damage", ["cut short", "last row group"])
def test_a_damaged_file_is_named_and_labelled_once_mended(command, data, out, damage):
    path = write(data / "c.parquet", tuples("alpha"), row_group_size=20)
    whole = path.read_bytes()
    at = pq.read_metadata(path).row_group(1).column(0).dictionary_page_offset
    path.write_bytes(whole[:at] + (b"" if damage == "cut short" else b"\xff" * 9 + whole[at + 9 :]))
    result = json.loads(command(data, "--out", out, "--json", code=3))
    assert list(result["unreadable"]) == list(manifest(out)["unreadable"]) == [str(path)]
    assert len(ids(out)) == 120
    path.write_bytes(whole)
    assert "160 rows labelled (120 by an earlier run)" in command(data, "--out", out)


def test_input_with_no_readable_file_is_unusable(model, tmp_path, out):
    (tmp_path / "a.parquet").write_bytes(b"PAR1 and no more")
    with pytest.raises(hcrf.InputError, match=r"a\.parquet"):
        hcrf.label("a.parquet", model, out)
    assert not out.exists()


def test_a_damaged_model_writes_nothing(data, model, tmp_path, out):
    model.save("half.hcrf")
    (tmp_path / "half.hcrf").write_bytes((tmp_path / "half.hcrf").read_bytes()[:5000])
    with pytest.raises(hcrf.InputError, match=r"half\.hcrf"):
        hcrf.label(data, "half.hcrf", out)
    assert not out.exists()
