"""A store that is down for a while, and keys that may do only some things."""

import pytest

import hcrf
from hcrf import storage
from tests.support import services
from tests.support.outputs import tuples, write


class Store:
    """An S3 server that holds a crawl. Tests replace `refuse`."""

    def refuse(self, request):
        return None


@pytest.fixture
def store(tmp_path):
    store, rows = Store(), tmp_path / "rows.jsonl"
    write(rows, [*tuples("echo", 0, 20), "{broken"])
    with services.s3_server(refuse=lambda request: store.refuse(request)) as bucket:
        store.crawl, store.out = f"{bucket}/crawl", f"{bucket}/team/hcrf/labels"
        storage.write_bytes(f"{store.crawl}/rows.jsonl", rows.read_bytes())
        yield store


def test_a_passing_error_is_retried(store):
    statuses = [503]
    store.refuse = lambda request: statuses and statuses.pop()
    assert storage.read_bytes(f"{store.crawl}/rows.jsonl").endswith(b"{broken\n")
    assert not statuses


@pytest.mark.parametrize(
    ("method", "part", "status"),
    [
        ("HEAD", "crawl", 500),
        ("GET", "crawl/rows", 503),
        ("HEAD", "labels", 429),
        ("PUT", "labels", 502),
        ("PUT", "staging", 503),
    ],
)
def test_an_outage_exits_with_1_and_a_rerun_succeeds(
    store, model, run, monkeypatch, status, method, part
):
    monkeypatch.setenv("AWS_MAX_ATTEMPTS", "1")
    command = ["label", store.crawl, "--model", model.origin, "--out", store.out]
    store.refuse = lambda request: request.method == method and part in request.path and status
    assert "AWS Error" in run(*command, code=1).err
    if status == 503:
        del store.refuse
        assert "20 rows labelled" in run(*command, "--max-rejects", 0.1).out


def test_a_refused_key_is_the_users_to_mend(store, model, run):
    store.refuse = lambda request: 403
    printed = run("label", store.crawl, "--model", model.origin, "--out", store.out, code=2)
    assert "AWS_* credentials" in printed.err


def test_a_key_limited_to_a_prefix_can_publish_rejected_rows(store, model):
    def outside_the_prefix(request):
        allowed = request.method in ("GET", "HEAD") or request.path.startswith("/hcrf/team/hcrf/")
        return None if allowed else 403

    store.refuse = outside_the_prefix
    result = hcrf.label(store.crawl, model, store.out)
    assert (len(result.table), len(result.rejects)) == (20, 1)


def test_a_store_that_cannot_rename_is_refused_before_the_work(store, model):
    store.refuse = lambda request: "x-amz-copy-source" in request.headers and 403
    with pytest.raises(hcrf.InputError, match="renaming"):
        hcrf.label(store.crawl, model, store.out)
    system, path = storage.locate(store.out)
    assert not system.get_file_info(storage.fs.FileSelector(path, recursive=True))
