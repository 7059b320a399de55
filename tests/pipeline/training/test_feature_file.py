from pathlib import Path

import pytest

import hcrf
from tests.support.rows import SEEN, fit, labels, row, write

# The file; training values that are `Yes` and `No`; and two values that only the file tells apart.
CASES = {
    "gazetteer": (
        '[gazetteers]\nfish = ["cod", "ray", "eel", "DAB"]',
        ["cod", "ray", "eel"],
        ["owl", "elk", "yak"],
        ["dab", "gnu"],
    ),
    "gazetteer file": (
        '[gazetteers]\nfish = "fish.txt"',
        ["cod", "ray", "eel"],
        ["owl", "elk", "yak"],
        ["dab", "gnu"],
    ),
    "pattern": (
        "[patterns]\nmirror = '(\\w)\\w\\1'",
        ["aba", "cdc", "efe"],
        ["ghi", "jkl", "mno"],
        ["pqp", "rst"],
    ),
    "disjunction": (
        '[any_of]\nvowel = ["prefix1=a", "prefix1=e", "prefix1=i", "prefix1=o"]',
        ["ant", "elk", "imp"],
        ["cod", "ray", "yak"],
        ["owl", "gnu"],
    ),
    "conjunction": (
        'conjunctions = ["prefix1 & suffix1"]',
        ["acx", "bdy", "aex", "bfy"],
        ["agy", "bhx", "aiy", "bjx"],
        ["akx", "aly"],
    ),
}


@pytest.mark.parametrize("segment", [False, True])
@pytest.mark.parametrize("case", CASES)
def test_the_model_carries_the_users_features(case, segment):
    settings, yes, no, new = CASES[case]
    rows = [row((text, "Yes")) for text in yes] + [row((text, "No")) for text in no]
    Path("own").mkdir()
    files = {Path("own/f.toml"): settings, Path("own/fish.txt"): "cod\r\nray\neel\n\ndáb"}
    for path, content in files.items():
        path.write_text(content, "utf-8")
    fit(rows, out="m.hcrf", feature_file="own/f.toml", segment=segment, vectors="none")
    for path in files:
        path.unlink()

    asked = new if segment else [[text] for text in new]
    for model in (hcrf.load("m.hcrf"), fit(rows, init="m.hcrf")):
        assert labels(model.label(asked)) == [["Yes"], ["No"]]
    assert labels(fit(rows, segment=segment, vectors="none").label(asked)) != [["Yes"], ["No"]]


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("x =", "Invalid value"),
        ("[gazetteer]", "'gazetteer' is none of"),
        ("[gazetteers]\na = [1]", "gazetteers.a has the wrong form"),
        ('[gazetteers]\na = "absent.txt"', "absent.txt: no such file"),
        ('[gazetteers]\na = ["x"]\nconjunctions = ["a & first"]', "before any table"),
        ('[patterns]\na = "("', "pattern 'a'"),
        ('[patterns]\nlower = "a"', "'lower' is taken"),
        ("[any_of]\na = []", "any_of.a is empty"),
        ('[any_of]\na = ["colour=red"]', "not an attribute"),
        ('conjunctions = ["lower & colour"]', "'colour' is not a term"),
    ],
)
def test_a_fault_in_the_file_is_named(run, settings, cause):
    Path("f.toml").write_text(settings)
    for command in [("train", "--out", "m.hcrf"), ("crossval",)]:
        error = run(*command, write("r.jsonl", SEEN[:1]), "--feature-file", "f.toml", code=2).err
        assert "f.toml" in error and cause in error
