import io
import json
import random

import numpy as np
import pytest
from mlflow.utils.validation import _validate_metric_name
from PIL import Image

from hcrf.tracking.process.confusion import draw
from hcrf.tracking.text import as_json, as_value, escape_name


def test_escaped_names_are_valid_and_distinct():
    rng = random.Random(0)
    pieces = [*"a./: _%(\t\n\0@温½\ud800", ":28", "..", "::", "x" * 120]
    names = {"".join(rng.choices(pieces, k=rng.randrange(6))) for _ in range(20_000)}
    escaped = {escape_name(name) for name in names}
    assert len(escaped) == len(names)
    for name in escaped:
        _validate_metric_name(name)


@pytest.mark.parametrize("name", ["loss", "f1/温度", "source/site-1.example/field accuracy"])
def test_ordinary_names_are_unchanged(name):
    assert escape_name(name) == name


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        ("s3://key:se/cret@bucket/a.csv", "s3://bucket/a.csv"),
        (["https://token@host/a?signature=x", "b"], "['https://host/a', 'b']"),
        ("s3://bucket/me@home/part-?.csv", "s3://bucket/me@home/part-?.csv"),
        ("models:/weather@champion", "models:/weather@champion"),
        ("A\tB\udcff", "A\tB\\udcff"),
    ],
)
def test_values_lose_their_credentials_only(value, expected):
    assert as_value(value) == expected


def test_json_is_strict():
    assert json.loads(as_json([np.float32("nan"), np.arange(2), "\ud800"])) == [
        None,
        [0, 1],
        "\ud800",
    ]


@pytest.mark.filterwarnings("error")
def test_confusion_grows_with_its_labels_and_draws_any_text(caplog):
    labels = ["$a_{$", "温度", "तापमान", "A\tB", "🙂", "x" * 500, *map(str, range(40))]
    counts = np.diag(np.arange(len(labels)))
    assert min(Image.open(io.BytesIO(draw(labels, counts))).size) > 30 * len(labels)
    assert not [record for record in caplog.records if "findfont" in record.message]
