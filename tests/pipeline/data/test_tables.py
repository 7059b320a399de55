import bz2
import csv
import datetime
import gzip
import io
import lzma
import random
import zipfile

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from openpyxl.styles.numbers import BUILTIN_FORMATS

from hcrf.data.formats.format_codes import shown
from hcrf.errors import InputError

CLEAN = "Place,Temp,Zip\nZürich,76°F,02134\nBesançon,9.00,10001\nKöln,04:05,94110\n"
HEADER, *BODY = [line.split(",") for line in CLEAN.splitlines()]

SAVED = {
    "clean.csv": CLEAN,
    "semicolons.csv": CLEAN.replace(",", ";"),
    "tabs.txt": CLEAN.replace(",", "\t"),
    "declared.csv": "sep=;\n" + CLEAN.replace(",", ";"),
    "windows.csv": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "returns.csv": CLEAN.replace("\n", "\r"),
    "joined.csv": "\ufeff" + CLEAN.replace("Köln", "\ufeffPlace,Temp,Zip\nKöln"),
    "pandas.csv": "".join(f"{i or ''},{line}\n" for i, line in enumerate(CLEAN.splitlines())),
    "r.txt": '"Place" "Temp" "Zip"\n'
    + "".join(f'"{i}" "{a}" "{b}" {c}\n' for i, (a, b, c) in enumerate(BODY, 1)),
    "export.xls": CLEAN.replace(",", "\t"),
    "title.csv": "Weather, by city\n\n" + CLEAN.replace(",", ";"),
    "groups.csv": "Where,Values,\n" + CLEAN,
    "gaps.csv": CLEAN.replace("\n", "\n\n,,\n"),
    "spaces.csv": CLEAN.replace(",", ", ").replace("9.00", '"9.00"'),
    "some_spaces.csv": CLEAN.replace(",", ", ").replace(" 9.00", '"9.00"'),
    "trailing.csv": CLEAN.replace("\n", ",\n"),
    "repeated.csv": CLEAN.replace("Köln", "Place,Temp,Zip\nKöln"),
    "a.csv.gz": gzip.compress(CLEAN.encode()),
    "a.csv.bz2": bz2.compress(CLEAN.encode()),
    "a.csv.xz": lzma.compress(CLEAN.encode()),
}


@pytest.mark.parametrize("name", SAVED)
def test_files_as_people_save_them(read, write, name):
    path = write(name, SAVED[name])
    found = read(path, labelled=True)
    assert (found.texts, found.labels, found.rejects) == (BODY, [HEADER] * 3, {})
    found = read(path)
    assert (found.texts, found.header, found.labels) == (BODY, HEADER, [[None] * 3] * 3)
    assert set(found.sources) == {name.split(".")[0]}


def test_a_first_row_is_never_silently_lost(read, write, caplog):
    headless = write("a.csv", CLEAN.partition("\n")[2])
    assert read(headless).texts == BODY
    assert "--header" in read(headless, labelled=True).error
    found = read(headless, labelled=True, header=False, rename={"2": "T"}, id_column="3")
    assert found.labels == [[None, "T"]] * 3

    words = write("b.csv", "Name,Town\nAda,London\nKurt,Brno\n")
    assert len(read(words).texts) == 3
    assert "--header" in caplog.text
    assert len(read(words, header=True).texts) == len(read(words, labels=["name"]).texts) == 2


@pytest.mark.parametrize("copies", [2, 500])
def test_units_and_totals_are_pointed_out(read, write, caplog, copies):
    header, _, body = CLEAN.partition("\n")
    read(write("a.csv", f"{header}\n{body * copies}"), labelled=True)
    assert "read as data" not in caplog.text
    read(write("a.csv", f"{header}\n,°F,code\n{body * copies}Total,85,\n,,\n"), labelled=True)
    assert "row 2 (°F, code) is read as data" in caplog.text
    assert "the last row (Total, 85) is read as data" in caplog.text


def test_headers_are_one_label_however_accents_are_coded(read, write, tmp_path):
    write("a.csv", "Caf\u00e9\n1\n2\n")
    write("b.csv", "Cafe\u0301\n3\n4\n")
    assert len({label for (label,) in read(tmp_path, labelled=True).labels}) == 1


def test_one_column_with_commas_is_ambiguous(read, write):
    path = write("a.csv", "name\nCox, Jacob\nDoe, Jane\n")
    assert "--separator" in read(path, labelled=True).error
    assert read(path, labelled=True, separator="tab").texts == [["Cox, Jacob"], ["Doe, Jane"]]


def test_a_bad_row_stops_no_other(read, write):
    bad = (
        b'NA,1\na,1,2,3\n"open,1,2\nb,\xb0,2\n5" nail,1,"2"\nc,' + b"1" * 17_000_000 + b",2\nd,1,2"
    )
    path = write("a.csv", CLEAN.encode() + bad)
    assert "line 8 is not UTF-8" in read(path).error
    found = read(path, encoding="utf-8")
    assert found.texts[3:] == [
        ["NA", "1", ""],
        ['"open', "1", "2"],
        ['5" nail', "1", "2"],
        [*"d12"],
    ]
    assert list(found.rejects) == [6, 8, 10]
    assert "limit" in found.rejects[10]


def test_ragged_rows_without_a_header_are_kept_whole(read, write):
    found = read(write("a.csv", "1,2\n" * 100 + "1,2,3\n"))
    assert (found.texts[-1], found.rejects) == (["1", "2", "3"], {})


def test_columns_and_labels(read, write, tmp_path):
    write("x/a.csv", "ID,site,temp ,Wind,Wind,note\n1,w1,5,6,7,n\n")
    write("y/a.csv", "Temp,Gust\n8,9\n")
    write("y/b.jsonl", '{"Temp": 1.50}\n{"rain": 0}\n')
    options = {"source_column": "Site", "exclude": ("note",), "rename": {"gust": "Wind"}}
    found = read(tmp_path, labelled=True, **options)
    assert found.labels == [
        ["Temp", "Wind", "Wind"],
        ["Temp", "Wind"],
        ["Temp"],
        ["rain"],
    ]
    assert found.texts[2:] == [["1.50"], ["0"]]
    assert found.sources == ["w1", "y/a", "b", "b"]
    assert list(found.extra) == ["ID", "note"]
    with pytest.raises(InputError, match="'nope', which no file has"):
        read(tmp_path, exclude=("nope",))


def test_flat_parquet_is_text(read, tmp_path):
    pq.write_table(pa.table({"id": [1], "n": [5], "tags": [["a"]]}), tmp_path / "a.parquet")
    found = read(tmp_path, labelled=True)
    assert (found.texts, found.extra) == ([["5", "a"]], {"id": [1]})


def test_a_text_file_holds_raw_strings(read, write):
    path = write("a.txt", '5 Main St, Troy\n\n"The Oaks", Ely\n')
    assert read(path, segments=True).raw == ["5 Main St, Troy", '"The Oaks", Ely']


def test_workbooks(read, tmp_path, caplog):
    book = openpyxl.Workbook()
    book.active.append(["Notes"])
    sheet = book.create_sheet("Data")
    for row in [
        [],
        ["Title"],
        HEADER,
        ["Ely", 76, "02134"],
        [datetime.date(2020, 1, 5), 0.1 + 0.2],
    ]:
        sheet.append([None, *row])
    book.save(tmp_path / "a.xlsx")
    found = read(tmp_path, labelled=True)
    assert found.texts == [["Ely", "76", "02134"], ["2020-01-05", "0.3", ""]]
    assert (found.numbers, found.header) == ([4, 5], HEADER)
    assert "--sheet" in caplog.text
    assert read(tmp_path, sheet="Sheet").texts == [["Notes"]]
    assert "Data" in read(tmp_path, sheet="Nope").error


SHOWN = [
    (0.5, "0%", "50%"),
    (2134, "00000", "02134"),
    (9, "0.00", "9.00"),
    (76, '0"°F"', "76°F"),
    (-1234.5, '_($* #,##0.00_);_($* (#,##0.00);_($* "-"??_);_(@_)', "$(1,234.50)"),
    (2125551234, r"[<=9999999]###\-####;\(###\)\ ###\-####", "(212) 555-1234"),
    (4111111111111111, "General", "4111111111111111"),
    (5, ";;;", "5"),
    (1234.5, "#,##0.00 [$€-407]", "1,234.50 €"),
    (2.675, "0.00;[Red]-0.00", "2.68"),
    (-0.125, "0.0%", "-12.5%"),
    (21341234, "00000-0000", "02134-1234"),
    (1500000, '0.0,,"M"', "1.5M"),
    (12, 'General" kg"', "12 kg"),
    (1.5, "# ?/?", "1 1/2"),
    (9.999, "0.00E+00", "1.00E+01"),
    (True, "0.00", "TRUE"),
    (-0.4, "0", "0"),
    (0.75, "0/0", "3/4"),
    (12345, "##0.0E+0", "12.3E+3"),
    (-5, BUILTIN_FORMATS[44], "$(5.00)"),
    (datetime.time(0, 1, 2, 500_000), BUILTIN_FORMATS[47], "01:02.5"),
    (datetime.timedelta(minutes=-90), "[h]:mm", "-1:30"),
    (datetime.time(16, 12), "h:mm A/P", "4:12 P"),
    (datetime.time(1, 0, 59, 920_000), "h:mm:ss", "1:01:00"),
    (datetime.date(2005, 5, 24), "d-mmm-yy", "24-May-05"),
    (datetime.date(2005, 5, 24), "DD.MM.YYYY", "24.05.2005"),
    (datetime.date(2005, 5, 24), "mm-dd-yy", "2005-05-24"),  # Built in; shown by locale.
    (datetime.datetime(2005, 5, 24, 4, 5), "m/d/yyyy hh:mm", "5/24/2005 04:05"),
    (datetime.time(16, 12), r"[$-409]h:mm\ AM/PM;@", "4:12 PM"),
    (datetime.timedelta(hours=36), "[h]:mm", "36:00"),
]


def test_workbook_cells_are_read_as_they_are_shown(read, tmp_path, caplog):
    book = openpyxl.Workbook()
    for i, (value, code, _) in enumerate(SHOWN):
        book.active.cell(3 + 2 * i, 2, "a")
        book.active.cell(3 + 2 * i, 3, value).number_format = code
    book.save(tmp_path / "a.xlsx")
    assert read(tmp_path, header=False).texts == [["a", text] for *_, text in SHOWN]
    assert not caplog.text


def test_a_number_can_be_read_back_from_any_decimal_format():
    rng = random.Random(0)
    for _ in range(1000):
        value = round(rng.uniform(-1, 1) * 10 ** rng.randrange(8), 5)
        whole, places = rng.choice(["0", "000", "#,##0"]), rng.randrange(4)
        before, after = rng.choice(["", '"$"', "[Red]"]), rng.choice(["", "%", '" kg"', "_)"])
        text = shown(value, before + whole + ("." + "0" * places) * bool(places) + after)
        digits = text.replace("$", "").removesuffix(after.strip('"'))
        assert ("$" in text, len(digits.partition(".")[2])) == ("$" in before, places)
        scaled = value * (100 if after == "%" else 1)
        assert float(digits.replace(",", "")) == pytest.approx(scaled, abs=0.501 / 10**places)
        assert ("," in digits) == ("," in whole and abs(float(digits.replace(",", ""))) >= 1000)


def test_no_format_code_raises_an_error_or_hides_a_value():
    rng = random.Random(0)
    parts = [*'0#?.,;%/"\\_*[]@ymdhs ', "E+", "[<0]", "[h]", "AM/PM", "General", "?/0"]
    values = [0, -1.5, 1e300, 1e-300, datetime.date(2005, 5, 24), datetime.timedelta(-1)]
    for _ in range(3000):
        assert shown(rng.choice(values), "".join(rng.choices(parts, k=rng.randrange(8)))).strip()


def test_number_formats_that_cannot_be_read_are_reported(read, tmp_path, caplog):
    office = "urn:oasis:names:tc:opendocument:xmlns"
    with zipfile.ZipFile(tmp_path / "a.ods", "w") as book:
        book.writestr("mimetype", "application/vnd.oasis.opendocument.spreadsheet")
        book.writestr("META-INF/manifest.xml", "<manifest/>")
        book.writestr(
            "content.xml",
            f'<office:spreadsheet xmlns:office="{office}:office:1.0" '
            f'xmlns:table="{office}:table:1.0"><table:table table:name="a"><table:table-row>'
            '<table:table-cell office:value-type="percentage" office:value="0.5"/>'
            "</table:table-row></table:table></office:spreadsheet>",
        )
    assert read(tmp_path).texts == [["0.5"]]
    assert "a.ods: its number formats cannot be read" in caplog.text


@pytest.mark.parametrize("seed", range(20))
def test_any_cells_survive_splitting(read, write, seed):
    rng = random.Random(seed)
    rows = [
        [str(i), *("".join(rng.choices('a°,;"\n\r \0', k=rng.randrange(6))) for _ in range(2))]
        for i in range(200)
    ]
    stream, encoding = io.StringIO(), rng.choice(["utf-8", "cp1252"])
    csv.writer(stream, quoting=rng.choice([csv.QUOTE_ALL, csv.QUOTE_MINIMAL])).writerows(rows)
    path = write("a.csv", stream.getvalue().encode(encoding))
    found = read(path, header=False, separator=",", encoding=encoding, unit_bytes=300)
    assert len(found.plan.units) > 4
    assert (found.texts, found.numbers) == (rows, list(range(1, 201)))


@pytest.mark.parametrize(
    ("name", "good"), [("a.csv", "{0},x{0}"), ("a.jsonl", '{{"a": {0}, "b": "x{0}"}}')]
)
def test_damaged_lines_spoil_no_others_however_the_file_is_split(read, write, name, good):
    rng = random.Random(0)
    parts = [*(part.encode() for part in [*"a1,,;\t {}[]:\\\0°", '"a":1']), b"\xff"]
    for _ in range(40):
        lines = [good.format(number).encode() for number in range(1, 31)]
        damaged = rng.sample(range(5, 31), 4)
        for number in damaged:
            lines[number - 1] = b"?" + b"".join(rng.choices(parts, k=rng.randrange(12)))
        path = write(name, b"\n".join(lines))
        options = {"header": False, "separator": ","} if name == "a.csv" else {}
        whole, split = (
            read(path, unit_bytes=size, encoding="utf-8", **options) for size in (10_000, 50)
        )
        assert len(split.plan.units) > len(whole.plan.units) == 1
        assert (whole.numbers, whole.rejects) == (split.numbers, split.rejects)
        for found in (whole, split):
            assert sorted([*found.numbers, *found.rejects]) == list(range(1, 31))
            for number, row in zip(found.numbers, found.texts, strict=True):
                assert number in damaged or [*filter(None, row)] == [str(number), f"x{number}"]
