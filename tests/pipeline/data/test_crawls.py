"""Files as crawlers, data lakes and data frames write them."""

import datetime
import decimal
import io
import json
import random
import struct
import uuid
import zipfile
from html import escape

import duckdb
import numpy as np
import openpyxl
import pandas as pd
import polars as pl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
import xlsxwriter

import hcrf
from hcrf.data.formats import blocks
from hcrf.errors import InputError

NAMES = ["City", "Temp", "Humidity", "Sky"]
ROWS = [
    ["Reno", "71°F", "20%", "Sunny"],
    ["Denver", "64°F", "31%", "Clear"],
    ["Omaha", "52°F", "85%", "Light Rain"],
    ["Fargo", "41°F", "66%", "Overcast"],
    ["El Paso", "90°F", "15%", "Sunny"],
    ["Mobile", "73°F", "94%", "Fog"],
]
RECORDS = [dict(zip(NAMES, row, strict=True)) for row in ROWS]
FRAME = pd.DataFrame(RECORDS)
LINES = [json.dumps(record) for record in RECORDS]
ADDRESSES = [f"{n} Alder St, Dayton, OH 4540{n}" for n in range(1, 6)]


def xml(records, item="item"):
    def element(name, value):
        values = "".join(f"<value>{escape(v)}</value>" for v in value if isinstance(value, list))
        return f"<{name}>{values or escape(value)}</{name}>"

    return "".join(f"<{item}>{''.join(element(*x) for x in r.items())}</{item}>" for r in records)


def html(rows):
    return "".join(f"<tr>{''.join(f'<td>{escape(c)}</td>' for c in row)}</tr>" for row in rows)


def parquet(table, **options):
    stream = io.BytesIO()
    pq.write_table(table, stream, **options)
    return stream.getvalue()


def workbook(change=lambda sheet: None):
    book, stream = openpyxl.Workbook(), io.BytesIO()
    for row in [NAMES, *ROWS]:
        book.active.append(row)
    change(book.active)
    book.save(stream)
    return stream.getvalue()


def with_other_zip_times(content):
    return content[:10] + struct.pack("<H", 1) + content[12:]


IN_LISTS = [{name: [value] for name, value in record.items()} for record in RECORDS]
SAME = {
    "scrapy.json": "[\n" + ",\n".join(LINES) + "\n]",
    "tight.json": "[" + ",\n".join(LINES) + "]",
    "indented.json": "\ufeff" + json.dumps(RECORDS, indent=2),
    "appended.json": json.dumps(RECORDS[:3]) + json.dumps(RECORDS[3:]),
    "lines.json": "\n".join(LINES),
    "objects.json": "".join(json.dumps(record, indent=1) for record in RECORDS),
    "list.jsonl": json.dumps(RECORDS),
    "wrapped.json": json.dumps({"count": 6, "links": [{"a": 1}], "data": {"results": RECORDS}}),
    "loaders.jl": "\n".join(map(json.dumps, IN_LISTS)),
    "pandas.json": FRAME.to_json(),
    "split.json": FRAME.to_json(orient="split"),
    "index.json": FRAME.to_json(orient="index"),
    "columns.json": json.dumps(FRAME.to_dict("list")),
    "pandas.csv": FRAME.to_csv(),
    "pandas.html": FRAME.to_html(),
    "pandas.xml": FRAME.to_xml(),
    "pandas.parquet": FRAME.set_index([list("aabbcc"), [1, 2] * 3]).to_parquet(),
    "scrapy.xml": f'<?xml version="1.0" encoding="utf-8"?>\n<items>{xml(IN_LISTS)}</items>',
    "latin.xml": f'<?xml version="1.0" encoding="latin1"?><a>{xml(RECORDS)}</a>'.encode("latin1"),
    "feed.xml": f'<rss xmlns="urn:a"><channel><title>A</title>{xml(RECORDS)}</channel></rss>',
    "page.html": f"<table><tr><td>Menu</table><table>{html([NAMES, *ROWS])}</table>",
    "page.xls": f"<html><body><table>{html([NAMES, *ROWS])}</table></body></html>",
    "inside.parquet.gz": parquet(pa.Table.from_pylist(RECORDS), compression="gzip"),
    "no_suffix": parquet(pa.Table.from_pylist(RECORDS)),
    "times.xlsx": with_other_zip_times(workbook()),
}


@pytest.mark.parametrize("name", SAME)
def test_every_way_of_saving_gives_the_same_rows(read, write, name):
    folder = write(f"in/{name}", SAME[name]).parent
    found = read(folder)
    assert (found.texts, found.names, found.rejects) == (ROWS, [NAMES] * 6, {}), found.error
    assert read(folder, labelled=True).labels == [NAMES] * 6


def test_frames_are_one_source_and_are_read_as_their_files(read, model, write):
    expected = hcrf.label(write("a.csv", FRAME.to_csv(index=False)), model).table["fields"]
    table = pa.Table.from_pylist(RECORDS)
    for frame in (
        lambda: table,
        FRAME.copy,
        lambda: pl.DataFrame(RECORDS),
        lambda: duckdb.from_arrow(table),
    ):
        assert hcrf.label(frame(), model).table["fields"] == expected
        assert [row["fields"] for row in model.label(frame())] == expected.to_pylist()
    assert read(pd.DataFrame([[1, "a"], ["b", None]])).texts == [["1", "a"], ["b", None]]


def test_cells_are_read_alike_everywhere(read, model):
    row = [np.nan, b"76F", {"text": "76F"}, 5.0]
    texts = [field["text"] for field in model.label([row])[0]["fields"]]
    assert [texts] == read([row]).texts == [[None, "76F", "76F", "5"]]


@pytest.mark.parametrize("form", ["jsonl", "parquet", "memory"])
def test_nested_values_are_named_by_their_paths(read, write, form):
    records = [
        {"now": {"Temp": "71°F", "site": "a"}, "tags": ["x", "y"], "m": [{"k": 1}], "id": "7"}
    ]
    data = {
        "jsonl": lambda: write("a.jsonl", json.dumps(records[0])),
        "parquet": lambda: write("a.parquet", parquet(pa.Table.from_pylist(records))),
        "memory": lambda: records,
    }[form]()
    found = read(data, source_column="now.site")
    assert found.names == [["now.Temp", "tags", "tags", "m.k"]]
    assert (found.texts, found.sources) == ([["71°F", "x", "y", "1"]], ["a"])
    assert read(data, exclude=["tags", "now"]).names == [["m.k"]]


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
@pytest.mark.parametrize("name", ["pandas.csv", "pandas.html", "scrapy.json"])
def test_an_encoding_is_never_guessed(read, write, encoding, name):
    path = write(name, SAME[name].replace("\\u00b0", "°").encode(encoding))
    assert "--encoding" in read(path).error and "line " in read(path).error
    assert read(path, encoding=encoding).texts == ROWS


def test_stray_and_escaped_quotes(read, write):
    rows = [row.copy() for row in ROWS]
    rows[1][3], rows[4][3] = '"Clear, then', 'Snow 6"'
    assert read(write("a.tsv", "\n".join(map("\t".join, [NAMES, *rows])))).texts == rows
    spark = write("part-0.csv", '1,"a \\"b\\", c",x\n2,"12\\"",y\n3,plain,z\n')
    assert [row[1] for row in read(spark).texts] == ['a "b", c', '12"', "plain"]


def test_raw_strings_however_they_are_saved(read, write):
    for name, content in {
        "a.json": json.dumps(ADDRESSES),
        "b.csv": "id,address\n" + "".join(f'{i},"{a}"\n' for i, a in enumerate(ADDRESSES)),
        "c.csv": "\n".join(["text", *ADDRESSES]),
        "d.xml": "<all>" + "".join(f"<line>{a}</line>" for a in ADDRESSES) + "</all>",
    }.items():
        found = read(write(name, content), segments=True)
        assert (found.raw, found.texts) == (ADDRESSES, [[]] * 5), name


def test_partition_keys_are_columns(read, write, tmp_path):
    for table in (pa.Table.from_pylist(RECORDS), pa.table({"fields": ROWS})):
        for key in ("a", "b"):
            write(f"lake/ts=04%3A05/source={key}/part-0.parquet", parquet(table))
        for data in (tmp_path / "lake", (tmp_path / "lake").as_uri()):
            found = read(data)
            assert (found.texts, found.sources) == (ROWS * 2, ["a"] * 6 + ["b"] * 6)
            assert found.extra == {"ts": ["04:05"] * 12}


def test_a_source_keeps_its_name_from_night_to_night(read, write, tmp_path):
    for night in ("2027-01-04", "2027-01-05"):
        for name in ("a b.jsonl", f"shop/part-0-{night}.jsonl", "shop/part-1.jsonl"):
            write(f"in/{night}/{name}", LINES[0])
        write(f"in/mall/date={night}/data_0.jsonl", LINES[0])
        assert set(read((tmp_path / "in").as_uri()).sources) == {"a b", "shop", "mall"}


@pytest.mark.parametrize(
    ("log", "kind"),
    [
        ("_delta_log/0.json", "Delta Lake"),
        ("metadata/v1.metadata.json", "Iceberg"),
        (".hoodie/a", "Hudi"),
    ],
)
def test_a_lake_table_is_refused_by_name(read, write, tmp_path, log, kind):
    write(f"in/table/{log}", "{}")
    write("in/table/a.parquet", SAME["no_suffix"])
    write("in/b.jsonl", LINES[0])
    found = read(tmp_path / "in")
    assert found.texts == ROWS[:1] and kind in found.error
    assert kind in read(tmp_path / "in/table").error


def test_typed_columns_are_read_as_a_person_writes_them(read, write, tmp_path):
    code = uuid.UUID(int=2**127)
    columns = {
        None: pa.array([np.nan]),
        "0": pa.array([decimal.Decimal(0)], pa.decimal128(38, 18)),
        "1:35:00": pa.array([datetime.timedelta(minutes=95)]),
        "15555550123": pa.array([15555550123.0]),
        "0.1": pa.array([0.1], pa.float32()),
        "9999-12-31": pa.array([datetime.datetime(9999, 12, 31)]),
        str(code): pa.array([code.bytes], pa.uuid()),
    }
    table = pa.table({f"c{i}": column for i, column in enumerate(columns.values())})
    path = write("in/a.parquet", parquet(table, use_deprecated_int96_timestamps=True))
    assert read(path).texts == [list(columns)]
    write("in/b.parquet", parquet(pa.table({"c5": pa.array([1], pa.timestamp("ns"))})))
    assert read(tmp_path / "in", exclude=["c5"]).extra["c5"][0] == "9999-12-31"


def test_formulas_and_merged_cells(read, write, tmp_path):
    never = workbook(lambda sheet: sheet.cell(2, 1, "=1+1"))
    assert "A2 has never been calculated" in read(write("a.xlsx", never)).error
    for value, expected in [(0, []), (2, [["2"]])]:
        with xlsxwriter.Workbook(tmp_path / "b.xlsx") as book:
            book.add_worksheet().write_formula("A1", "=1+1", None, value)
        assert read(tmp_path / "b.xlsx").texts == expected
    merged = write("c.xlsx", workbook(lambda sheet: sheet.merge_cells("A2:A4")))
    assert [row[0] for row in read(merged).texts[:4]] == ["Reno"] * 3 + ["Fargo"]


def test_formats_are_applied_though_a_style_is_missing(read, write, caplog):
    def change(sheet):
        sheet.cell(2, 3, 0.2).number_format = "0%"

    old, stream = zipfile.ZipFile(io.BytesIO(workbook(change))), io.BytesIO()
    with zipfile.ZipFile(stream, "w") as new:
        for name in old.namelist():
            new.writestr(name, old.read(name).replace(b'xfId="0"', b'xfId="9"'))
    assert read(write("a.xlsx", stream.getvalue())).texts == ROWS and not caplog.text


def test_spans_of_a_web_table(read, write):
    page = """<table><tr><td colspan=3>Weather<tr><th>City<th>Low<th>High
    <tr><td rowspan=2>Reno<br>NV<td colspan=2><b>7</b>1<script>x</script><tr><td>5<td>9</table>"""
    found = read(write("a.html", page))
    assert found.texts == [["Reno NV", "71", "71"], ["Reno NV", "5", "9"]]
    assert found.skipped == {"title": 1, "header": 1}
    assert "without a table" in read(write("b.csv", "<!DOCTYPE html><p>Not found")).error


def test_every_line_is_accounted_for(read, write, run, model):
    winds = ["Calm", *(f"{n} mph" for n in range(70)), "Calm", "Calm"]
    assert len(read(write("a.csv", "\n".join(winds))).texts) == 73
    table = FRAME.to_csv(index=False)
    path = write("b.csv", f"Weather\n\n{table}{table}1,2,3,4,5\n")
    result = json.loads(
        run("label", path, "--model", model.origin, "--out", "o", "--json", code=3).out
    )
    assert (result["rows_labelled"], result["rows_rejected"]) == (12, 1)
    assert result["skipped"] == {"title": 1, "empty": 1, "header": 1, "repeated header": 1}


def test_a_line_has_the_same_fate_among_any_neighbours(read, write):
    for others in ("", '\n{"zip": "1"}', "\n{broken"):
        assert 1 in read(write("a.jsonl", '{"zip": 02134}' + others)).rejects


@pytest.mark.parametrize("name", ["scrapy.json", "scrapy.xml"])
def test_a_crawl_that_was_cut_short_needs_attention(write, run, model, name):
    path = write(name, SAME[name][:-30])
    for _ in range(2):
        printed = run(
            "label", path, "--model", model.origin, "--out", "o", "--max-rejects", 1, code=3
        )
        assert "5 rows labelled" in printed.out and "only in part" in printed.err


def test_the_records_are_asked_for_when_they_are_not_clear(read, write):
    both = write("a.json", json.dumps({"a": RECORDS[:2], "b": {"c": RECORDS[2:]}}))
    assert "--records b.c or --records a" in read(both).error
    assert read(both, records="b.c").texts == ROWS[2:]
    assert "no records" in read(both, records="b.x").error
    keyed = write("b.json", json.dumps({f"id{i}": record for i, record in enumerate(RECORDS)}))
    assert "--records '*'" in read(keyed).error and read(keyed, records="*").texts == ROWS
    two = write("c.xml", f"<r>{xml(RECORDS[:3], 'a')}{xml(RECORDS[3:], 'b')}</r>")
    assert "--records r.a" in read(two).error and read(two, records="b").texts == ROWS[3:]


def test_xml_loads_no_external_entity(read, write):
    secret = write("secret.txt", "hidden").as_uri()
    found = read(write("a.xml", f'<!DOCTYPE a [<!ENTITY e SYSTEM "{secret}">]><a><b>&e;</b></a>'))
    assert "hidden" not in str(found.texts) and (found.error or found.rejects)


def test_an_option_without_effect_is_an_error(write, run, model):
    path = write("a.csv", SAME["pandas.csv"])
    for line in (
        ["label", "--model", model.origin, "--rename", "Sky=A"],
        ["train", "--no-relearn"],
    ):
        assert "has no effect" in run(*line, path, "--out", "o", code=2).err


def test_too_much_is_refused_by_name_beside_good_files(write, model, tmp_path):
    repeated = pa.DictionaryArray.from_arrays(np.zeros(5000, np.int32), ["x" * 900_000])
    write(
        "in/a.parquet", parquet(pa.table({"a": repeated}), compression="zstd", store_schema=False)
    )
    with pa.output_stream(tmp_path / "in/b.parquet.zst", "zstd") as stream:
        for _ in range(30):
            stream.write(bytes(10_000_000))
    write("in/c.xlsx", workbook(lambda sheet: sheet.cell(1_048_576, 26, "x")))
    write("in/d.jsonl", "".join(f'{{"fields": ["a"], "k{i}": 1}}\n' for i in range(4000)))
    write(
        "in/e.jsonl",
        "".join(f'{{"k{i}": 1}}\n' for i in range(4000)) + '{"a":' * 900 + "1" + "}" * 900,
    )
    result = hcrf.label(tmp_path / "in", model)
    assert [file.rpartition("/")[2][0] for file in sorted(result.unreadable)] == [*"abcd"]
    assert all("limit" in reason for reason in result.unreadable.values())
    assert result.rows_labelled == 4000 and "nested" in result.rejects["reason"][0].as_py()


def random_value(rng, depth=0):
    values = [
        "".join(rng.choices('a1 ",:\\\n°😀{[]}', k=rng.randrange(9))),
        rng.randrange(10**9),
        -0.25e-7,
    ]
    if depth < 3:
        values += [[random_value(rng, depth + 1)], {"k": random_value(rng, depth + 1)}]
    return rng.choice(values)


def test_json_is_streamed_alike_however_it_is_cut_and_damage_keeps_the_first_rows(
    read, write, monkeypatch
):
    rng = random.Random(0)
    for _ in range(150):
        monkeypatch.setattr(blocks, "SMALL_BLOCK", rng.randrange(1, 40))
        records = [{"a": random_value(rng), "b": random_value(rng)} for _ in range(6)]
        expected = read(write("a.jsonl", "\n".join(map(json.dumps, records)))).texts
        whole = rng.choice([records, {"n": 1.5, "rows": records}])
        text = json.dumps(whole, indent=rng.choice([None, 1]), ensure_ascii=False)
        assert read(write("a.json", text)).texts == expected
        found = read(write("a.json", text[: rng.randrange(1, len(text))]))
        assert found.texts == expected[: len(found.texts)] and (found.rejects or found.error)


@pytest.mark.parametrize(
    "name", ["scrapy.xml", "pandas.html", "wrapped.json", "pandas.csv", "times.xlsx"]
)
def test_random_damage_gives_rows_or_a_message(read, write, name):
    rng, clean = random.Random(0), SAME[name]
    clean = clean if isinstance(clean, bytes) else clean.encode()
    outcomes = set()
    for _ in range(100):
        at, noise = rng.randrange(len(clean)), bytes(rng.choices(b'<>/"{}[],&\0\xff a', k=3))
        try:
            found = read(write(name, clean[:at] + noise + clean[at + rng.randrange(5) :]))
            outcomes.add(bool(found.texts or found.rejects or found.error))
        except InputError as error:
            outcomes.add(name in str(error))
    assert outcomes == {True}
