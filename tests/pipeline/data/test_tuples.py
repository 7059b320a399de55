import json
import random

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from hcrf.data import limits, plan
from hcrf.data.formats import json_lines


def lines(records):
    return "".join(json.dumps(record) + "\n" for record in records)


@pytest.fixture(params=["list", "table", "jsonl", "parquet"])
def store(request, write, tmp_path):
    def store(records):
        if request.param == "jsonl":
            return write("a.jsonl", lines(records))
        if request.param == "parquet":
            pq.write_table(pa.Table.from_pylist(records), tmp_path / "a.parquet")
            return tmp_path / "a.parquet"
        return records if request.param == "list" else pa.Table.from_pylist(records)

    return store


def spanned(text, *spans):
    members = [{"start": start, "end": end, "label": "V"} for start, end in spans]
    return {"fields": [{"text": text, "label": "A\tB", "spans": members}]}


def test_empty_rows_and_odd_values_keep_their_places(read, store):
    rows = [[], [""], ["  "], [None, "5 mph"], None, ["a\nb", "a\0x", "2020-01-01"]]
    found = read(store([{"id": "2020-01-01", "fields": row} for row in rows]))
    assert found.texts == [row or [] for row in rows]
    assert found.sources == [None] * 6
    assert found.extra == {"id": ["2020-01-01"] * 6}


def test_bad_spans_reject_their_rows_only_when_labelled(read, store):
    records = [
        spanned("😀 °F", (2, 4), (0, 1)),
        spanned("76°F", (0, 2), (1, 3)),
        spanned("76°F", (2, 5)),
        spanned("76°F", (2, 2)),
        spanned("7\u3000F", (1, 2)),
        spanned("76°F", (-1, 2)),
        spanned("76°F", (0, 2**40)),
        spanned(None, (0, 1)),
        spanned("ok"),
    ]
    found = read(store(records), labelled=True)
    assert found.numbers == [1, 9]
    assert found.labels == [["A\tB"]] * 2
    assert [span["start"] for span in found.fields[0][0]["spans"]] == [0, 2]
    causes = ["overlaps", "passes", "empty", "white space", "from 0", "from 0", "passes"]
    assert all(cause in found.rejects[row] for row, cause in enumerate(causes, 2))
    assert read(store(records)).labels == [[None]] * 9


def test_limits(read, store):
    rows = [["a " * 20_000], ["x" * (limits.MAX_FIELD_BYTES + 1)], ["a"] * 5_000, ["a"] * 20_001]
    found = read(store([{"fields": row} for row in rows]))
    assert found.numbers == [1, 3]
    assert "1,000,000" in found.rejects[2]
    assert "20,000" in found.rejects[4]


def test_raw_strings(read, store):
    data = store([{"text": "5 Main St", "url": "u"}])
    found = read(data, segments=True)
    assert (found.raw, found.texts, found.extra["url"]) == (["5 Main St"], [[]], ["u"])
    assert read(data).texts == [["5 Main St", "u"]]


def test_lists_in_memory(read):
    assert read([["a", 9.5], ("b",)]).texts == [["a", "9.5"], ["b"]]
    assert read(["5 Main St", "a?"], segments=True).raw == ["5 Main St", "a?"]
    assert read([]).texts == []
    (rows,) = plan([["a"], ["b"], ["c"]], labelled=False).units[0].read()
    assert rows.filter([True, False, True]).take([1]).numbers.tolist() == [3]


def test_only_bad_json_lines_are_rejected(read, write):
    values = [b'["9 mi"]', b"[9]", b"[9.50]", b'["a', rb'["\ud800"]', b'["76\xb0F"]', b"7"]
    values += [b"[" + b"9" * 5000 + b"]", b"[" * 100_000 + b"]" * 100_000]
    found = read(write("a.jsonl", b"\n" + b"".join(b'{"fields": %s}\r\n' % v for v in values)))
    assert found.texts == [["9 mi"], ["9"], ["9.50"], ["9" * 5000]]
    assert found.numbers == [2, 3, 4, 9]
    assert list(found.rejects) == [5, 6, 7, 8, 10]


def test_json_numbers_lose_nothing(read, write):
    found = read(write("a.jsonl", '{"id": 123456789012345678901, "fields": [9.50, 1e3]}'))
    assert found.texts == [["9.50", "1e3"]]
    assert found.extra == {"id": ["123456789012345678901"]}


def test_a_json_list_of_rows(read, write):
    records = [{"a": "1", "b": "2"}, {"a": "3", "b": "4"}]
    for indent in (None, 2):
        found = read(write("a.json", json.dumps(records, indent=indent)))
        assert found.texts == [["1", "2"], ["3", "4"]]
    assert read(write("a.json", json.dumps(records[0], indent=2))).texts == [["1", "2"]]


def test_invalid_utf8_in_parquet(read, tmp_path):
    cells = pa.array([b"ok", b"76\xb0F", b"ok", b"fine"]).view(pa.string())
    fields = pa.ListArray.from_arrays([0, 1, 2, 3, 4], cells)
    pq.write_table(pa.table({"fields": fields, "id": cells.take([0, 0, 1, 0])}), tmp_path / "a.pq")
    found = read(tmp_path)
    assert (found.numbers, list(found.rejects)) == ([1, 4], [2, 3])


def test_files_of_different_types_lose_no_column(read, tmp_path):
    coded = pa.dictionary(pa.int32(), pa.string())
    kinds = [pa.list_(pa.string()), pa.large_list(pa.large_string()), pa.list_(coded)]
    others = [
        {"id": [2**60 + 1], "note": [None], "meta": [{"a": 1}]},
        {"id": [0.5], "late": pa.array(["x"], coded), "meta": [{"b": "y"}]},
        {"id": pa.array(["c"], pa.string_view()), "note": [3]},
    ]
    for i, (kind, other) in enumerate(zip(kinds, others, strict=True)):
        table = pa.table({"fields": pa.array([["a", "b"]], kind), **other})
        pq.write_table(table, tmp_path / f"{i}.parquet")
    found = read(tmp_path)
    assert found.texts == [["a", "b"]] * 3
    assert found.extra == {
        "id": [str(2**60 + 1), "0.5", "c"],
        "note": [None, None, 3],
        "meta": [{"a": 1, "b": None}, {"a": None, "b": "y"}, None],
        "late": [None, "x", None],
    }


@pytest.mark.parametrize("group", [7, 700, 3000])
def test_parquet_splits_whatever_its_row_groups(read, tmp_path, group):
    rows = [[f"value {i}"] for i in range(3000)]
    pq.write_table(pa.table({"fields": rows}), tmp_path / "a.parquet", row_group_size=group)
    found = read(tmp_path, unit_bytes=5000)
    assert len(found.plan.units) > 4
    assert (found.texts, found.numbers) == (rows, list(range(1, 3001)))


def test_a_key_on_the_last_line_is_kept(read, write):
    records = [{"fields": [str(i)]} for i in range(9000)] + [{"fields": [], "late": 1}]
    found = read(write("a.jsonl", lines(records)), unit_bytes=30_000)
    assert len(found.plan.units) > 4
    assert found.numbers == list(range(1, 9002))
    assert found.extra["late"][-2:] == [None, 1]


def random_value(rng, depth=0):
    text = "".join(rng.choices('a1 "\\\n°😀{[', k=rng.randrange(5)))
    values = [text, text, text, "2020-01-01", None, True, 7, -0.5, 1e30]
    if depth < 2:
        values += [[random_value(rng, depth + 1)], {"k": random_value(rng, depth + 1)}, [], {}]
    return rng.choice(values)


def random_record(rng, shape):
    def some(usual):
        return random_value(rng) if rng.random() < 0.15 else usual

    span = {"start": some(0), "end": some(1), "label": some("V")}
    field = {"text": some("7 F"), "label": some("T"), "spans": some([some(span)])}
    fields = [some(field if shape == "structs" else "7 F") for _ in range(rng.randrange(3))]
    return {"id": some(1), "source": some("s"), "fields": some(fields)}


@pytest.mark.parametrize("shape", ["strings", "structs"])
def test_arrow_and_python_read_json_alike(read, write, monkeypatch, shape):
    rng = random.Random(0)
    for _ in range(300):
        records = [random_record(rng, shape) for _ in range(rng.randrange(1, 4))]
        path = write("a.jsonl", lines(records))
        fast = read(path, labelled=True)
        with monkeypatch.context() as patch:
            patch.setattr(json_lines.Lines, "_parse_fast", lambda *_: None)
            slow = read(path, labelled=True)
        assert sorted([*fast.numbers, *fast.rejects]) == list(range(1, len(records) + 1)), records
        assert (fast.fields, fast.sources) == (slow.fields, slow.sources), records


def test_labelled_output_is_input(read, store):
    span = {"text": "7", "start": 0, "end": 1, "label": None, "confidence": 0.5}
    fields = [
        {"text": "7", "label": "A", "confidence": 0.9, "spans": [span]},
        {"text": "b", "label": None, "confidence": 0.1, "spans": None},
    ]
    found = read(store([{"source": None, "confidence": 0.1, "fields": fields}]), labelled=True)
    assert found.labels == [["A", None]]
    assert [len(field["spans"]) for field in found.fields[0]] == [1, 0]


@pytest.mark.parametrize(("name", "good"), [("a.jsonl", '{"a":%d}'), ("a.csv", '"%d\n"')])
def test_bad_rows_in_a_large_block_keep_their_numbers(read, write, name, good):
    rows = [(good % i).encode() if i % 25_000 else b"\xff" for i in range(1, 70_001)]
    found = read(write(name, b"\n".join(rows)), encoding="utf-8")
    assert list(found.rejects) == [25_000, 50_000]
    assert [int(row[0]) for row in found.texts] == found.numbers
    assert len(found.numbers) == 69_998
