"""Evidence from the whole source, as `label` gathers and keeps it."""

import random

import numpy as np
import pytest

import hcrf
from hcrf.demonstrating.synthetic import crawl
from hcrf_core.sources.profile import SAMPLE_ROWS
from tests.support.outputs import SITES, labels, tuples, write


def by_id(result):
    table = result.table.sort_by("id")
    return labels(table), table["confidence"].to_pylist()


def assert_same(one, other):
    assert one[0] == other[0]
    np.testing.assert_allclose(one[1], other[1], rtol=1e-9)


def test_the_result_depends_on_neither_files_nor_order_nor_workers(model, tmp_path, out):
    sites = crawl(seed=2, rows=SAMPLE_ROWS + 100)
    rows = sites["echo"] + sites["bravo"]
    whole = by_id(hcrf.label(write(tmp_path / "all.parquet", rows), model))
    random.Random(0).shuffle(rows)
    for name, part in {
        "a.jsonl": rows[:3],
        "b.parquet": rows[3:500],
        "c.jsonl": rows[500:],
    }.items():
        write(tmp_path / "cut" / name, part)
    alone = hcrf.label("cut", model, workers=1)
    assert_same(by_id(alone), whole)
    assert hcrf.label("cut", model, out, workers=2).table == alone.table


def test_independent_rows_are_labelled_as_rows_without_a_source(model):
    rows = tuples()
    independent = by_id(hcrf.label(rows, model, independent=True))
    assert_same(by_id(hcrf.label([row | {"source": None} for row in rows], model)), independent)
    assert by_id(hcrf.label(rows, model))[1] != pytest.approx(independent[1])


def test_a_later_file_is_labelled_with_the_stored_profile(data, model, out):
    first = hcrf.label(data, model, out).table[:2]
    write(data / "e.jsonl", tuples("echo", 0, 2))  # Too few rows for a profile of their own.
    later = hcrf.label(data, model, out).table[-2:]
    assert later["confidence"].to_pylist() == pytest.approx(first["confidence"].to_pylist())


def test_rows_of_a_new_layout_are_not_forced_into_the_old_one(data, model, out):
    hcrf.label(data, model, out)
    turned = [row | {"fields": row["fields"][::-1]} for row in SITES["bravo"][60:]]
    path = write(data / "e.jsonl", turned)
    gold = np.array([field["label"] for row in turned for field in row["fields"]])
    stored, alone = (
        np.mean(np.concatenate(labels(result.table[-60:])) == gold)
        for result in (hcrf.label(data, model, out), hcrf.label(path, model, independent=True))
    )
    assert stored >= alone - 0.02
