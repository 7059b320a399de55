"""The output folder. Files are written to a staging folder, and then published by renaming."""

import logging
import os
import re
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import PurePath

import pyarrow.fs as fs

from hcrf import storage
from hcrf.cluster.visibility import PROBE
from hcrf.data.tables import listing
from hcrf.errors import HcrfError, InputError
from hcrf.labelling.files import is_intact
from hcrf.labelling.lock import Check, lock
from hcrf.labelling.manifest import NAME, DamagedError, Manifest, Stored, read_manifest

log = logging.getLogger("hcrf")

REJECTS = "_rejects"
PRIVATE = "_hcrf"
STAGING = f"{PRIVATE}/staging"
PROFILES = f"{PRIVATE}/profiles"
SAMPLE = f"{PRIVATE}/sample.arrow"
JOURNAL = f"{PRIVATE}/journal.json"  # The new manifest is written here before any renaming.

_PART = re.compile(rf"({REJECTS}/)?part-\d{{6}}(\.\d{{6}})*-\d{{6}}\.parquet")


class Folder:
    """An output folder, which `open_folder` locks.

    `manifest` says what the folder should hold, and `damaged` names the files that it does not.
    """

    def __init__(self, out: storage.Location) -> None:
        self._system, self._root = storage.locate(out)
        self.location = str(out).rstrip("/") if storage.is_uri(out) else self._root
        self.manifest: Manifest | None = None
        self.damaged: set[str] = set()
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

    def find_manifest(self) -> Manifest | None:
        """Read the manifest of a finished output. The journal stands in for a damaged one."""
        try:
            return read_manifest(self / NAME)
        except DamagedError:
            if journal := self._read(JOURNAL):
                return journal
            raise

    def publish(self, manifest: Manifest) -> None:
        """Publish the staged files. If this is interrupted, the next run finishes it."""
        self._check_lock()
        staged = self.sizes(STAGING)
        in_place = {stored.draft for stored in self.manifest.stored} if self.manifest else set()
        for stored in manifest.stored:
            if stored.draft not in in_place and staged.get(_draft(stored)) != stored.size:
                raise HcrfError(
                    f"{self / _draft(stored)} was deleted or changed during the run, so the output "
                    "is left as it was. The same command will carry on."
                )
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
        self._move_into_place(manifest)
        storage.write_bytes(self / NAME, manifest.to_bytes())
        self.manifest, self.damaged = manifest, set()

    def _move_into_place(self, manifest: Manifest) -> None:
        staged, wanted = self.sizes(STAGING), {stored.name for stored in manifest.stored}
        for name in self.sizes("", REJECTS):
            if _PART.fullmatch(name) and name not in wanted:
                storage.remove(self / name)
        if manifest.rows_rejected:
            storage.make_folder(self / REJECTS)
        moves = [
            (f"{self._root}/{_draft(stored)}", f"{self._root}/{stored.name}")
            for stored in manifest.stored
            if _draft(stored) in staged
        ]
        with ThreadPoolExecutor(16) as pool:
            list(pool.map(lambda move: self._system.move(*move), moves))

    def _refuse_foreign_files(self) -> None:
        try:
            if self._system.get_file_info(self._root).type == fs.FileType.File:
                raise InputError(f"{self.location} is a file; --out takes a folder.")
            names = list(self.sizes(""))
        except OSError as error:
            raise storage.failure(f"{self.location} cannot be used for output", error) from None
        has_parts = NAME in names and any(map(_PART.fullmatch, names))
        ours = self._read(NAME) is not None or PRIVATE in names or has_parts
        for name in sorted(names):
            # Parquet readers pass over names that start with a dot or an underscore.
            if not (name[0] == "." or (ours and (name[0] == "_" or _PART.fullmatch(name)))):
                raise InputError(
                    f"{self.location} holds {name!r}, which hcrf label did not write. "
                    "Give --out a new or empty folder."
                )

    def _read(self, name: str) -> Manifest | None:
        with suppress(DamagedError):
            return read_manifest(self / name)
        return None

    def _find_damage(self, manifest: Manifest, unchanged: set[str]) -> set[str]:
        sizes = self.sizes("", REJECTS, PRIVATE)

        def is_damaged(stored: Stored) -> bool:
            if sizes.get(stored.name) != stored.size:
                return True
            return stored.name not in unchanged and not is_intact(self / stored.name, stored)

        with ThreadPoolExecutor(8) as pool:
            found = zip(manifest.stored, pool.map(is_damaged, manifest.stored), strict=True)
            return {stored.name for stored, damaged in found if damaged}

    def _unchanged_objects(self) -> set[str]:
        """Name the objects that are older than the manifest, which need not be downloaded.

        An object store keeps checksums of its own, and dates every object that is written.
        """
        if isinstance(self._system, fs.LocalFileSystem):
            return set()
        listed = self._system.get_file_info(fs.FileSelector(self._root, recursive=True))
        times = {i.path.removeprefix(f"{self._root}/"): i.mtime_ns for i in listed if i.mtime_ns}
        return {name for name, time in times.items() if time < times.get(NAME, 0)}

    def _recover(self, overwrite: bool) -> None:
        published, journal = self._read(NAME), self._read(JOURNAL)
        self.manifest = published or journal
        if published:
            self.damaged = self._find_damage(published, self._unchanged_objects())
            if journal != published:  # It is damaged, or its run was killed before any renaming.
                storage.write_bytes(self / JOURNAL, published.to_bytes())
        elif journal:
            storage.remove(self / NAME)
            self._move_into_place(journal)
            self.damaged = self._find_damage(journal, set())
            if not self.damaged:
                storage.write_bytes(self / NAME, journal.to_bytes())
        elif not overwrite and any(map(_PART.fullmatch, self.sizes(""))):
            raise InputError(
                f"{self / NAME} is missing or damaged, so it is not known where the rows beside it "
                "came from. Add --overwrite to label everything again, or choose another --out."
            )
        if self.damaged:
            names = listing(sorted(self.damaged))
            log.warning("These files of %s are missing or damaged:\n%s", self.location, names)
        with suppress(HcrfError):  # A run that is killed at the wrong moment leaves these.
            for name in self.sizes(""):
                if name.startswith((f".{NAME}.", PROBE)):
                    storage.remove(self / name)


def _draft(stored: Stored) -> str:
    return f"{STAGING}/{stored.draft}"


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
def open_folder(out: storage.Location, overwrite: bool = False) -> Iterator[Folder]:
    """Lock the folder, finish what a killed run had begun to publish, and verify its files."""
    folder = Folder(out)
    folder._refuse_foreign_files()
    storage.check_renames(folder.location)
    with lock(folder / PRIVATE, folder.location) as folder._check_lock:
        folder._recover(overwrite)
        yield folder
