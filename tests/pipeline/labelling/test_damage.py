"""What a rerun does after hcrf's own files were lost or damaged, or its input moved or emptied."""

import shutil
from pathlib import Path

import pyarrow.parquet as pq
import pytest

import hcrf
from hcrf.cluster.visibility import check_on_nodes
from hcrf.labelling import work
from hcrf.labelling.folder import Folder
from tests.support.outputs import ids, manifest, published, tuples, write

PART = "part-000001-000000.parquet"


def flip(path):
    """Change one bit of the first digit after the middle, which leaves JSON well formed."""
    content = bytearray(path.read_bytes())
    at = next(i for i in range(len(content) // 2, len(content)) if content[i] in b"2345")
    content[at] ^= 1
    path.write_bytes(content)


DAMAGE = {
    "deleted": lambda path: path.unlink(),
    "cut short": lambda path: path.write_bytes(path.read_bytes()[:100]),
    "one bit": flip,
}


def interrupt(step, *arguments, **options):
    """Run `label`, and stop it dead at a step of publishing."""
    with pytest.MonkeyPatch.context() as patch, pytest.raises(ZeroDivisionError):
        patch.setattr(Folder, step, lambda *_: 1 / 0)
        hcrf.label(*arguments, **options)


@pytest.mark.parametrize("step", ["publish", "_apply", "_move_into_place"])
@pytest.mark.parametrize(("damage", "suffix"), [("deleted", "parquet"), ("one bit", "*")])
def test_staged_work_is_verified_before_it_replaces_older_rows(
    data, model, out, step, damage, suffix
):
    hcrf.label(data, model, out, independent=True)
    interrupt(step, data, model, out, overwrite=True)
    for draft in out.glob(f"_hcrf/staging/*.{suffix}"):
        DAMAGE[damage](draft)
    assert hcrf.label(data, model, out, overwrite=True).rows_reused == 0
    assert pq.read_table(out) == hcrf.label(data, model).table


def test_no_manifest_vouches_for_drafts_that_were_lost_while_publishing(data, model, out):
    interrupt("_move_into_place", data, model, out)
    next(out.glob("_hcrf/staging/*.parquet")).unlink()
    with pytest.raises(hcrf.InputError, match="--independent"):
        hcrf.label(data, model, out, independent=True)
    assert not (out / "_manifest.json").exists()
    assert hcrf.label(data, model, out).rows_labelled == len(ids(out)) == 120


def test_a_draft_that_is_deleted_during_the_run_fails_it(data, model, out, monkeypatch):
    def stage(*arguments, real=work.stage):
        shutil.rmtree(out / "_hcrf/staging", ignore_errors=True)
        return real(*arguments)

    with monkeypatch.context() as patch, pytest.raises(hcrf.HcrfError, match="during the run"):
        patch.setattr(work, "stage", stage)
        hcrf.label(data, model, out, workers=1)
    assert not published(out)


@pytest.mark.parametrize("damage", DAMAGE)
def test_any_one_damaged_file_is_mended_by_the_same_command(data, model, out, tmp_path, damage):
    write(data / "c.jsonl", [*tuples("alpha", 0, 9), "{broken"])
    whole = hcrf.label(data, model, out)
    files = [p.relative_to(out) for p in out.rglob("*") if p.is_file() and p.stat().st_size]
    assert len(files) == 8
    for number, file in enumerate(files):
        copy = shutil.copytree(out, tmp_path / str(number))
        DAMAGE[damage](copy / file)
        result = hcrf.label(data, model, copy)
        assert pq.read_table(copy) == whole.table and result.rejects == whole.rejects, file
        assert manifest(copy)["files"].keys() == manifest(out)["files"].keys()
        assert result.rows_reused >= 69 and (copy / file).exists()
        if file.suffix == ".json":
            assert (copy / file).read_bytes() == (out / file).read_bytes()


def test_a_damaged_profile_is_built_again_from_the_whole_input(data, model, out):
    first = hcrf.label(data, model, out).table[:2]
    flip(next(out.glob("_hcrf/profiles/*")))
    write(data / "e.jsonl", tuples("echo", 0, 2))  # Too few rows for a profile of their own.
    later = hcrf.label(data, model, out).table[-2:]
    assert later["confidence"].to_pylist() == pytest.approx(first["confidence"].to_pylist())


def test_overwrite_mends_a_folder_that_has_lost_every_record(data, model, out):
    whole = hcrf.label(data, model, out).table
    shutil.rmtree(out / "_hcrf")
    flip(out / "_manifest.json")
    with pytest.raises(hcrf.InputError, match="--overwrite"):
        hcrf.label(data, model, out)
    hcrf.label(data, model, out, overwrite=True, baseline=out)
    assert pq.read_table(out) == whole


def test_damaged_rows_whose_input_is_gone_are_not_dropped_unasked(data, model, out):
    hcrf.label(data, model, out)
    (data / "b.jsonl").unlink()
    flip(out / PART)
    with pytest.raises(hcrf.InputError, match=r"(?s)damaged.*b\.jsonl"):
        hcrf.label(data, model, out, keep_missing=True)
    assert hcrf.label(data, model, out, keep_missing=True, overwrite=True).rows_labelled == 60


@pytest.mark.parametrize("keep_missing", [False, True])
def test_a_moved_folder_is_known_by_its_content(data, model, out, tmp_path, keep_missing):
    write(data / "c.jsonl", [*tuples("alpha", 0, 9), "{broken"])
    (data / "table.csv").write_text("Ort,Feuchte\nReno,41%\nBoise,58%\n")
    before = hcrf.label(data, model, out).table
    moved = data.rename(tmp_path / "moved")
    result = hcrf.label(moved, model, out, keep_missing=keep_missing)
    assert result.rows_reused == 131 and pq.read_table(out) == before
    assert list(manifest(out)["files"]) == sorted(map(str, moved.iterdir()))
    assert result.rejects["file"].to_pylist() == [str(moved / "c.jsonl")]
    assert {guess.file for guess in result.columns} == {str(moved / "table.csv")}


def test_renamed_files_replace_their_rows_in_any_order(data, model, out):
    (data / "old.csv").write_text("id,Ort,Feuchte\n1,Reno,41%\n2,Boise,58%\n")
    before = hcrf.label(data, model, out).table["id"].to_pylist()
    (data / "old.csv").rename(data / "a.csv")
    (data / "b.jsonl").rename(data / "z.jsonl")
    write(data / "c.jsonl", tuples("alpha", 0, 1))
    result = hcrf.label(data, model, out, keep_missing=True)
    assert sorted(ids(out)) == sorted([*before, tuples("alpha")[0]["id"]])
    assert result.table == pq.read_table(out) and "old" not in result.table["source"].to_pylist()


@pytest.mark.parametrize("name", ["e.jsonl", "e.csv"])
def test_an_emptied_file_keeps_its_rows_until_they_are_overwritten(command, data, out, name):
    lines = tuples("alpha", 0, 2) if name == "e.jsonl" else ["Ort,Feuchte", "Reno,4%", "Boise,5%"]
    path = write(data / name, lines)
    command(data, "--out", out)
    path.write_bytes(b"")
    for _ in range(2):
        assert "1 file(s) unreadable" in command(data, "--out", out, code=3)
        assert len(ids(out)) == 122
    assert "120 rows labelled" in command(data, "--out", out, "--overwrite")


def test_the_probe_of_a_run_that_was_killed_is_removed(data, model, out):
    hcrf.label(data, model, out)
    before, probes = set(out.iterdir()), []
    check_on_nodes([], [str(out)], lambda paths: probes.extend(paths) or [])
    Path(*probes).touch()
    assert set(out.iterdir()) > before
    hcrf.label(data, model, out)
    assert set(out.iterdir()) == before
