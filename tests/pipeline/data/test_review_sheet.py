import random

import pytest

from hcrf.data.formats.review_sheet import format_token_labels, parse_token_labels

SHEET = """row,field,source,field_text,field_label,token_labels,confidence
10,2,w1,50%,,,0.4
2,1,,Ely,Place ,,0.9
10,1,w1,76°F,Temp,[76](Value) °[F](Unit),0.5
3,1,w1,5 mph,Wind,[6](Value) mph,0.5
3,2,w1,NE,Direction,,0.5
"""


def test_a_sorted_sheet_gives_its_tuples(read, write):
    found = read(write("a.csv", SHEET), labelled=True)
    assert found.texts == [["Ely"], ["76°F", "50%"]]
    assert found.labels == [["Place"], ["Temp", None]]
    assert found.sources == [None, "w1"]
    assert [tuple(s.values()) for s in found.fields[1][0]["spans"]] == [
        (0, 2, "Value"),
        (3, 4, "Unit"),
    ]
    assert list(found.rejects) == [5]


@pytest.mark.parametrize("markup", ["[76(Value)", "[76]", "[](Value)76", "[7](Value)"])
def test_broken_markup_is_refused(markup):
    with pytest.raises(ValueError, match="token_labels"):
        parse_token_labels("76", markup)


def test_markup_round_trips():
    rng = random.Random(0)
    for _ in range(500):
        text = "".join(rng.choices("a[]()\\ \n😀", k=rng.randrange(12)))
        spans = [
            {"start": i, "end": i + 1, "label": rng.choice(["rate (%)", "a]\\", None])}
            for i, character in enumerate(text)
            if not character.isspace() and rng.random() < 0.5
        ]
        assert parse_token_labels(text, format_token_labels(text, spans)) == spans
