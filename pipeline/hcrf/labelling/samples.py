"""Reads the sample of rows that an output folder keeps, or draws it again from the parts."""

from collections.abc import Collection, Mapping
from contextlib import suppress

import numpy as np
import pyarrow as pa

from hcrf.drift.sample import DriftSampler, from_files, merge
from hcrf.labelling.columns import with_names
from hcrf.labelling.files import read_arrow, read_parquet
from hcrf.labelling.folder import SAMPLE, Folder
from hcrf.labelling.manifest import DamagedError, Entry


def sample_of(folder: Folder, files: Mapping[str, Entry], moved: Collection[str]) -> pa.Table:
    """Return a sample of some published files. The stored one has `moved` files by other names."""
    with suppress(DamagedError):
        stored = from_files(read_arrow(folder / SAMPLE)[0], files)
        return merge([stored, _draw(folder, {f: e for f, e in files.items() if f in moved})])
    return _draw(folder, files)


def _draw(folder: Folder, files: Mapping[str, Entry]) -> pa.Table:
    sampler = DriftSampler()
    for file, entry in files.items():
        start = 0
        for table in read_parquet(*(folder / part.name for part in entry.parts)):
            if "fields" not in table.column_names:  # The wide table alone has none to sample.
                break
            numbers, start = np.arange(start, start + len(table)), start + len(table)
            sampler.add_rows(file, numbers, table["source"], with_names(table, entry.header))
    return sampler.sample()
