import numpy as np
import pandas as pd

import hcrf
from hcrf.tracking.pyfunc import PyfuncModel


def texts(rows):
    return [[field["text"] for field in row["fields"]] for row in rows]


def test_every_way_of_labelling_reads_cells_alike(model):
    rows = [[float("nan"), b"76F", {"text": "76F"}, pd.NA, pd.NaT, np.True_, np.int64(7), 9.5]]
    expected = [[None, "76F", "76F", None, None, "true", "7", "9.5"]]
    assert texts(model.label(rows)) == expected
    assert texts(hcrf.label(rows, model).table.to_pylist()) == expected
    assert texts(PyfuncModel(model.origin).predict(rows)) == expected
