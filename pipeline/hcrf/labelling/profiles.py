"""The file in which an output folder keeps its sources' profiles."""

import logging
from collections.abc import Collection, Mapping

import pyarrow as pa

from hcrf import storage
from hcrf.data.arrays import from_numpy, offsets, strings
from hcrf.inference.labeller import Profiles
from hcrf.labelling.files import read_arrow, write_arrow
from hcrf.labelling.folder import PROFILES
from hcrf.labelling.manifest import DamagedError
from hcrf.labelling.source_settings import digest, profile_digest
from hcrf.schemas import Schema

log = logging.getLogger("hcrf")


def store_name(model_digest: str, settings: Mapping[str, object]) -> str:
    """Name the file of an output folder that holds the profiles for this model and settings."""
    return f"{PROFILES}/{digest(model_digest, settings)}.arrow"


def load_profiles(
    location: str, files: Mapping[str, str], settled: Collection[str], schema: Schema
) -> Profiles | None:
    """Read the stored profiles. If one of their files has changed, keep only `settled` sources.

    A source whose pins or reading options have changed loses its profile. Returns None if the store
    is missing or damaged.
    """
    try:
        table, basis = read_arrow(location)
    except DamagedError:
        if storage.exists(location):
            log.warning("%s is damaged, so the sources are profiled again.", location)
        return None
    profiles = {
        row["source"]: row["profile"]
        for row in table.to_pylist()
        if row.get("settings", "") == profile_digest(schema, row["source"])
    }
    if basis.items() <= files.items():
        return profiles
    return {source: profile for source, profile in profiles.items() if source in settled}


def save_profiles(
    location: str, profiles: Profiles, files: Mapping[str, str], schema: Schema
) -> None:
    ends = from_numpy(offsets(list(map(len, profiles.values())))).buffers()[1]
    data = pa.py_buffer(b"".join(profiles.values()))
    content = pa.Array.from_buffers(pa.binary(), len(profiles), [None, ends, data])
    settings = strings([profile_digest(schema, source) for source in profiles])
    columns = [strings(list(profiles)), content, settings]
    table = pa.Table.from_arrays(columns, ["source", "profile", "settings"])
    write_arrow(location, table, files)
