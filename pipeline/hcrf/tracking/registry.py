"""Models by name, version and alias. Each call waits for MLflow, and fails if it is down."""

import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from hcrf.errors import InputError
from hcrf.tracking.channel import ask
from hcrf.tracking.store import Store
from hcrf.tracking.text import as_value

_REGISTERED = re.compile(r"models:/([^/]+?)(?:@([\w-]+)|/([0-9]+|latest))/?")
_OF_RUN = re.compile(r"runs:/(\w+)/model/?")


class FetchedModel(NamedTuple):
    content: bytes
    uri: str  # Names a version or a run, never an alias.


def is_model_uri(text: object) -> bool:
    return isinstance(text, str) and text.startswith(("models:/", "runs:/"))


def check_model_name(name: str) -> None:
    """Refuse, before any work and without asking MLflow, a name that it would not register."""
    if not name.strip() or re.search("[/:]", name) or name == "." or name.startswith(".."):
        raise InputError(
            f"{name!r} cannot name a registered model. Choose a name with no '/' or ':', which "
            "does not start with a dot."
        )


def check_alias(alias: str) -> None:
    if not re.fullmatch(r"[\w-]{1,200}", alias) or re.fullmatch(r"(?i)latest|v\d+", alias):
        raise InputError(
            f"{alias!r} cannot be an alias. Use letters, digits, '-' and '_'. MLflow reserves "
            "'latest' and names such as 'v1'."
        )


def fetch_model(uri: str) -> FetchedModel:
    """Download the model file alone: nothing else of the logged model is read or run."""
    if match := _OF_RUN.fullmatch(uri):
        return FetchedModel(_call("fetch_from_run", match[1]), uri)
    if not (match := _REGISTERED.fullmatch(uri)):
        raise InputError(
            f"{uri} names no model. Write models:/NAME@ALIAS, models:/NAME/VERSION, "
            "models:/NAME/latest or runs:/ID/model."
        )
    name, alias, version = match.groups()
    if "latest" in (alias, version):
        version = latest_version(name)
    elif alias and (version := alias_version(name, alias)) is None:
        raise InputError(f"The registered model {name!r} has no alias {alias!r}.")
    return FetchedModel(_call("fetch_version", name, version), f"models:/{name}/{version}")


def alias_version(name: str, alias: str) -> str | None:
    """Return the version that holds the alias, if any. An unknown name is an InputError."""
    return _call("alias_version", name, alias)


def latest_version(name: str) -> str:
    return _call("latest_version", name)


def tag_version(name: str, version: str, tags: Mapping[str, object]) -> None:
    _call("tag_version", name, version, {key: as_value(value) for key, value in tags.items()})


def move_alias(name: str, alias: str, version: str) -> None:
    """Give the alias to `version`, remembering its holder for `roll_back`."""
    _call("move_alias", name, alias, str(version))


def roll_back(name: str, alias: str) -> str:
    """Give the alias back to its previous holder, and return that version."""
    version, earlier = _call("previous_holder", name, alias)
    # This is a separate call, so that retrying it cannot go back by a second version.
    _call("restore_alias", name, alias, version, earlier)
    return version


def _call(method: str, *arguments: object) -> Any:
    store = Store.current()
    if store.is_missing:
        raise InputError(
            f"There is no MLflow store in {store} to hold {arguments[0]!r}. "
            "Work in the folder where the model was trained, or set MLFLOW_TRACKING_URI."
        )
    return ask(method, *arguments)
