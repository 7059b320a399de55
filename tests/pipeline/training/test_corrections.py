"""Corrections with `--init`, confidence on familiar rows, and the features of numbers."""

import random

import numpy as np
import pytest

import hcrf
from hcrf.demonstrating.synthetic import crawl
from tests.support.rows import labels, row

SITES = crawl(rows=40)


def train(rows, **options):
    return hcrf.train(rows, track=False, workers=1, **options).model


@pytest.mark.parametrize("segment", [False, True])
def test_a_small_correction_is_learnt_and_nothing_is_forgotten(segment):
    old = train(SITES["alpha"] + SITES["bravo"], segment=segment, calibrate=False)
    sheet = [
        row((f"{n} hPa", "Pressure"), (f"{n % 9} mph", "WindSpeed")) for n in (1003, 998, 1021)
    ]
    new = train(sheet, init=old)
    assert hcrf.evaluate(sheet, new).overall.field_f1 == 1
    test = [each for site in ("alpha", "bravo") for each in crawl(seed=1, rows=40)[site]]
    before, after = (hcrf.evaluate(test, model).overall.field_f1 for model in (old, new))
    assert after >= before - 0.005 > 0.9


@pytest.mark.parametrize("segment", [False, True])
def test_familiar_rows_are_trusted_though_the_sources_share_no_label(segment):
    rng = random.Random(0)

    def rows(source, **words):
        drawn = ([(rng.choice(some.split()), x) for x, some in words.items()] for _ in range(60))
        return [row(*fields) | {"source": source} for fields in drawn]

    people = rows("people", Given="John Mary Ann Peter Sue", Family="Smith Jones Lee Brown")
    firms = rows("firms", Firm="Acme Globex Initech Hooli", Form="Inc LLC Ltd")
    model = train(people + firms, segment=segment)
    [found] = model.label(["John Smith" if segment else ["John", "Smith"]])
    assert labels([found]) == [["Given", "Family"]] and found["confidence"] > 0.8


def test_a_thousands_separator_is_no_digit():
    numbers = np.arange(10, 40)
    rows = [row((f"1,{x}{n}", label)) for x, label in [(2, "Low"), (9, "High")] for n in numbers]
    found = train(rows, calibrate=False).label([["1255"], ["1955"]], min_confidence=0)
    assert labels(found) == [["Low"], ["High"]]


def shop(source, labels, seed, count=60):
    rng = random.Random(seed)
    words = ["oak", "pine", "elm", "ash", "teak", "birch", "maple", "beech", "cedar", "larch"]
    thing = "table" if source.startswith("shop") else "Wardrobe, Large"
    return [
        row(*zip(texts, labels, strict=True)) | {"source": source}
        for texts in (
            (f"${rng.randrange(900)}.99", f"{rng.choice(words)} {thing}", f"{rng.randrange(90)} kg")
            for _ in range(count)
        )
    ]


@pytest.mark.parametrize("sheet_source", ["east", "sheet"])
def test_a_corrected_column_keeps_its_label_though_it_looks_like_another(sheet_source):
    usual, corrected = ("Price", "Name", "Weight"), ("Cost", "Name", "Weight")
    known = [each for i in range(5) for each in shop(f"shop{i}", usual, i)]
    new = train(shop(sheet_source, corrected, 8, count=10), init=train(known, calibrate=False))
    for source, wanted in [("east", corrected), ("shop1", usual)]:
        found = hcrf.evaluate(shop(source, wanted, 9), new, track=False)
        assert found.overall.field_accuracy == 1


def test_a_training_source_keeps_its_own_label_but_a_namesake_does_not_get_it():
    usual, own = ("Price", "Name", "Weight"), ("Cost", "Name", "Weight")
    known = [each for i in range(5) for each in shop(f"shop{i}", usual, i)]
    model = train(known + shop("items", own, 8), calibrate=False)
    assert hcrf.evaluate(shop("items", own, 9), model, track=False).overall.field_accuracy == 1
    namesake = [row((f"${n}.99", "Price"), (f"ref-{n * 7}", None)) for n in range(100, 160)]
    namesake = [each | {"source": "items"} for each in namesake]
    assert hcrf.evaluate(namesake, model, track=False).overall.field_accuracy == 1
