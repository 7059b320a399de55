"""Logged and registered models, as the tracking process reads and writes them."""

import json
import os
import platform
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from importlib.metadata import version as installed_version
from pathlib import Path
from typing import Any

from mlflow import MlflowClient
from mlflow.artifacts import download_artifacts, list_artifacts
from mlflow.entities.model_registry import RegisteredModel
from mlflow.exceptions import MlflowException
from mlflow.models import Model

from hcrf.errors import InputError
from hcrf.tracking.process.signature import signature_of

MODEL_FILE = "model.hcrf"
LIBRARIES = ("mlflow", "numba", "numpy", "pyarrow", "scipy")
TRANSFER_TIMEOUT = 600  # Seconds. The caller stops waiting sooner if the server goes silent.
MAX_HISTORY = 200  # How many earlier holders of an alias are kept. They must fit in one tag.


@contextmanager
def ignoring(*codes: str) -> Iterator[None]:
    try:
        yield
    except MlflowException as error:
        if error.error_code not in codes:
            raise


@contextmanager
def slow_transfer() -> Iterator[None]:
    """Allow for a server that passes a file on to its object store before it replies."""
    usual = os.environ["MLFLOW_HTTP_REQUEST_TIMEOUT"]
    os.environ["MLFLOW_HTTP_REQUEST_TIMEOUT"] = str(TRANSFER_TIMEOUT)
    try:
        yield
    finally:
        os.environ["MLFLOW_HTTP_REQUEST_TIMEOUT"] = usual


def write_pyfunc(
    folder: Path, content: bytes, types: tuple[Any, Any] | None, run_id: str, model_id: str
) -> None:
    """Lay out an MLflow model whose loader is `hcrf.tracking.pyfunc`."""
    (folder / MODEL_FILE).write_bytes(content)
    pins = "".join(f"{name}=={installed_version(name)}\n" for name in LIBRARIES)
    (folder / "requirements.txt").write_text(
        f"# Also install this project from its source.\n{pins}"
    )
    model = Model(run_id=run_id, model_id=model_id, model_size_bytes=len(content))
    model.signature = types and signature_of(*types)
    model.add_flavor(
        "python_function",
        loader_module="hcrf.tracking.pyfunc",
        data=MODEL_FILE,
        python_version=platform.python_version(),
    )
    model.save(str(folder / "MLmodel"))


def add_version(client: MlflowClient, name: str, run_id: str, model_id: str) -> str:
    source = f"models:/{model_id}"
    with ignoring("RESOURCE_ALREADY_EXISTS"):
        client.create_registered_model(name)
    known = [v for v in client.search_model_versions(f"run_id = '{run_id}'") if v.source == source]
    version = next((v for v in known if v.name == name), None)  # This may be a retry.
    if version is None:
        version = client.create_model_version(name, source, run_id, model_id=model_id)
        known.append(version)
    links = [{"name": v.name, "version": v.version} for v in known]  # Its page shows these.
    client.set_logged_model_tags(model_id, {"mlflow.modelVersions": json.dumps(links)})
    return str(version.version)


def fetch_version(client: MlflowClient, name: str, version: str) -> bytes:
    location = client.get_model_version_download_uri(name, version)
    return _download(location, f"models:/{name}/{version}")


def fetch_from_run(client: MlflowClient, run_id: str) -> bytes:
    outputs = client.get_run(run_id).outputs
    logged = [client.get_logged_model(output.model_id) for output in outputs.model_outputs]
    if not logged:
        raise InputError(f"Run {run_id} has logged no model.")
    newest = max(logged, key=lambda model: model.creation_timestamp)
    return _download(newest.artifact_location, f"runs:/{run_id}/model")


def _download(location: str, uri: str) -> bytes:
    if not any(file.path.endswith(MODEL_FILE) for file in list_artifacts(location)):
        raise InputError(f"{uri} is not an hcrf model: it holds no {MODEL_FILE}.")
    with tempfile.TemporaryDirectory() as folder, slow_transfer():
        return Path(download_artifacts(f"{location}/{MODEL_FILE}", dst_path=folder)).read_bytes()


def alias_version(client: MlflowClient, name: str, alias: str) -> str | None:
    return _holders(_registered(client, name), alias)[0]


def latest_version(client: MlflowClient, name: str) -> str:
    versions = _registered(client, name).latest_versions
    if not versions:
        raise InputError(f"The registered model {name!r} has no versions.")
    return str(max(int(version.version) for version in versions))


def tag_version(client: MlflowClient, name: str, version: str, tags: dict[str, str]) -> None:
    for key, value in tags.items():
        client.set_model_version_tag(name, version, key, value)


def move_alias(client: MlflowClient, name: str, alias: str, version: str) -> None:
    holder, earlier = _holders(_registered(client, name), alias)
    version = str(client.get_model_version(name, version).version)
    if holder not in (None, version):  # This comes first, so that an interruption loses nothing.
        _remember(client, name, alias, [*earlier, str(holder)])
    client.set_registered_model_alias(name, alias, version)


def previous_holder(client: MlflowClient, name: str, alias: str) -> tuple[str, list[str]]:
    """Return the alias's latest earlier holder that still exists, and the holders before it."""
    _, earlier = _holders(_registered(client, name), alias)
    while earlier:
        version = earlier.pop()
        with ignoring("RESOURCE_DOES_NOT_EXIST"):
            client.get_model_version(name, version)
            return version, earlier
    raise InputError(f"models:/{name}@{alias} has no earlier version to go back to.")


def restore_alias(
    client: MlflowClient, name: str, alias: str, version: str, earlier: list[str]
) -> None:
    client.set_registered_model_alias(name, alias, version)
    _remember(client, name, alias, earlier)


def _registered(client: MlflowClient, name: str) -> RegisteredModel:
    with ignoring("RESOURCE_DOES_NOT_EXIST"):
        return client.get_registered_model(name)
    known = ", ".join(model.name for model in client.search_registered_models(max_results=10))
    raise InputError(f"No model is registered as {name!r}. Registered: {known or 'none'}.")


def _holders(model: RegisteredModel, alias: str) -> tuple[str | None, list[str]]:
    """Return the version that holds the alias, and its earlier holders, oldest first."""
    holder = str(model.aliases[alias]) if alias in model.aliases else None
    earlier = json.loads(model.tags.get(f"hcrf.earlier.{alias}", "[]"))
    while earlier and earlier[-1] == holder:  # An interrupted move left this entry.
        earlier.pop()
    return holder, earlier


def _remember(client: MlflowClient, name: str, alias: str, earlier: list[str]) -> None:
    client.set_registered_model_tag(
        name, f"hcrf.earlier.{alias}", json.dumps(earlier[-MAX_HISTORY:])
    )
