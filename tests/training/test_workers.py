from functools import cache

import numpy as np
import pytest

import hcrf
from hcrf.cluster import connection
from tests.training.rows import SEEN, SITES, fit, write


@pytest.fixture(scope="module", autouse=True)
def ray():
    with connection.process_state_kept(), connection.embed(2):
        yield


@pytest.fixture(scope="module")
def step(tmp_path_factory):
    """One iteration from weights other than zero: the gradient there, scaled weight by weight."""
    folder = tmp_path_factory.mktemp("sites")
    files = [write(folder / f"{site}.jsonl", rows) for site, rows in SITES.items()]

    @cache
    def step(segment, workers, order=1):
        start = fit(files, segment=segment, max_iterations=3)
        options = {"max_iterations": 1, "calibrate": False, "workers": workers}
        end = hcrf.train(files[::order], init=start, **options)
        return end.model.engine.weights - start.engine.weights, end

    return step


@pytest.mark.parametrize("segment", [False, True])
def test_one_and_two_workers_give_the_same_gradient(step, segment):
    (one, alone), (two, shared) = (step(segment, workers) for workers in (1, 2))
    assert shared.loss == pytest.approx(alone.loss, rel=1e-10)
    assert np.linalg.norm(one - two) < 1e-10 * np.linalg.norm(one)


def test_a_rerun_on_two_workers_gives_the_same_bytes(step):
    assert step(False, 2)[1].model.digest == step(False, 2, order=-1)[1].model.digest


def test_crossval_does_not_depend_on_the_workers():
    options = {"segment": True, "max_iterations": 5, "calibrate": False}
    one, two = (hcrf.crossval(SEEN[:40], workers=n, **options).evaluation for n in (1, 2))
    assert two.mean.measures() == pytest.approx(one.mean.measures())
    assert two.confusions == one.confusions
