import json
from pathlib import Path

import pytest

import hcrf
from hcrf.checking.typos import likely_typos
from hcrf.demonstrating.synthetic import crawl


def row(*fields, **more):
    keys = ("text", "label", "spans")
    return {"fields": [dict(zip(keys, field, strict=False)) for field in fields], **more}


def span(start, end):
    return [{"start": start, "end": end, "label": "Value"}]


def write(name, rows, tail=""):
    Path(name).write_text("".join(json.dumps(each) + "\n" for each in rows) + tail)
    return name


def test_clean_data_is_counted(run, sites):
    found = json.loads(
        run(
            "check", sites["bravo"], "--test", write("t.jsonl", [row(("Ely", "Place"))]), "--json"
        ).out
    )
    fields = [field for each in crawl(rows=120)["bravo"] for field in each["fields"]]
    assert (found["rows"], found["test_rows"], found["fields"]) == (120, 1, len(fields))
    assert found["field_labels"]["Zip"] == sum(field["label"] == "Zip" for field in fields)
    assert found["spans"] == sum(len(field["spans"]) for field in fields)
    assert found["sources"] == {"bravo": 120} and not found["problems"]


def test_every_fault_is_found_and_placed(run):
    rows = [
        row(("Ely", "Place"), ("50%", "Humidity")),
        row(("Reno", "Place"), (" 50%", "Humidty")),
        row(("Ely", "Sky"), ("", "Zip"), ("50% ", "Humidity")),
        row(("é 76 °F", "Temp", span(2, 4)), ("é 1013 mb", "Pressure", span(2, 5))),
    ]
    data = [write("a.jsonl", rows, "{broken\n"), write("b.parquet", [], "PAR1")]
    test = write("t.jsonl", [row(("Oslo", "City")), rows[1]])
    found = hcrf.check(data, test)
    shown = {name: (f.count, " ".join(f.examples)) for name, f in found.problems.items()}
    for name, words in {
        "unreadable_files": "b.parquet",
        "bad_rows": "a.jsonl, row 5",
        "similar_labels": "'Humidty' (1) and 'Humidity' (2)",
        "conflicting_rows": "a.jsonl, row 3",
        "cut_tokens": "row 4: 'é 1013 mb'",
        "shared_rows": "t.jsonl, row 2",
        "unseen_test_labels": "City",
    }.items():
        assert shown[name][0] == 1 and words in shown[name][1], name
    assert found.conflicting_values.count == 2 and found.repeated_rows == 1
    assert found.conflicting_values.examples[0] == "'50%': Humidity (2), Humidty (1)"
    assert "typos" in run("check", *data, "--test", test, code=3).out


def test_raw_strings_are_compared_with_their_fields():
    rows = [
        row(("Ely", "Place"), ("NV", "State"), text="Ely NV"),
        row(("Ely", "Place"), ("NV", "State"), text="ElyNV"),
        *[row(("Reno", "Place"), text="Ely")] * 30,
    ]
    problems = hcrf.check(rows, segment=True).problems
    assert problems["cut_tokens"].count == 2
    assert "row 3" in problems["bad_rows"].examples[0]
    assert not hcrf.check(rows).needs_attention


def test_too_many_labels_are_reported():
    found = hcrf.check([row(("x", f"label {i}")) for i in range(501)])
    assert "501 field labels" in found.problems["too_many_labels"].examples[0]


@pytest.mark.parametrize("content", ["", '{"fields": []}\n', '{"fields": ["x"]}\n', "{broken\n"])
def test_nothing_usable_is_an_error(content):
    with pytest.raises(hcrf.InputError):
        hcrf.check(write("a.jsonl", [], content))


def test_the_memory_estimate_grows_with_the_data():
    small, large = (hcrf.check(crawl(rows=rows)["alpha"]) for rows in (10, 1000))
    assert 100e6 < small.training_bytes < large.training_bytes < 1e9


@pytest.mark.parametrize(
    ("labels", "alike"),
    [
        ("wind_speed WindSpeed", True),
        ("Wind Wnid", True),
        ("Humidity Humidaty", True),
        ("author authors", True),
        ("TempC TempF", False),
        ("dew_point_c dew_point_f", False),
        ("Address1 Address2", False),
        ("Date Gate", False),
        ("birthDate deathDate", False),
    ],
)
def test_typos(labels, alike):
    assert bool(likely_typos(dict.fromkeys(labels.split(), 1))) == alike
