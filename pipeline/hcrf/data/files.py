"""Finding the files that DATA names, and opening them."""

import codecs
import glob
import logging
import os
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from pathlib import PurePosixPath
from typing import Any
from urllib.parse import quote, unquote

import pyarrow as pa
import pyarrow.fs as fs
import xxhash

from hcrf.data import limits
from hcrf.errors import InputError
from hcrf.storage import Location, failure, is_uri, locate

log = logging.getLogger("hcrf")

FORMATS = {
    **dict.fromkeys([".parquet", ".pq"], "parquet"),
    **dict.fromkeys([".jsonl", ".ndjson", ".jl", ".jsonlines", ".json"], "json_files"),
    **dict.fromkeys([".csv", ".tsv", ".tab"], "delimited"),
    **dict.fromkeys([".xlsx", ".xlsm", ".xlsb", ".xls", ".ods"], "excel"),
    **dict.fromkeys([".html", ".htm", ".xhtml"], "html"),
    ".xml": "xml",
}
COMPRESSIONS = {".gz": "gzip", ".bz2": "bz2", ".zst": "zstd", ".lz4": "lz4", ".xz": "xz"}
_STARTS = {  # What a file of each format starts with. This decides before the suffix does.
    "parquet": rb"PAR1[\0-\x1f]",
    "excel": rb"PK\x03\x04|\xd0\xcf\x11\xe0",
    "html": rb"(?i)(<\?xml[^>]*>\s*)?<(!doctype html|html|head>|body|meta |table(>\s*<t[rhb]| ))",
    "xml": rb"<\?xml",
}
_JSON = re.compile(rb'\{|\[\s*[\[{"]')
_LAKES = {"_delta_log": "Delta Lake", ".hoodie": "Hudi", "metadata": "Iceberg"}


@dataclass(frozen=True)
class File:
    location: str  # An absolute path or a URI.
    size: int = 0
    compression: str | None = None  # It is known once the file has been `identified`.
    lake: str | None = None  # The kind of table, if this is the folder of one.

    @property
    def path(self) -> PurePosixPath:
        """The location without the suffix of compression."""
        path = PurePosixPath(unquote(self.location) if _is_quoted(self.location) else self.location)
        return path.with_suffix("") if path.suffix.lower() in COMPRESSIONS else path

    @property
    def suffix(self) -> str:
        return self.path.suffix.lower()

    def identified(self) -> tuple["File", str]:
        """Return the file with its compression, and the name of the module that reads it."""
        if self.lake:
            raise InputError(
                f"{self.location}: this is a table of {self.lake}, whose folder also holds deleted "
                "rows. Export its live rows to Parquet, or pass them to hcrf.label as a table."
            )
        start, file = self.start(), self
        compression = COMPRESSIONS.get(PurePosixPath(self.location).suffix.lower())
        if compression and not start.startswith(b"PAR1"):  # Parquet is compressed inside.
            file = replace(self, compression=compression)
            start = file.start()
        start = start.removeprefix(codecs.BOM_UTF8).lstrip()
        named = FORMATS.get(self.suffix)
        found = next((name for name, mark in _STARTS.items() if re.match(mark, start)), None)
        if {found, named} == {"xml", "html"}:
            found = named
        elif named == "excel" and self.suffix == ".xls":  # Sites export text under this suffix.
            named = None
        return file, found or named or ("json_files" if _JSON.match(start) else "delimited")

    def start(self) -> bytes:
        with self.open() as stream:
            return bytes(stream.read(256))

    def check_expansion(self, size: int) -> None:
        if size > max(limits.FREE_BYTES, limits.MAX_EXPANSION * self.size):
            raise InputError(
                f"{self.location}: it unpacks to more than the limit of {limits.MAX_EXPANSION:,} "
                "times its size."
            )

    def read(self) -> bytes:
        """All the uncompressed bytes."""
        content = bytearray()
        with self.open() as stream:
            while block := stream.read(1 << 24):
                content += block
                self.check_expansion(len(content))
        return bytes(content)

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
            raise InputError(f"{location}: no such file, or none of a format that hcrf reads.")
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
    for names, size, lake in _walk(system, root.rstrip("/") or "/", (), parts[fixed:]):
        name = "/".join(names)
        inside = f"{folder}/{quote(name) if _is_quoted(location) else name}".rstrip("/")
        file = File(inside, size, lake=lake)
        if left_out and identity(file.location).startswith(left_out):
            continue
        by_name = file.suffix in FORMATS or (parts[fixed:] and file.suffix == File(location).suffix)
        if by_name or lake or (not file.suffix and file.start().startswith(b"PAR1")):
            files.append(file)
        else:
            unknown.append(name)
    if unknown:
        some = ", ".join(sorted(unknown)[:5])
        log.info("%s: skipped %d file(s) of unknown type: %s", location, len(unknown), some)
    return files


def _walk(
    system: fs.FileSystem, folder: str, names: tuple[str, ...], pattern: Sequence[str]
) -> Iterator[tuple[tuple[str, ...], int, str | None]]:
    """The files below `folder` that match `pattern`, or that lie in a folder that does.

    Each comes with its size. A data lake's table is not entered, and comes with its kind.
    """
    entries = system.get_file_info(fs.FileSelector(folder, allow_not_found=True))
    if lake := next(filter(None, (_lake(system, entry) for entry in entries)), None):
        yield names, 0, lake
        return
    if pattern and pattern[0] == "**" and pattern[1:]:
        yield from _walk(system, folder, names, pattern[1:])
    head = pattern[0] if pattern else "*"
    rest = pattern if head == "**" and pattern[1:] else pattern[1:]
    for info in entries:
        name = info.base_name
        hidden = name.startswith(("_", ".", "~$")) and name[0] != head[0]  # ~$: Excel's lock.
        if hidden or not fnmatchcase(name, head):
            continue
        if info.type == fs.FileType.Directory:
            yield from _walk(system, info.path, (*names, name), rest)
        elif info.type == fs.FileType.File and not rest:
            yield (*names, name), info.size, None


def _lake(system: fs.FileSystem, entry: fs.FileInfo) -> str | None:
    """Name the kind of table whose log this is, if it is one."""
    kind = _LAKES.get(entry.base_name) if entry.type == fs.FileType.Directory else None
    if kind == "Iceberg":
        inside = system.get_file_info(fs.FileSelector(entry.path))
        return kind if any(".metadata.json" in info.base_name for info in inside) else None
    return kind


def _is_quoted(location: str) -> bool:
    """Whether it is a URI with percent signs for special characters. An S3 key has none."""
    return is_uri(location) and not location.startswith("s3://")
