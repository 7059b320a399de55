"""Paths and object-store URIs behind one interface."""

import os
import uuid
from contextlib import suppress
from pathlib import Path

import pyarrow as pa
import pyarrow.fs as fs

from hcrf.errors import HcrfError, InputError

Location = str | os.PathLike[str]


def is_uri(location: Location) -> bool:
    return "://" in os.fspath(location)


def locate(location: Location) -> tuple[fs.FileSystem, str]:
    """The file system that holds `location`, and the absolute path there.

    Send locations to workers, never the result: a pickled S3 file system holds its secret key.
    """
    if not is_uri(location):
        return fs.LocalFileSystem(), Path(location).expanduser().absolute().as_posix()
    try:
        return fs.FileSystem.from_uri(os.fspath(location))
    except (OSError, pa.ArrowException) as error:
        raise InputError(f"{location}: {error}") from None


def read_bytes(location: Location) -> bytes:
    system, path = locate(location)
    try:
        with system.open_input_stream(path, compression=None) as stream:
            return stream.read()
    except FileNotFoundError:
        raise InputError(f"{location}: no such file.") from None
    except OSError as error:
        raise InputError(f"{location} cannot be read: {error}") from None


def write_bytes(location: Location, content: bytes) -> None:
    """Replace a file in one step: readers see the old content or the new, never a part."""
    system, path = locate(location)
    try:
        if isinstance(system, fs.LocalFileSystem):
            _replace(Path(path), content)
        else:  # An object appears only once its upload is complete.
            with system.open_output_stream(path, compression=None) as stream:
                stream.write(content)
    except OSError as error:
        raise HcrfError(f"{location} cannot be written: {error.strerror or error}") from None


def _replace(path: Path, content: bytes) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{path.name}.{uuid.uuid4().hex}.tmp")
    try:
        with draft.open("wb") as stream:
            stream.write(content)
            stream.flush()
            os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)


def exists(location: Location) -> bool:
    system, path = locate(location)
    return system.get_file_info(path).type != fs.FileType.NotFound


def remove(location: Location) -> None:
    system, path = locate(location)
    with suppress(FileNotFoundError):
        system.delete_file(path)


def check_writable(location: Location) -> None:
    """Refuse now, rather than after the work, a file that could not be written."""
    system, path = locate(location)
    probe = f"{os.fspath(location)}.{uuid.uuid4().hex}.tmp"
    try:
        if system.get_file_info(path).type == fs.FileType.Directory:
            raise InputError(f"{location} is a folder; name a file.")
        write_bytes(probe, b"")
        remove(probe)
    except (OSError, HcrfError) as error:
        raise InputError(str(error).replace(probe, os.fspath(location))) from None
