import pytest

from hcrf.inference.spans import merged_spans


@pytest.mark.parametrize(
    ("text", "labels", "expected"),
    [
        ("a b c", "XXY", [("a b", "X"), ("c", "Y")]),
        ("a\u200bb c", "XXO", [("a\u200bb", "X")]),
        ("a b c", "XOX", [("a", "X"), ("c", "X")]),
        ("a,b c", "XXX", [("a", "X"), ("b c", "X")]),
    ],
)
def test_spans_are_joined_only_across_blank_text(text, labels, expected):
    spans = [{"start": 2 * i, "end": 2 * i + 1, "label": label} for i, label in enumerate(labels)]
    merged = merged_spans({"text": text, "spans": spans})
    assert [(text[span["start"] : span["end"]], span["label"]) for span in merged] == expected
