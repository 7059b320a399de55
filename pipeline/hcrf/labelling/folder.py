"""The output folder. Files are written to a staging folder, and then published by renaming."""

import os
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import PurePath

import pyarrow.fs as fs

from hcrf import storage
from hcrf.errors import HcrfError, InputError
from hcrf.labelling.lock import Check, lock
from hcrf.labelling.manifest import NAME, Manifest, read_manifest

REJECTS = "_rejects"
PRIVATE = "_hcrf"
STAGING = f"{PRIVATE}/staging"
PROFILES = f"{PRIVATE}/profiles"
SAMPLE = f"{PRIVATE}/sample.arrow"
JOURNAL = f"{PRIVATE}/journal.json"  # The new manifest is written here before any renaming.

_PART = re.compile(rf"({REJECTS}/)?part-\d{{6}}(\.\d{{6}})*-\d{{6}}\.parquet")


class Folder:
    """An output folder, which `open_folder` locks. `manifest` describes any published output."""

    def __init__(self, out: storage.Location) -> None:
        self._system, self._root = storage.locate(out)
        self.location = str(out).rstrip("/") if storage.is_uri(out) else self._root
        self.manifest: Manifest | None = None
        self._check_lock: Check = lambda: None

    def __truediv__(self, name: str) -> str:
        return f"{self.location}/{name}"

    def sizes(self, *folders: str) -> dict[str, int | None]:
        """List some subfolders, where "" is the folder itself. A folder's size is None."""
        return {
            f"{folder}/{info.base_name}".lstrip("/"): info.size
            for folder in folders
            for info in self._system.get_file_info(
                fs.FileSelector(f"{self._root}/{folder}".rstrip("/"), allow_not_found=True)
            )
        }

    def publish(self, manifest: Manifest) -> None:
        """Publish the staged files. If this is interrupted, the next run finishes it."""
        self._check_lock()
        storage.write_bytes(self / JOURNAL, manifest.to_bytes())
        try:
            self._apply(manifest)
        except KeyboardInterrupt:
            self._apply(manifest)
            raise

    def clear(self, folder: str, but: str = "") -> None:
        self._check_lock()
        names = [name for name in self.sizes(folder) if name != but]
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(storage.remove, (self / name for name in names)))

    def _apply(self, manifest: Manifest) -> None:
        """Make the folder match `manifest`. It is safe to repeat, as staged names are unique."""
        storage.remove(self / NAME)
        staged, wanted = self.sizes(STAGING), {stored.name for stored in manifest.stored}
        for name in self.sizes("", REJECTS):
            if _PART.fullmatch(name) and name not in wanted:
                storage.remove(self / name)
        if manifest.rows_rejected:
            storage.make_folder(self / REJECTS)
        moves = [
            (f"{self._root}/{STAGING}/{stored.draft}", f"{self._root}/{stored.name}")
            for stored in manifest.stored
            if f"{STAGING}/{stored.draft}" in staged
        ]
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(lambda move: self._system.move(*move), moves))
        storage.write_bytes(self / NAME, manifest.to_bytes())
        self.manifest = manifest

    def _refuse_foreign_files(self) -> None:
        try:
            if self._system.get_file_info(self._root).type == fs.FileType.File:
                raise InputError(f"{self.location} is a file; --out takes a folder.")
            names = list(self.sizes(""))
        except OSError as error:
            raise storage.failure(f"{self.location} cannot be used for output", error) from None
        ours = read_manifest(self / NAME) is not None or PRIVATE in names
        for name in sorted(names):
            # Parquet readers pass over names that start with a dot or an underscore.
            if not (name[0] == "." or (ours and (name[0] == "_" or _PART.fullmatch(name)))):
                raise InputError(
                    f"{self.location} holds {name!r}, which hcrf label did not write. "
                    "Give --out a new or empty folder."
                )

    def _recover(self) -> None:
        self.manifest, journal = read_manifest(self / NAME), read_manifest(self / JOURNAL)
        if journal and journal != self.manifest:
            self._apply(journal)
        with suppress(HcrfError):  # A run that is killed while writing the manifest leaves these.
            for name in self.sizes(""):
                if name.startswith(f".{NAME}."):
                    storage.remove(self / name)


def real_path(location: storage.Location) -> PurePath:
    """Return a path that is the same for every way of writing one location."""
    text = os.fspath(location)
    return PurePath(text if storage.is_uri(text) else os.path.realpath(os.path.expanduser(text)))


def refuse_own_output(inputs: Iterable[storage.Location], out: storage.Location) -> None:
    folder = real_path(out)
    for location in inputs:
        if real_path(location).is_relative_to(folder) and storage.exists(location):
            raise InputError(f"The input {location} is inside --out. Choose another --out.")


@contextmanager
def open_folder(out: storage.Location) -> Iterator[Folder]:
    """Lock the folder, and finish what a killed run had begun to publish."""
    folder = Folder(out)
    folder._refuse_foreign_files()
    storage.check_renames(folder.location)
    with lock(folder / PRIVATE, folder.location) as folder._check_lock:
        folder._recover()
        yield folder
