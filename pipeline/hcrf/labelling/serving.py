"""Reading a source's profile from an output folder, so that single rows get the batch's labels."""

from hcrf.data.tables import listing
from hcrf.errors import InputError
from hcrf.inference.model import SourceProfile
from hcrf.labelling.files import read_arrow
from hcrf.labelling.folder import Folder
from hcrf.labelling.profiles import store_name
from hcrf.storage import Location
from hcrf_core.sources.profile import Profile


def load_profile(out: Location, source: str) -> SourceProfile:
    """Read the profile of `source` from `out`, a folder that `label` wrote, for `Model.label`."""
    folder = Folder(out)
    if (manifest := folder.find_manifest()) is None:
        raise InputError(f"{out} holds no finished output of hcrf label.")
    digest = manifest.model["sha256"]
    table = read_arrow(folder / store_name(digest, manifest.settings))[0]
    sources = table["source"].to_pylist()
    if source not in sources:
        raise InputError(
            f"{out} has no profile of {source!r}. It has:\n{listing(sources) or 'none'}"
        )
    profile = Profile.from_bytes(table["profile"][sources.index(source)].as_py())
    pins = {column: record.label for column, record in manifest.pins.get(source, {}).items()}
    return SourceProfile(digest, profile, pins)
