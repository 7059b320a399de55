"""What `mlflow.pyfunc.load_model` makes of a logged model. Logged models name this module."""

from importlib import import_module
from typing import Any

import pandas as pd

from hcrf.data.tables import python_rows
from hcrf.data.values import text_of


class PyfuncModel:
    def __init__(self, path: str) -> None:
        self.model = import_module("hcrf").load(path)

    def predict(self, model_input: Any, params: dict[str, Any] | None = None) -> list[Any]:
        """Label lists of fields, raw strings, or a DataFrame's rows. Returns one dict a row."""
        return self.model.label(as_rows(model_input))


def as_rows(data: Any) -> list[Any]:
    if isinstance(data, str):
        return [data]
    if not isinstance(data, pd.DataFrame):
        return list(data)
    if "text" in data and "fields" not in data:
        return [text_of(text) or "" for text in data["text"]]
    return python_rows(data, segments=False)


def _load_pyfunc(path: str) -> PyfuncModel:
    return PyfuncModel(path)
