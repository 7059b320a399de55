import numpy as np
import pytest

import hcrf
from hcrf.cluster import open_cluster
from hcrf.cluster.ray import connection
from hcrf.data import plan
from hcrf.data.tables import share_out
from hcrf.training.feature_file import choose_features
from hcrf.training.fitting import Fitter
from hcrf.training.shard import Shard
from tests.support.rows import SEEN, SITES, fit, write


@pytest.fixture(scope="module", autouse=True)
def ray():
    with connection.process_state_kept(), connection.embed(2):
        yield


@pytest.fixture(scope="module")
def files(tmp_path_factory):
    folder = tmp_path_factory.mktemp("sites")
    return [write(folder / f"{site}.jsonl", rows) for site, rows in SITES.items()]


def evaluation(files, settings, workers):
    units = plan(files, hcrf.Reading(), labelled=True, segments=settings.segment).units
    shares = [(share,) for share in share_out(units, workers)]
    with open_cluster(workers) as cluster, cluster.hold(Shard, shares) as shards:
        fitter = Fitter(shards, settings)
        layout = fitter.choose_layout(choose_features(settings))
        fitter.encode(layout)
        return shards.sum("evaluate", np.random.default_rng(0).normal(size=layout.size))


@pytest.mark.parametrize("segment", [False, True])
def test_one_and_two_workers_give_the_same_gradient(files, segment):
    (loss, one), (shared_loss, two) = (
        evaluation(files, hcrf.Settings(segment=segment), workers) for workers in (1, 2)
    )
    assert shared_loss == pytest.approx(loss, rel=1e-10)
    assert np.linalg.norm(one - two) < 1e-10 * np.linalg.norm(one)


def test_a_rerun_on_two_workers_gives_the_same_bytes(files):
    first, second = (fit(order, max_iterations=5, workers=2) for order in (files, files[::-1]))
    assert first.digest == second.digest


def test_crossval_does_not_depend_on_the_workers():
    options = {"segment": True, "max_iterations": 5, "calibrate": False}
    one, two = (hcrf.crossval(SEEN[:40], workers=n, **options).evaluation for n in (1, 2))
    assert two.mean.measures() == pytest.approx(one.mean.measures())
    assert two.confusions == one.confusions
