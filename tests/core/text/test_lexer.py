import random

import numpy as np
import pytest

from hcrf_core.base.strings import Strings
from hcrf_core.features import attributes
from hcrf_core.features.featurizer import SEPARATOR, Featurizer
from hcrf_core.features.templates import FeatureSet
from hcrf_core.text.lexer import lex

ALPHABET = "aZé9٧0-−.,( \t\n\0°º½²温त\u093e\u0301\u200d😀🇫🇷\U0010ffff\"'$\x1f"


def split(*texts):
    tokens = lex(Strings.of(texts))
    joined = "".join(texts)
    pieces = [joined[start:end] for start, end in zip(tokens.starts, tokens.ends, strict=True)]
    return [pieces[a:b] for a, b in zip(tokens.offsets, tokens.offsets[1:], strict=False)]


def features(text, *templates, **more):
    """For each token, the values of the templates that apply to it."""
    featurizer = Featurizer(FeatureSet(templates, **more))
    analysis = featurizer.analyse(lex(Strings.of(["padding 1", text, "after"])))
    tokens = np.arange(*analysis.tokens.offsets[1:3])
    found = [{} for _ in tokens]
    which, where = np.nonzero(featurizer.keys(analysis, featurizer.all, tokens))
    values = featurizer.values(analysis, which.copy(), tokens[where]).tolist()
    for j, i, value in zip(which, where, values, strict=True):
        found[i][templates[j]] = value.replace(SEPARATOR, "|")
    return found


@pytest.mark.parametrize(
    "text, expected",
    [
        ("76°F", "76 ° F"),
        ("76ºF", "76 º F"),
        ("٧٦°F", "٧٦ ° F"),
        ("1½ mi", "1 ½ mi"),
        ("10²", "10 ²"),
        ("−4.5", "−4.5"),
        ("-4.5 (-3)", "-4.5 ( -3 )"),
        ("24-May-05", "24 - May - 05"),
        ("10-15 mph", "10 - 15 mph"),
        ("1.013,25 1,234,567.8 9.", "1.013,25 1,234,567.8 9 ."),
        ("24.05.2005 1,2,3", "24 . 05 . 2005 1 , 2 , 3"),
        ("तापमान", "तापमान"),
        ("cafe\u0301s", "cafe\u0301s"),
        ("ok👩\u200d🔬👍🏽🇫🇷🇩🇪", "ok 👩\u200d🔬 👍🏽 🇫🇷 🇩🇪"),
        ("北京市", "北 京 市"),
        ("a\nb\xa0c\0x", "a b c \0 x"),
        ("9" * 5000, "9" * 5000),
    ],
)
def test_tokens(text, expected):
    assert split(text) == [expected.split(" ")]


def test_arbitrary_text_is_covered_exactly_and_every_attribute_is_named_by_its_key():
    rng = random.Random(0)
    texts = ["".join(rng.choices(ALPHABET, k=rng.randrange(12))) for _ in range(1500)]
    for text, tokens in zip(texts, split(*texts), strict=True):
        assert "".join(tokens) == "".join(text.split())
        assert all(tokens) and [tokens] == split(text)
    templates = [unit + name for unit in ("", "word.", "value.") for name in attributes.NAMES]
    featurizer = Featurizer(FeatureSet(templates))
    analysis = featurizer.analyse(lex(Strings.of(texts[:150])))
    keys = featurizer.keys(analysis, featurizer.all, np.arange(len(analysis.tokens.starts)))
    which, where = (part.copy() for part in np.nonzero(keys))
    names = list(zip(which, featurizer.values(analysis, which, where).tolist(), strict=True))
    assert len(set(zip(names, keys[which, where], strict=True))) == len(set(keys[which, where]))


def test_the_papers_features():
    number, symbol, word = features("-14.5°NW", *attributes.NAMES[:13])
    assert number == {
        "num_length": "5",
        "before_decimal": "2",
        "after_decimal": "1",
        "negative": "",
        "starting_digit": "1",
        "unit_digit": "4",
        "tenth_digit": "5",
    }
    assert symbol == {"symbol": "°"}
    assert word == {
        "alpha_length": "2",
        "starts_with_alpha": "N",
        "capitalized": "",
        "all_uppercase": "",
        "alpha_id": "NW",
    }


def test_folding_ignores_case_accents_and_script_of_digits():
    found = features("CAFÉ cafe\u0301 ٧٦ º", "lower")
    assert [token["lower"] for token in found] == ["cafe", "cafe", "76", "°"]


def test_templates_look_at_neighbours_inside_the_string_only():
    found = features("McKay, 1998", "lower[-1] & word.shape[+1]", "last & value.form", "magnitude")
    assert found == [
        {"lower[-1] & word.shape[+1]": "|9999"},
        {"lower[-1] & word.shape[+1]": "mckay|9999"},
        {"lower[-1] & word.shape[+1]": ",|", "last & value.form": "0|a, 9", "magnitude": "1###"},
    ]


def test_gazetteers_patterns_and_disjunctions():
    found = features(
        "NEW  york 10001-12 7 new",
        "city",
        "zip",
        "small",
        gazetteers={"city": ["New York", "Paris", ""]},
        patterns={"zip": r"\d{5}(-\d+)?"},
        any_of={"small": ["num_length=1", "num_length=2"]},
    )
    assert found == [
        {"city": "1"},
        {"city": "2"},
        {"zip": "1"},
        {"zip": "0"},
        {"zip": "2", "small": "0"},
        {"small": "0"},
        {},
    ]
