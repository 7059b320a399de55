import csv
import random
from pathlib import Path

import openpyxl
import pyarrow as pa
import pytest

import hcrf
from hcrf.data import plan
from hcrf.demonstrating.synthetic import crawl
from hcrf.reviewing.pool import draw_pool

HARD = ["=1+1", "02134", "9.00", "-4", "@x", "'=x", "'tis", "a\nb", "a\r\nb", "a\0x", "a\x1b",
        " a ", "_x0041_", "<r>x</r>", "<script>", "http://a.invalid", "24-May-05", "TRUE",
        "[a](b)\\", "温度"]  # fmt: skip


def output(rows):
    """As `label` gives it, from (source, text, confidence)."""
    field = {"label": "Name", "spans": None}
    return pa.Table.from_pylist(
        [{"source": s, "fields": [{"text": t, "confidence": c, **field}]} for s, t, c in rows]
    )


def read_back(file, segments=False):
    units = plan(file, labelled=True, segments=segments).units
    (rows,) = (rows for unit in units for rows in unit.read())
    assert not rows.rejects
    return rows


def edit(file, change):
    with open(file, encoding="utf-8-sig", newline="") as stream:
        lines = list(csv.DictReader(stream))
    change(lines)
    with open(file, "w", encoding="utf-8", newline="") as stream:
        writer = csv.DictWriter(stream, list(lines[0]))
        writer.writeheader()
        writer.writerows(lines)


def test_the_choice_is_unsure_varied_and_across_sources():
    rows = [("big", f"{i} mph", 0.5) for i in range(5000)]
    rows += [("big", f"{i}:{i}", 0.6) for i in range(2000)]
    rows += [("big", f"#{i}", 0.999) for i in range(5000)]
    rows += [("small", "Ely", 0.7)] * 3
    texts = [row["fields"][0]["text"] for row in hcrf.review(output(rows), rows=5).rows]
    assert texts.count("Ely") == 1
    assert [any(mark in text for text in texts) for mark in ("mph", ":", "#")] == [
        True,
        True,
        False,
    ]
    assert len(draw_pool(output(rows), 100).rows) == 100
    random.Random(0).shuffle(rows)
    assert [row["fields"][0]["text"] for row in hcrf.review(output(rows), rows=5).rows] == texts


@pytest.mark.parametrize("file", ["sheet.csv", "sheet.xlsx"])
def test_any_text_survives_the_sheet(model, file):
    rng = random.Random(0)
    texts = HARD + ["".join(rng.choices("'=-0a \t\"\n,;[\\", k=6)) + "1" for _ in range(200)]
    labelled = hcrf.label([[text, None, "76°F"] for text in texts], model.origin).table
    chosen = hcrf.review(labelled, file, rows=300).rows
    assert len(chosen) == len(set(texts))
    for ours, theirs in zip(chosen, read_back(file).fields.to_pylist(), strict=True):
        expected = [(f["text"], f["label"], True) for f in ours["fields"] if f["text"]]
        assert [(f["text"], f["label"], bool(f["spans"])) for f in theirs] == expected


def test_spreadsheets_keep_text_as_text(model):
    rows = output([("=site", text, 0.5) for text in ("=1+1", "02134", "4 May")])
    for file in ("a.csv", "a.xlsx", "b.xlsx"):
        hcrf.review(rows, file, model=model.origin)
    content = Path("a.csv").read_text()
    assert all(f"'{text}" in content for text in ("=1+1", "02134", "4 May", "=site"))
    assert Path("a.xlsx").read_bytes() == Path("b.xlsx").read_bytes()
    book = openpyxl.load_workbook("a.xlsx")
    sheet = book["review"]
    cells = {(cell.value, cell.data_type, cell.number_format) for cell in sheet["D"][1:]}
    assert cells == {(text, "s", "@") for text in ("=1+1", "02134", "4 May")}
    assert sheet.freeze_panes == "A2"
    assert not sheet.data_validations.dataValidation[0].showErrorMessage
    assert {"Name", "TempF"} <= {cell.value for cell in book["labels"]["A"]}


def test_stale_token_guesses_are_dropped(model):
    hcrf.review(hcrf.label([["76°F", "50%", "5mph", "Sunny"]], model.origin).table, "a.csv")

    def correct(lines):
        lines[0]["field_label"] = "Angle"
        lines[1].update(field_label="Battery", token_labels="[50](Charge)%")
        lines[2]["field_label"] = ""

    edit("a.csv", correct)
    fields = read_back("a.csv").fields.to_pylist()[0]
    labels = [(f["label"], [span["label"] for span in f["spans"]]) for f in fields]
    assert labels == [("Angle", []), ("Battery", ["Charge"]), (None, []), ("Sky", ["SkyWord"])]


def test_boundaries_in_a_raw_string_can_be_corrected(segmenter):
    raw = "Reno, NV 76°F 50%"
    hcrf.review(hcrf.label([{"text": raw}], segmenter.origin).table, "a.csv")

    def split(lines):
        assert lines[0]["field_text"] == "Reno, NV"
        lines[0]["field_text"] = "Reno"
        lines.append({"row": 1, "field": 1.5, "field_text": "NV", "field_label": "State"})

    edit("a.csv", split)
    assert read_back("a.csv", segments=True).text.to_pylist() == [raw]
    model = hcrf.train("a.csv", init=segmenter.origin, penalty=0.01, track=False).model
    fields = model.label([raw])[0]["fields"]
    assert [field["text"] for field in fields] == ["Reno", "NV", "76°F", "50%"]
    assert fields[1]["label"] == "State"


def test_a_sheet_is_never_overwritten(run, sites, model):
    hcrf.label([sites["echo"], sites["alpha"]], model.origin, "out")
    assert "20 of 240 rows" in run("review", "out", "--out", "a.xlsx").out
    assert set(read_back("a.xlsx").source.to_pylist()) == {"alpha", "echo"}
    Path("a.xlsx").write_text("corrections")
    assert "may hold corrections" in run("review", "out", "--out", "a.xlsx", code=2).err
    assert Path("a.xlsx").read_text() == "corrections"


def test_other_input_is_refused(model):
    empty = hcrf.label([[""], []], model.origin).table
    for data, file in [(crawl(rows=2)["echo"], "a.csv"), (empty, "a.csv"), (empty, "a.txt")]:
        with pytest.raises(hcrf.InputError):
            hcrf.review(data, file)
    assert not list(Path().iterdir())
