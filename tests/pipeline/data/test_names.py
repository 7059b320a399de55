"""A header or key travels with its field to the output and the review sheet."""

import pyarrow.parquet as pq
import pytest

import hcrf
from hcrf.data import plan
from hcrf.data.tables import as_table, to_batch

NAMED = [{"text": "76°F", "name": " temp "}, {"text": "50%", "name": ""}, {"text": "Fog"}]


def names(rows):
    return [[field["name"] for field in row["fields"]] for row in rows]


def batch_of(rows):
    (read,) = plan(rows, labelled=False).units[0].read()
    return to_batch(as_table(read))


def test_a_batch_numbers_its_names_and_hashes_only_its_texts():
    named, plain = batch_of([NAMED] * 2), batch_of([["76°F", "50%", "Fog"]] * 2)
    assert (named.names.distinct, named.names.of_field.tolist()) == (["temp"], [0, -1, -1] * 2)
    assert plain.names is None
    assert named.keys().tolist() == plain.keys().tolist()


@pytest.mark.parametrize(
    ("row", "expected"),
    [
        (NAMED, ["temp", None, None]),
        ({"id": 1, "fields": NAMED}, ["temp", None, None]),
        ({"ID": 1, "temp": "76°F", "sky": None}, ["temp", "sky"]),
        (["76°F"], [None]),
    ],
)
def test_rows_in_python_keep_their_names(model, row, expected):
    assert names(model.label([row])) == [expected]
    assert names(hcrf.label([row], model).table.to_pylist()) == [expected]


def test_fields_cut_from_a_raw_string_have_no_name(segmenter):
    [found] = names(segmenter.label([{"id": 1, "text": "76°F 50%"}]))
    assert set(found) == {None}


@pytest.mark.parametrize("sheet", ["sheet.csv", "sheet.xlsx"])
def test_a_header_reaches_the_output_and_comes_back_from_review(model, write, read, out, sheet):
    hcrf.label(write("a.csv", "temp,=wet\n76°F,50%\n61°F,20%\n"), model, out, header=True)
    assert names(pq.read_table(out).to_pylist()) == [["temp", "=wet"]] * 2
    hcrf.review(out, sheet)
    assert [[field["name"] for field in row] for row in read(sheet).fields] == [
        ["temp", "=wet"]
    ] * 2
