import json

import pytest

import hcrf
from tests.support.rows import field, fit, row, write

SPEED = field("5 mph", "Speed", (0, 1, "Value"), (2, 5, "Unit"))
PLACE = field("San Jose !", "Place", (0, 8, "City"))


@pytest.fixture(scope="module")
def parrots():
    """A model of split rows and a segmenter, which label SPEED and PLACE as written above."""
    rows = [row(SPEED, PLACE), row(PLACE, SPEED), row(SPEED), row(PLACE)] * 3
    return fit(rows), fit(rows, segment=True)


def test_scores_of_split_rows_worked_by_hand(run, parrots):
    parrots[0].save("m.hcrf")
    rows = [
        # Neighbouring spans of one label are one span.
        row(SPEED, field("San Jose !", "Place", (0, 3, "City"), (4, 8, "City")), source="a"),
        row(field("San Jose !", "Place", (0, 3, "City"), (4, 8, "State")), source="a"),
        row(("5 mph", None), ("", "Speed"), ("San Jose !", "Place"), source="a"),
        row(("5 mph", "Gust"), ("San Jose !", "Place"), source="b"),
    ]
    command = "evaluate", write("rows.jsonl", rows), "--model", "m.hcrf"
    found = json.loads(run(*command, "--json").out)
    expected = {
        "rows": 4,
        "field_accuracy": 5 / 6,
        "field_f1": 5 / 6,
        "token_accuracy": 7 / 8,
        "span_token_accuracy": 5 / 6,
        "span_f1": 2 * 3 / (5 + 4),
        "field_token_accuracy": 14 / 16,
        "row_accuracy": 3 / 4,
    }
    assert {name: found[name] for name in expected} == pytest.approx(expected)
    assert found["mean"]["field_accuracy"] == (1 + 1 / 2) / 2
    assert found["worst_source"] == "b" and found["sources"]["b"]["span_f1"] is None
    assert found["field_labels"]["Speed"] == pytest.approx(
        {"gold": 1, "predicted": 2, "precision": 1 / 2, "recall": 1, "f1": 2 / 3}
    )
    assert found["unknown_labels"] == ["Gust", "State"]
    [confusion] = found["confusions"]
    assert (confusion["gold"], confusion["predicted"], confusion["count"]) == ("Gust", "Speed", 1)
    assert confusion["examples"][0]["place"].endswith("rows.jsonl, row 4")
    assert "counted as wrong: Gust, State" in run(*command).out


def test_scores_of_raw_strings_worked_by_hand(parrots):
    rows = [
        row((" 5 mph ", "Speed"), ("San Jose !", "Place")),
        row(("5", "Speed"), ("mph", "Speed"), ("San Jose !", "Place"), text="5 mph  San Jose !"),
    ]
    found = hcrf.evaluate(rows, parrots[1])
    scores = found.overall
    assert (scores.field_accuracy, scores.field_precision) == (3 / 5, 3 / 4)
    assert scores.field_f1 == pytest.approx(2 * 3 / (5 + 4))
    assert (scores.field_token_accuracy, scores.row_accuracy) == (1, 1 / 2)
    assert [(c.gold, c.predicted, c.count) for c in found.confusions] == [("Speed", None, 2)]


def test_calibration_error_is_the_gap_between_confidence_and_accuracy(parrots):
    confidence = parrots[0].label([["5 mph"]])[0]["fields"][0]["confidence"]
    rows = [row(("5 mph", label)) for label in ("Speed", "Speed", "Speed", "Place")]
    error = hcrf.evaluate(rows, parrots[0]).overall.calibration_error
    assert error == pytest.approx(abs(confidence - 3 / 4), abs=1e-4)
