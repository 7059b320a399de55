import threading
from contextlib import closing
from itertools import count

import pytest

from hcrf_core.base.threads import in_order, use_threads


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_nested_calls_keep_their_order(threads):
    def row(i):
        return list(in_order(lambda j: 10 * i + j, range(i)))

    with use_threads(lambda: threads):
        assert list(in_order(row, range(9))) == [[10 * i + j for j in range(i)] for i in range(9)]


def test_calls_overlap_only_inside_the_block():
    both = threading.Barrier(2, timeout=30)
    with use_threads(lambda: 2):
        assert sorted(in_order(lambda _: both.wait(), "ab")) == [0, 1]
    assert set(in_order(lambda _: threading.get_ident(), "abc")) == {threading.get_ident()}


def test_a_failure_comes_after_the_results_before_it():
    with use_threads(lambda: 3):
        results = in_order(lambda n: 6 // n, [3, 2, 0, 1])
        assert [next(results), next(results)] == [2, 3]
        with pytest.raises(ZeroDivisionError):
            next(results)


def test_closing_stops_endless_calls_and_waits_for_them():
    running = set()

    def work(endless):
        running.add(endless)
        try:
            return sum(in_order(abs, count() if endless else [1, 2]))
        finally:
            running.remove(endless)

    with use_threads(lambda: 3):
        with closing(in_order(work, [0, 1, 2])) as results:
            assert next(results) == 3
        assert not running
