import json
from pathlib import Path

import pytest

import hcrf
from tests.support.outputs import SITES
from tests.support.rows import field, write

ROWS = [
    row | {"fields": [*row["fields"], field("ok", "Status")]}
    for row in SITES["alpha"][:30]
    if len(row["fields"]) == 7
]


def pinned(**pins):
    return {"sources": {"alpha": {"pin": pins}}}


def test_a_known_field_left_alone_is_an_error_and_an_unknown_one_has_its_own_score(model):
    result = hcrf.evaluate(ROWS, model, schema=pinned(**{"1": "", "8": ""}))
    assert result.overall.field_accuracy == 6 / 8 and result.overall.field_precision == 1
    assert result.overall.unknown_left_alone == result.mean.unknown_left_alone == 1
    assert result.token_labels["ZipValue"].recall == 0 and result.token_labels["City"].recall == 1
    assert {(c.gold, c.predicted) for c in result.confusions} == {
        ("Zip", "(left alone)"),
        ("Status", "(left alone)"),
    }
    labels, counts = result.confusion_matrix()
    assert counts[labels.index("Zip"), labels.index("(left alone)")] == len(ROWS)
    assert sum(fields for fields, _, _ in result.calibration) == 6 * len(ROWS)


def test_with_no_minimum_confidence_no_field_is_left_alone(model):
    result = hcrf.evaluate(ROWS, model, min_confidence=0)
    assert result.overall.unknown_left_alone == 0 and result.unknown_labels == ["Status"]


def test_a_pinned_label_is_one_that_the_model_has(model):
    result = hcrf.evaluate(ROWS, model, schema=pinned(**{"8": "Status"}))
    assert result.overall.field_accuracy == 1
    assert result.overall.unknown_left_alone is None and result.unknown_labels == []


@pytest.mark.parametrize("kind", ["model", "segmenter"])
def test_the_command_and_the_report_show_fields_left_alone(request, run, kind):
    write(Path("rows.jsonl"), ROWS)
    line = ["evaluate", "rows.jsonl", "--model", request.getfixturevalue(kind).origin]
    line += ["--min-confidence", 1]
    assert "unknown left alone" in run(*line, "--report", "page.html").out
    assert "left alone" in Path("page.html").read_text().partition("Commonest mistakes")[2]
    scores = json.loads(run(*line, "--json").out)
    assert scores["field_accuracy"] < 0.5 and "(left alone)" not in scores["field_labels"]
