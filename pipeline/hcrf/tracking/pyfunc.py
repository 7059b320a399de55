"""What `mlflow.pyfunc.load_model` makes of a logged model. Logged models name this module."""

from importlib import import_module
from typing import Any

import numpy as np
import pandas as pd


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
        return [_row(row) for row in data]
    if "fields" in data:
        return [_row(row) if _is_list(row) else [] for row in data["fields"]]
    cells = data.drop(columns=["id", "source"], errors="ignore")
    if "text" in data:
        return [_cell(text) or "" for text in data["text"]]
    return [_row(row) for row in cells.itertuples(index=False, name=None)]


def _row(row: Any) -> Any:
    return [_cell(cell) for cell in row] if _is_list(row) else _cell(row) or ""


def _cell(cell: Any) -> str | None:
    if isinstance(cell, dict):
        cell = cell.get("text")
    return None if pd.isna(cell) else str(cell)


def _is_list(value: object) -> bool:
    return isinstance(value, list | tuple | np.ndarray)


def _load_pyfunc(path: str) -> PyfuncModel:
    return PyfuncModel(path)
