from pathlib import Path

import pandas as pd
import pytest

import hcrf
from hcrf import tracking
from hcrf.errors import InputError
from hcrf.tracking import alias_version, fetch_model, move_alias, roll_back, start_run
from hcrf.tracking.pyfunc import PyfuncModel


def test_versions_aliases_and_roll_back(client):
    name = "météo (it's)"
    for version in "123":
        with start_run("train", {}) as run:
            run.log_model(version.encode())
            assert run.register(name) == run.register(name) == version
    assert tracking.latest_version(name) == "3"
    assert alias_version(name, "champion") is None
    for version in "1223":
        move_alias(name, "champion", version)
    assert fetch_model(f"models:/{name}@champion") == (b"3", f"models:/{name}/3")
    assert fetch_model(f"models:/{name}/latest") == (b"3", f"models:/{name}/3")
    assert fetch_model(f"models:/{name}/1").content == b"1"
    assert fetch_model(f"runs:/{run.id}/model").content == b"3"

    assert [roll_back(name, "champion") for _ in range(2)] == ["2", "1"]
    assert alias_version(name, "champion") == "1"
    with pytest.raises(InputError, match="no earlier version"):
        roll_back(name, "champion")
    for version in "23":
        move_alias(name, "champion", version)
    client.delete_model_version(name, "2")
    assert roll_back(name, "champion") == "1"

    for uri, cause in {
        "models:/other@champion": "No model is registered as 'other'",
        f"models:/{name}@other": "no alias 'other'",
        f"models:/{name}/9": "not found",
        f"models:/{name}": "models:/NAME@ALIAS",
        f"runs:/{'0' * 32}/model": "not found",
    }.items():
        assert tracking.is_model_uri(uri)
        with pytest.raises(InputError, match=cause):
            fetch_model(uri)
    with pytest.raises(InputError, match="not found"):
        move_alias(name, "champion", "9")
    with start_run("train", {}) as run:
        with pytest.raises(InputError, match="logged no model"):
            run.register(name)
        run.log_model(b"4")
        with pytest.raises(InputError, match="cannot contain"):
            run.register("a/b")


def test_asking_a_missing_store_creates_none(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    with pytest.raises(InputError, match="MLFLOW_TRACKING_URI"):
        fetch_model("models:/weather@champion")
    assert not list(tmp_path.iterdir())


def test_pyfunc_labels_as_the_model_file_does(client):
    import mlflow.pyfunc

    examples = [
        {"fields": [{"text": f"{n}°F", "label": "温度"}, {"text": f"{n}%", "label": "rate (%)"}]}
        for n in range(20)
    ]
    run_id = hcrf.train(examples, out="model.hcrf", register="pyfunc").run_id
    rows = [["76°F", "50%"]]
    expected = hcrf.load("model.hcrf").label(rows)
    assert [field["label"] for field in expected[0]["fields"]] == ["温度", "rate (%)"]
    for uri in ("models:/pyfunc/1", f"runs:/{run_id}/model"):
        model = mlflow.pyfunc.load_model(uri)
        assert model.predict(rows) == model.predict(pd.DataFrame(rows)) == expected
    assert len(model.predict([["76°F"], ["50%", "76°F"]])) == 2
    assert len(model.predict(pd.DataFrame({"a": ["76°F"], "b": [50]}))[0]["fields"]) == 2
    signature = model.metadata.signature
    assert signature.inputs.to_dict()[0]["items"] == {"type": "string"}
    outputs = {column["name"]: column for column in signature.outputs.to_dict()}
    assert outputs.keys() == expected[0].keys()
    assert outputs["fields"]["items"]["properties"].keys() == expected[0]["fields"][0].keys()
    folder = Path(mlflow.artifacts.download_artifacts("models:/pyfunc/1", dst_path="copy"))
    files = {file.name for file in folder.iterdir()} - {"registered_model_meta"}
    assert files == {"MLmodel", "model.hcrf", "requirements.txt"}
    assert "hcrf" not in (folder / "requirements.txt").read_text()


@pytest.mark.parametrize(
    ("columns", "rows"),
    [
        ({"id": [1, 2], "fields": [["a", None], None]}, [["a", None], []]),
        ({"fields": [[{"text": "a", "label": "A"}]]}, [["a"]]),
        ({"source": ["s", "s"], "x": ["a", None], "y": [1, 2]}, [["a", "1"], [None, "2"]]),
    ],
)
def test_data_frames_become_rows(model, columns, rows):
    labelled = PyfuncModel(model.origin).predict(pd.DataFrame(columns))
    assert [[field["text"] for field in row["fields"]] for row in labelled] == rows


@pytest.mark.parametrize("name", ["team/x", "a:b", " ", "..a"])
def test_a_name_that_mlflow_refuses_is_refused_before_the_data_is_read(name):
    from mlflow.utils.validation import _validate_model_name

    with pytest.raises(Exception, match="name"):
        _validate_model_name(name)
    with pytest.raises(InputError, match="cannot name a registered model"):
        hcrf.train("absent.csv", register=name)
