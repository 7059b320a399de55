import subprocess
import sys

import numpy as np
import pytest

from hcrf.cluster import open_cluster
from hcrf.cluster.job import SETTINGS_VARIABLE, job_environment
from hcrf.cluster.summing import add, reduce_tree
from hcrf.cluster.visibility import check_on_nodes, file_sizes
from hcrf.errors import InputError


def test_small_work_imports_no_ray():
    program = """
import sys
from hcrf.cluster import open_cluster
for options in ({"workers": 1, "large": True}, {}):
    with open_cluster(**options) as cluster, cluster.hold(str, [("a",), ("b",)]) as shards:
        assert shards.call("upper") == ["A", "B"]
        assert list(cluster.map(pow, [2, 3], 2)) == [4, 9]
assert "ray" not in sys.modules
"""
    subprocess.run([sys.executable, "-c", program], check=True)


def test_no_workers_is_refused():
    with pytest.raises(InputError, match="1 or more"), open_cluster(0):
        pass


def test_parts_are_added_in_runs_of_four():
    assert reduce_tree("abcdefghi", lambda *run: f"({''.join(run)})") == "((abcd)(efgh)i)"


def test_adding_leaves_the_parts_alone():
    ones = np.ones(2)
    count, total = add((1, ones), (2, ones), (3, ones))
    assert (count, total.tolist(), ones.tolist()) == (6, [3, 3], [1, 1])


@pytest.mark.parametrize(
    ("inputs", "outputs", "reason"),
    [
        (["rows.parquet"], [], "relative path"),
        (["~/rows.parquet"], [], "relative path"),
        ([], ["model.hcrf"], "relative path"),
        (["{tmp}/*.parquet"], [], "does not exist on the node"),
        ([], ["{tmp}/absent/model.hcrf"], "would be lost"),
        ([], ["{tmp}/session_latest/model.hcrf"], "temporary folder"),
    ],
)
def test_a_job_refuses_paths_of_the_submitter(inputs, outputs, reason, tmp_path, monkeypatch):
    paths = [[path.format(tmp=tmp_path) for path in group] for group in (inputs, outputs)]
    with open_cluster(1) as cluster:
        cluster.check_visible(*paths)
        monkeypatch.setenv("RAY_JOB_CONFIG_JSON_ENV_VAR", "{}")
        cluster.check_visible([tmp_path, "s3://b/k", "models:/m@best"], [tmp_path / "model.hcrf"])
        with pytest.raises(InputError, match=reason):
            cluster.check_visible(*paths)


def test_a_disk_that_one_node_lacks_is_refused(tmp_path):
    def ask_nodes(paths):
        yield "near", file_sizes(paths)
        yield "far", [0 if path == str(tmp_path) else None for path in paths]

    (tmp_path / "rows.csv").write_text("a")
    with pytest.raises(InputError, match=r"\*\.csv is on a disk that the cluster's node far"):
        check_on_nodes([f"{tmp_path}/*.csv"], [], ask_nodes)
    with pytest.raises(InputError, match="out is on a disk that the cluster's node far"):
        check_on_nodes([], [f"{tmp_path}/new/out"], ask_nodes)
    assert [path.name for path in tmp_path.iterdir()] == ["rows.csv"]


@pytest.mark.parametrize(
    ("on_node", "submitted", "used", "track"),
    [
        ("", "", "", "0"),
        ("sqlite:///mlflow.db", "", "sqlite:///mlflow.db", "0"),
        ("http://mlflow:5000", "", "http://mlflow:5000", None),
        ("http://mlflow:5000", "http://127.0.0.1:5000", "http://mlflow:5000", None),
        ("http://mlflow:5000", "http://other:5000", "http://other:5000", None),
    ],
)
def test_a_job_is_tracked_only_in_a_lasting_store(on_node, submitted, used, track):
    settings = f'{{"MLFLOW_TRACKING_URI": "{submitted}"}}' if submitted else "{}"
    variables = job_environment({"MLFLOW_TRACKING_URI": on_node, SETTINGS_VARIABLE: settings})
    assert (variables["MLFLOW_TRACKING_URI"], variables.get("HCRF_TRACK")) == (used, track)
