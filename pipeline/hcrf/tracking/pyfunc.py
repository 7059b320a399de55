"""What `mlflow.pyfunc.load_model` makes of a logged model. Logged models name this module."""

from importlib import import_module
from typing import Any

import pandas as pd

from hcrf.data.values import LISTS, text_of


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
        return [row if isinstance(row, LISTS) else text_of(row) or "" for row in data]
    if "fields" in data:
        return [row if isinstance(row, LISTS) else [] for row in data["fields"]]
    if "text" in data:
        return as_rows(data["text"])
    cells = data.drop(columns=["id", "source"], errors="ignore")
    return list(cells.itertuples(index=False, name=None))


def _load_pyfunc(path: str) -> PyfuncModel:
    return PyfuncModel(path)
