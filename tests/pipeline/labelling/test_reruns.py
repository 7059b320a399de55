"""Exactly once: what the same command does after a change, a kill or a full disk."""

import resource
import shutil
import threading
from contextlib import contextmanager

import pyarrow.fs as fs
import pyarrow.parquet as pq
import pytest

import hcrf
from hcrf import storage
from hcrf.labelling import job, work
from hcrf.labelling.files import Drafts
from hcrf.labelling.folder import open_folder
from hcrf.labelling.naming import part_name, rank_files
from tests.support.outputs import ids, manifest, published, tuples, write


def test_a_rerun_changes_nothing(data, model, out):
    hcrf.label(data, model, out)
    before = published(out)
    assert hcrf.label(data, model, out).rows_reused == 120
    assert published(out) == before


def test_only_new_files_are_labelled_and_parts_stay_in_input_order(data, model, out):
    hcrf.label(data, model, out)
    before = {name: part for name, part in published(out).items() if name.suffix == ".parquet"}
    for name, start in [("a", 60), ("c", 70), ("e", 80)]:
        write(data / f"{name}.jsonl", tuples("echo", start, start + 10))
    result = hcrf.label(data, model, out)
    assert (result.rows_labelled, result.rows_reused) == (150, 120)
    assert published(out).items() > before.items()
    assert ids(out) == hcrf.label(data, model).table["id"].to_pylist()


def test_names_stay_sorted_however_files_arrive():
    ranks = {}
    for step in range(150):  # Always first, always last, and closing in on the middle.
        new = [f"a{999 - step}", f"z{step:03}", f"m{step:03}", f"n{999 - step}"]
        earlier, ranks = ranks, rank_files(new, ranks)
        assert ranks.items() > earlier.items()
    names = [part_name(ranks[file], index) for file in sorted(ranks) for index in (0, 1)]
    assert names == sorted(set(names))


def test_a_new_column_reaches_the_earlier_parts(data, model, out):
    hcrf.label(data, model, out)
    write(data / "e.jsonl", [row | {"url": "u"} for row in tuples("alpha", 0, 5)])
    assert hcrf.label(data, model, out).rows_reused == 120
    assert pq.read_table(out)["url"].to_pylist() == [None] * 120 + ["u"] * 5


def test_a_changed_file_replaces_its_rows(data, model, out):
    write(data / "b.jsonl", [*tuples(), "{broken"])
    hcrf.label(data, model, out)
    write(data / "b.jsonl", tuples("echo", 60, 90))
    assert hcrf.label(data, model, out).rows_reused == 60
    assert pq.read_table(out) == hcrf.label(data, model).table
    assert not list(out.glob("_rejects/*"))


@pytest.mark.parametrize(("module", "step"), [(job, "open_folder"), (work, "stage")])
def test_a_file_that_grows_during_the_run_is_left_for_the_next(data, model, out, module, step):
    def late(*arguments, real=getattr(module, step)):  # noqa: B008
        write(data / "d.parquet", tuples("bravo", 0, 70), row_group_size=60)
        return real(*arguments)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(module, step, late)
        assert list(hcrf.label(data, model, out).unreadable) == [str(data / "d.parquet")]
    assert hcrf.label(data, model, out).rows_labelled == 130


def test_a_file_that_became_unreadable_keeps_its_rows(data, model, out):
    hcrf.label(data, model, out)
    (data / "d.parquet").write_bytes(b"PAR1")
    assert hcrf.label(data, model, out).needs_attention
    with pytest.raises(hcrf.HcrfError, match="left as it was"):
        hcrf.label(data, model, out, independent=True, overwrite=True)
    assert len(ids(out)) == 120


def test_a_missing_file_needs_a_decision(data, model, out):
    hcrf.label(data, model, out)
    (data / "b.jsonl").unlink()
    with pytest.raises(hcrf.InputError, match=r"b\.jsonl"):
        hcrf.label(data, model, out)
    assert hcrf.label(data, model, out, keep_missing=True).rows_labelled == len(ids(out)) == 120
    assert hcrf.label(data, model, out, overwrite=True).rows_labelled == len(ids(out)) == 60
    assert list(manifest(out)["sources"]) == ["bravo"]


@pytest.mark.parametrize("lost", ["part-000001-000000.parquet", "_manifest.json", "_hcrf"])
def test_lost_output_is_made_again(data, model, out, lost):
    before = hcrf.label(data, model, out).table
    (out / lost).rename("elsewhere")
    hcrf.label(data, model, out)
    assert pq.read_table(out) == before and manifest(out)["rows_labelled"] == 120


@pytest.mark.parametrize("change", ["model", "independent", "min_confidence", "top_k", "wide"])
def test_another_model_or_setting_is_never_mixed_in(data, model, segmenter, out, change):
    hcrf.label(data, model, out)
    before = published(out)
    values = {"model": segmenter, "min_confidence": 0.9, "top_k": 2}
    options = {"model": model, change: values.get(change, True)}
    with pytest.raises(hcrf.InputError, match=f"another -*{change.replace('_', '-')}"):
        hcrf.label(data, out=out, **options)
    assert published(out) == before
    assert hcrf.label(data, out=out, overwrite=True, **options).rows_reused == 0
    assert pq.read_table(out) == hcrf.label(data, **options).table


@pytest.mark.parametrize("name", ["notes.txt", "part-000001-000000.parquet", "_manifest.json"])
def test_a_folder_with_foreign_files_is_refused(data, model, out, name):
    out.mkdir()
    (out / name).write_text("mine")
    with pytest.raises(hcrf.InputError, match=name):
        hcrf.label(data, model, out, overwrite=True)
    assert [(file.name, file.read_text()) for file in out.iterdir()] == [(name, "mine")]


def test_output_inside_the_input_is_not_read_back(data, model):
    for _ in range(2):
        assert hcrf.label(data, model, data / "labels").rows_labelled == 120


def test_output_is_never_its_own_input(data, model, out):
    hcrf.label(data, model, out)
    before = published(out)
    for given in (out, out / "part-000001-000000.parquet"):
        with pytest.raises(hcrf.InputError, match="inside --out"):
            hcrf.label(given, model, out, overwrite=True)
    assert published(out) == before


def test_a_second_run_on_a_folder_is_turned_away(data, model, out):
    with open_folder(out), pytest.raises(hcrf.HcrfError, match="Another run"):
        hcrf.label(data, model, out)
    assert hcrf.label(data, model, out).rows_labelled == 120


@contextmanager
def copies_at_every_step(out):
    """Copy `out` before each write, rename and removal. A copy is what SIGKILL would leave."""
    copies, one_at_a_time = [], threading.RLock()

    def copying(action):
        def act(*arguments):
            with one_at_a_time:
                copies.append(shutil.copytree(out, out.with_name(f"killed-{len(copies)}")))
                return action(*arguments)

        return act

    class Disk(fs.LocalFileSystem):
        move = copying(fs.LocalFileSystem.move)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(storage, "locate", lambda at, real=storage.locate: (Disk(), real(at)[1]))
        for owner, name in [(storage, "write_bytes"), (storage, "remove"), (Drafts, "_close")]:
            patch.setattr(owner, name, copying(getattr(owner, name)))
        yield copies


@pytest.mark.parametrize("history", ["none", "other settings", "fewer columns"])
def test_a_run_killed_at_any_step_is_finished_by_the_next(data, model, out, history):
    if history != "none":
        hcrf.label(data, model, out, independent=history == "other settings")
    old = published(out)
    write(data / "c.jsonl", [*(row | {"url": "u"} for row in tuples("alpha", 0, 9)), "{broken"])
    with copies_at_every_step(out) as copies:
        whole = hcrf.label(data, model, out, overwrite=True, workers=1)

    reused = []
    for copy in copies:
        if (copy / "_manifest.json").exists():  # It never vouches for a mixture.
            assert published(copy) in (old, published(out))
        result = hcrf.label(data, model, copy, overwrite=True)
        assert pq.read_table(copy) == whole.table and result.rejects == whole.rejects
        assert manifest(copy)["sources"] == manifest(out)["sources"]
        assert not list(copy.glob("_hcrf/staging/*"))
        reused.append(result.rows_reused)
    assert reused == sorted(reused)
    assert set(reused) == ({120, 129} if history == "fewer columns" else {0, 60, 69, 129})


def test_work_done_before_a_kill_does_not_outlive_its_evidence(data, model, out):
    write(data / "d.parquet", tuples("echo", 60, 120))
    with copies_at_every_step(out) as copies:
        hcrf.label(data, model, out, workers=1)
    write(data / "d.parquet", [row | {"source": "echo"} for row in tuples("bravo")])
    killed = next(copy for copy in copies if list(copy.glob("_hcrf/staging/*.done")))
    assert hcrf.label(data, model, killed).table == hcrf.label(data, model).table


@pytest.mark.parametrize("room", [100, 5000])
def test_a_full_disk_keeps_the_old_output(data, model, out, room):
    hcrf.label(data, model, out, independent=True)
    before, usual = published(out), resource.getrlimit(resource.RLIMIT_FSIZE)
    whole = hcrf.label(data, model).table
    with pytest.raises(hcrf.HcrfError, match="cannot be written") as failure:
        try:
            resource.setrlimit(resource.RLIMIT_FSIZE, (room, usual[1]))
            hcrf.label(data, model, out, overwrite=True)
        finally:
            resource.setrlimit(resource.RLIMIT_FSIZE, usual)
    assert not isinstance(failure.value, hcrf.InputError)
    assert published(out) == before
    assert hcrf.label(data, model, out, overwrite=True).table == whole
