"""Finding the files that DATA names, and opening them."""

import glob
import logging
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Any

import pyarrow as pa
import pyarrow.fs as fs
import xxhash

from hcrf.errors import InputError
from hcrf.storage import Location, failure, is_uri, locate

log = logging.getLogger("hcrf")

FORMATS = {
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".jsonl", ".ndjson", ".json"], "jsonl"),
    **dict.fromkeys([".csv", ".tsv", ".tab"], "delimited"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "excel"),
}
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4", ".xz": "xz"}
_MAGIC = {b"PAR1": "parquet", b"PK\3\4": "excel", b"{": "jsonl"}


@dataclass(frozen=True)
class File:
    location: str  # An absolute path or a URI.
    size: int = 0

    @property
    def compression(self) -> str | None:
        return COMPRESSIONS.get(PurePosixPath(self.location).suffix.lower())

    @property
    def path(self) -> PurePosixPath:
        """The location without the suffix of compression."""
        path = PurePosixPath(self.location)
        return path.with_suffix("") if self.compression else path

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    def format(self) -> str:
        if self.suffix in FORMATS:
            return FORMATS[self.suffix]
        with self.open() as stream:
            start = stream.read(4)
        return next(
            (name for magic, name in _MAGIC.items() if start.startswith(magic)), "delimited"
        )

    @contextmanager
    def open(self, offset: int = 0) -> Iterator[Any]:
        """The uncompressed bytes. Only a file that is not compressed can start at an offset."""
        system, path = locate(self.location)
        with system.open_input_file(path) as stream:
            stream.seek(offset)
            if self.compression == "xz":  # The one that Arrow lacks.
                import lzma

                try:
                    with lzma.open(stream) as unpacked:
                        yield unpacked
                except (lzma.LZMAError, EOFError) as error:
                    raise OSError(error) from None
            else:
                yield pa.input_stream(stream, compression=self.compression)

    def fingerprint(self) -> str:
        system, path = locate(self.location)
        with system.open_input_stream(path, compression=None) as stream:
            if tag := stream.metadata().get("ETag"):  # An object store's own hash.
                return tag.decode().strip('"')
            digest = xxhash.xxh3_128()
            while block := stream.read(1 << 20):
                digest.update(block)
        return digest.hexdigest()


@contextmanager
def reading_errors(location: str) -> Iterator[None]:
    """Report what a library raises on a damaged file as a fault of that file."""
    try:
        yield
    except (OSError, UnicodeError, pa.ArrowException) as error:
        if isinstance(error, MemoryError):
            raise
        raise failure(f"{location}: cannot be read", error) from None


def find(locations: Iterable[Location], skip: Location | None) -> list[File]:
    """The files that `locations` name, sorted, each once."""
    found: dict[str, File] = {}
    left_out = None if skip is None else identity(os.fspath(skip)) + "/"
    for location in (os.fspath(item) for item in locations):
        with reading_errors(location):
            files = _expand(location, left_out)
        if not files:
            raise InputError(f"{location}: no such file, or no CSV, Excel, JSON Lines or Parquet.")
        for file in files:
            same = found.setdefault(identity(file.location), file)
            found[identity(file.location)] = min(same, file, key=lambda f: f.location)
    return sorted(found.values(), key=lambda file: file.location)


def identity(location: str) -> str:
    system, path = locate(location)
    return os.path.realpath(path) if isinstance(system, fs.LocalFileSystem) else path.rstrip("/")


def _expand(location: str, left_out: str | None) -> list[File]:
    system, path = locate(location)
    if not is_uri(location):
        location = os.path.abspath(path)
    info = system.get_file_info(path)
    if info.type == fs.FileType.File:
        return [File(location, info.size)]
    parts = location.rstrip("/").split("/")
    fixed = len(parts)
    if info.type == fs.FileType.NotFound:
        fixed = next((i for i, part in enumerate(parts) if glob.has_magic(part)), fixed)
    folder = "/".join(parts[:fixed])
    system, root = locate(f"{folder}/")
    files, unknown = [], []
    for names, info in _walk(system, root.rstrip("/") or "/", (), parts[fixed:]):
        name = "/".join(names)
        file = File(f"{folder}/{name}", info.size)
        if left_out and identity(file.location).startswith(left_out):
            continue
        if file.suffix in FORMATS or (parts[fixed:] and file.suffix == File(location).suffix):
            files.append(file)
        else:
            unknown.append(name)
    if unknown:
        some = ", ".join(sorted(unknown)[:5])
        log.info("%s: skipped %d file(s) of unknown type: %s", location, len(unknown), some)
    return files


def _walk(
    system: fs.FileSystem, folder: str, names: tuple[str, ...], pattern: Sequence[str]
) -> Iterator[tuple[tuple[str, ...], fs.FileInfo]]:
    """The files below `folder` that match `pattern`, or that lie in a folder that does."""
    if pattern and pattern[0] == "**" and pattern[1:]:
        yield from _walk(system, folder, names, pattern[1:])
    head = pattern[0] if pattern else "*"
    rest = pattern if head == "**" and pattern[1:] else pattern[1:]
    for info in system.get_file_info(fs.FileSelector(folder, allow_not_found=True)):
        name = info.base_name
        hidden = name.startswith(("_", ".", "~$")) and name[0] != head[0]  # ~$: Excel's lock.
        if hidden or not fnmatchcase(name, head):
            continue
        if info.type == fs.FileType.Directory:
            yield from _walk(system, info.path, (*names, name), rest)
        elif info.type == fs.FileType.File and not rest:
            yield (*names, name), info


def stems(files: Sequence[File]) -> list[str]:
    """A name for each file: its stem, after as many folders as tell it from its namesakes."""
    paths = [(*file.path.parent.parts, file.path.stem) for file in files]
    names: dict[tuple[str, ...], str] = {}
    for depth in range(1, max(map(len, paths), default=0) + 1):
        counts = Counter(path[-depth:] for path in set(paths))
        for path in paths:
            if counts[path[-depth:]] == 1:
                names.setdefault(path, "/".join(path[-depth:]))
    return [names[path] for path in paths]
