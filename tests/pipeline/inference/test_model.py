import math
import os
import pickle
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

import hcrf
from tests.support.rows import SEEN, UNSEEN, fit, labels, row, texts, write, write_sites


def python(*arguments, **variables):
    done = subprocess.run(
        [sys.executable, *arguments], env=os.environ | variables, capture_output=True
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def test_a_saved_model_labels_as_before(model, segmenter):
    for trained in (model, segmenter):
        trained.save("m.hcrf")
        assert hcrf.load("m.hcrf").label(texts(UNSEEN)) == trained.label(texts(UNSEEN))


def test_labels_do_not_depend_on_what_memory_held_before(model, segmenter, monkeypatch):
    def labelled():
        raw = [" ".join(cells) for cells in texts(UNSEEN)]
        return model.label(texts(UNSEEN), one_source=True), segmenter.label(raw, top_k=2)

    def used(*arguments, empty=np.empty, **options):
        array = empty(*arguments, **options)
        if array.dtype.kind == "f":
            array.fill(np.nan)
        return array

    expected = labelled()
    monkeypatch.setattr(np, "empty", used)
    assert labelled() == expected


def test_the_same_bytes_under_any_hash_seed_file_order_and_locale():
    files, folder = write_sites(), Path("modèles ö")
    folder.mkdir()
    moved = [Path(file).rename(folder / file) for file in files]
    command = "-m", "hcrf_jobs", "train", "--max-iterations", "10", "--out"
    python(*command, "1.hcrf", *moved, PYTHONHASHSEED="1")
    python(*command, folder / "2.hcrf", *moved[::-1], PYTHONHASHSEED="2", LC_ALL="C")
    assert Path("1.hcrf").read_bytes() == (folder / "2.hcrf").read_bytes()


def test_labelling_imports_neither_ray_nor_mlflow(model):
    model.save("m.hcrf")
    script = """
import sys, hcrf
[row] = hcrf.load("m.hcrf").label([["76°F", "50%"]])
print(*(field["label"] for field in row["fields"]), *{"ray", "mlflow"} & set(sys.modules))
"""
    assert python("-c", script).split() == [b"TempF", b"Humidity"]


class Trap:
    def __reduce__(self):
        return os.mkdir, ("sprung",)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda b: b[: len(b) // 2], "cut short"),
        (lambda b: b[:6], "cut short"),
        (lambda b: b[:-9] + bytes([b[-9] ^ 1]) + b[-8:], "damaged"),
        (lambda b: b"", "is empty"),
        (lambda b: b[:4] + bytes([b[4] + 1]) + b[5:], "upgrade hcrf"),
        (lambda b: pickle.dumps(Trap()), "not an hcrf model"),
    ],
)
def test_a_spoilt_model_gets_one_clear_error(run, model, spoil, cause):
    path = Path("m.hcrf")
    model.save(path)
    path.write_bytes(spoil(path.read_bytes()))
    [error] = run("evaluate", write("r.jsonl", SEEN), "--model", path, code=2).err.splitlines()
    assert error.startswith("Error: m.hcrf") and cause in error
    assert not Path("sprung").exists()


@pytest.mark.parametrize("segment", [False, True])
def test_huge_weights_give_confidences_that_sum_to_one(segment):
    engine = fit(SEEN[::4], segment=segment, max_iterations=15).engine
    huge = hcrf.Model(replace(engine, weights=1000 * engine.weights))
    for found in huge.label(["5%", "zz"] if segment else [["5%"], ["zz", "7"]], top_k=100):
        assert sum(each["probability"] for each in found["alternatives"]) == pytest.approx(1)
        for field in found["fields"]:
            assert all(0 < each["confidence"] <= 1 for each in [field, *field["spans"]])


def test_top_k_lists_every_labelling_in_order_and_adds_up_to_the_confidences():
    model = fit(SEEN[::4])
    [found] = model.label([["12", "5 mi"]], top_k=1000)
    ranked = found["alternatives"]
    assert len({tuple(each) for each in labels(ranked)}) == len(ranked) == 7**2
    probabilities = [each["probability"] for each in ranked]
    assert probabilities == sorted(probabilities, reverse=True)
    assert math.fsum(probabilities) == pytest.approx(1)
    assert (labels(ranked)[0], probabilities[0]) == (labels([found])[0], found["confidence"])
    for i, field in enumerate(found["fields"]):
        agreeing = (r["probability"] for r in ranked if r["fields"][i]["label"] == field["label"])
        assert 0 <= sum(agreeing) - field["confidence"] < 1e-4
    assert model.label([["12", "5 mi"]], top_k=3)[0]["alternatives"] == ranked[:3]


def test_empty_fields_keep_their_place(model):
    found = model.label([[], [""], ["  "], [None, "5 mph"], None])
    assert labels(found) == [[], [None], [None], [None, "WindSpeed"], []]


def test_abstaining_keeps_the_confidence(model):
    sure, unsure = (model.label([["76°F"]], min_confidence=p)[0]["fields"][0] for p in (0, 1))
    assert unsure == sure | {"label": None, "spans": None}


@pytest.mark.parametrize("rows", ["76°F", ["76°F"], [["\ud800"]]])
def test_rows_of_the_wrong_form_are_refused(model, rows):
    with pytest.raises(hcrf.InputError):
        model.label(rows)


def test_a_segmenter_cuts_raw_strings(segmenter):
    raw = ["  ".join(cells) for cells in texts(SEEN)]
    found = segmenter.label(raw)
    assert (texts(found), labels(found)) == (texts(SEEN), labels(SEEN))
    for text, cut in zip(raw, found, strict=True):
        for field in cut["fields"]:
            assert text[field["start"] : field["end"]] == field["text"]
            assert all(field["text"][s["start"] : s["end"]] == s["text"] for s in field["spans"])
    assert texts(segmenter.label(["", " ", None, "76°F"])) == [[], [], [], ["76°F"]]


def test_a_segmenter_keeps_the_boundaries_of_split_rows(segmenter):
    assert labels(segmenter.label(texts(SEEN))) == labels(SEEN)
    assert texts(segmenter.label([["76°F 50%"]])) == [["76°F 50%"]]


def test_a_segmenter_learns_from_the_raw_text_and_has_no_longest_field():
    def citation(title, year):
        return row((title, "Title"), (str(year), "Year"), text=f"{title} | {year}")

    model = fit([citation("on the use of " * n + "it", 1990 + n) for n in range(6)], segment=True)
    long = citation("on the use of " * 200 + "it", 2001)
    found = model.label([long["text"]])
    assert (texts(found), labels(found)) == (texts([long]), labels([long]))
