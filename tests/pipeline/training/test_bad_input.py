import shutil
from pathlib import Path

import pytest

import hcrf
from tests.support.rows import SEEN, field, row, write


@pytest.mark.parametrize(
    ("rows", "cause"),
    [
        ([], "no rows"),
        ([{"fields": []}] * 2, "both text and a label"),
        ([{"fields": ["76°F"]}], "both text and a label"),
        ([{"text": "76°F 50%"}], "no labelled fields"),
        ([row((" ", "Blank"))], "both text and a label"),
    ],
)
def test_nothing_to_learn_from(run, rows, cause):
    assert cause in run("train", write("rows.jsonl", rows), "--out", "m.hcrf", code=2).err
    assert [path.name for path in Path().iterdir()] == ["rows.jsonl"]


def test_nothing_to_score(model):
    with pytest.raises(hcrf.InputError, match="no labels"):
        hcrf.evaluate([["76°F"]], model)


@pytest.mark.parametrize("out", ["file/m.hcrf", "."])
def test_an_unwritable_out_is_refused_before_the_data_is_read(run, out):
    Path("file").write_text("not a folder")
    error = run("train", write("rows.jsonl", []), "--out", out, code=2).err
    assert error.startswith(f"Error: {out} ")


@pytest.mark.parametrize("use", [[], ["--dev"], ["--adapt-to"]])
def test_the_model_never_replaces_an_input(run, use):
    shutil.copy(write("rows.jsonl", SEEN[:5]), "other.jsonl")
    Path("here").symlink_to(".")
    printed = run("train", "rows.jsonl", *use, "other.jsonl", "--out", "here/other.jsonl", code=2)
    assert "one of the input files" in printed.err
    assert Path("other.jsonl").read_text() == Path("rows.jsonl").read_text()


@pytest.mark.parametrize("command", [("train", "--out"), ("evaluate", "--model")])
@pytest.mark.parametrize(
    ("spans", "cause", "code"),
    [
        ([(0, 2), (1, 4)], "overlaps", 2),
        ([(0, 20)], "passes the field's end", 2),
        ([(2, 3)], "only white space", 2),
        ([(1, 1)], "empty", 2),
        ([(4, 5)], "inside a token", 0),
    ],
)
def test_bad_spans_are_named(run, model, command, spans, cause, code):
    bad = row(field("76 mph", "WindSpeed", *((*span, "SpeedValue") for span in spans)))
    model.save("m.hcrf")
    error = run(*command, "m.hcrf", write("rows.jsonl", [SEEN[0], bad]), code=code).err
    assert "rows.jsonl, row 2" in error and cause in error


@pytest.mark.parametrize(
    "option", [("--penalty", "0"), ("--penalty", "nan"), ("--prior", "flat"), ("--workers", "0")]
)
@pytest.mark.parametrize("command", [("train", "--out", "m.hcrf"), ("crossval",)])
def test_a_bad_option_is_named(run, command, option):
    assert option[0][2:] in run(*command, write("rows.jsonl", SEEN), *option, code=2).err


@pytest.mark.parametrize(
    "option",
    [
        {"link": "no"},
        {"penalty": "1"},
        {"max_iterations": 2.5},
        {"min_count": None},
        {"exact_lengths": 16},
    ],
)
def test_a_keyword_of_the_wrong_kind_is_named(option):
    with pytest.raises(hcrf.InputError, match=next(iter(option)).replace("_", "-")):
        hcrf.train(SEEN, **option)


def test_a_misspelt_keyword_gets_a_suggestion():
    with pytest.raises(hcrf.InputError, match="Did you mean 'max_iterations'"):
        hcrf.train(SEEN, max_iteration=3)
