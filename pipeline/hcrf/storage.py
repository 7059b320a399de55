"""Paths and object-store URIs behind one interface."""

import os
import re
import uuid
from contextlib import suppress
from functools import lru_cache
from pathlib import Path

import pyarrow as pa
import pyarrow.fs as fs

from hcrf.errors import HcrfError, InputError

Location = str | os.PathLike[str]

# The pauses between them add up to about 15 seconds. AWS_MAX_ATTEMPTS overrides it.
S3_ATTEMPTS = 6

# Arrow raises a plain OSError for every failure of S3, so only its text tells an outage apart.
_OUTAGE = re.compile(
    r"AWS Error (NETWORK_CONNECTION|SLOW_DOWN|THROTTLING|SERVICE_UNAVAILABLE|INTERNAL_FAILURE"
    r"|REQUEST_TIMEOUT|UNKNOWN \(HTTP status (5\d\d|408|429)\))"
)


def is_uri(location: Location) -> bool:
    return "://" in os.fspath(location)


def locate(location: Location) -> tuple[fs.FileSystem, str]:
    """Return the file system that holds `location`, and the absolute path there.

    Send locations to workers, never the result: a pickled S3 file system holds its secret key.
    """
    if not is_uri(location):
        return fs.LocalFileSystem(), Path(location).expanduser().absolute().as_posix()
    scheme, _, path = os.fspath(location).partition("://")
    bucket = path.partition("/")[0]
    if scheme == "s3" and (not bucket or ":" in bucket or "@" in bucket):
        raise InputError(
            "An S3 address has the form s3://BUCKET/KEY. Keys and the endpoint go in "
            "AWS_ACCESS_KEY_ID, AWS_SECRET_ACCESS_KEY and AWS_ENDPOINT_URL."
        )
    try:
        if scheme == "s3":  # The key is taken as written: '%', '?' and '#' are ordinary in one.
            variables = frozenset(item for item in os.environ.items() if item[0][:4] == "AWS_")
            return _s3(bucket, variables), path.rstrip("/")
        return fs.FileSystem.from_uri(os.fspath(location))
    except (OSError, pa.ArrowException) as error:
        raise failure(f"{location} cannot be opened", error) from None


@lru_cache(maxsize=16)
def _s3(bucket: str, variables: frozenset[tuple[str, str]]) -> fs.FileSystem:
    """Make one client for each bucket and set of AWS_* variables. It finds its own keys."""
    aws = dict(variables)
    endpoint = aws.get("AWS_ENDPOINT_URL_S3") or aws.get("AWS_ENDPOINT_URL")
    region = aws.get("AWS_REGION") or aws.get("AWS_DEFAULT_REGION")
    attempts = aws.get("AWS_MAX_ATTEMPTS", "")
    return fs.S3FileSystem(
        endpoint_override=endpoint or None,
        # Only Amazon's own buckets are looked up at Amazon.
        region=region or ("us-east-1" if endpoint else fs.resolve_s3_region(bucket)),
        connect_timeout=10,
        request_timeout=60,
        retry_strategy=fs.AwsStandardS3RetryStrategy(
            int(attempts) if attempts.isdecimal() else S3_ATTEMPTS
        ),
        allow_delayed_open=True,  # A small object then takes one request, not three.
    )


def failure(what: str, error: Exception, kind: type[HcrfError] = InputError) -> HcrfError:
    """Explain a failure to read or write. An outage is never the fault of the user's input.

    A scheduler may retry a job that exits with 1, but not one that exits with 2.
    """
    reason = getattr(error, "strerror", None) or str(error)
    if _OUTAGE.search(reason):
        return HcrfError(f"{what}: {reason} (The store is down or busy. Run the command again.)")
    if "AWS Error" in reason:
        reason += " (Check the bucket, the AWS_* credentials and AWS_ENDPOINT_URL.)"
    return kind(f"{what}: {reason}")


def read_bytes(location: Location) -> bytes:
    system, path = locate(location)
    try:
        with system.open_input_stream(path, compression=None) as stream:
            return stream.read()
    except FileNotFoundError:
        raise InputError(f"{location}: no such file.") from None
    except OSError as error:
        raise failure(f"{location} cannot be read", error) from None


def write_bytes(location: Location, content: bytes) -> None:
    """Replace a file in one step: readers see the old content or the new, never a part."""
    try:
        _write(*locate(location), content)
    except OSError as error:
        raise failure(f"{location} cannot be written", error, HcrfError) from None


def _write(system: fs.FileSystem, path: str, content: bytes) -> None:
    if isinstance(system, fs.LocalFileSystem):
        _replace(Path(path), content)
    else:  # An object appears only once its upload is complete.
        with system.open_output_stream(path, compression=None) as stream:
            stream.write(content)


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
    try:
        return system.get_file_info(path).type != fs.FileType.NotFound
    except OSError as error:
        raise failure(f"{location} cannot be read", error) from None


def remove(location: Location) -> None:
    system, path = locate(location)
    try:
        with suppress(FileNotFoundError):
            system.delete_file(path)
    except OSError as error:
        raise failure(f"{location} cannot be removed", error, HcrfError) from None


def make_folder(location: Location) -> None:
    """Create a folder, if the store needs one before a file can be moved into it.

    On S3, Arrow would write a marker for every ancestor, which a key limited to a prefix may not.
    """
    system, path = locate(location)
    if system.type_name not in ("s3", "gcs"):
        system.create_dir(path)


def check_writable(location: Location) -> None:
    """Refuse now, rather than after the work, a file that could not be written."""
    system, path = locate(location)
    probe = f"{path}.{uuid.uuid4().hex}.tmp"
    try:
        if system.get_file_info(path).type == fs.FileType.Directory:
            raise InputError(f"{location} is a folder; name a file.")
        _write(system, probe, b"")
        system.delete_file(probe)
    except OSError as error:
        raise failure(f"{location} cannot be written", error) from None


def check_renames(folder: Location) -> None:
    """Refuse now, rather than after the work, a remote folder in which files cannot be renamed."""
    system, path = locate(folder)
    if isinstance(system, fs.LocalFileSystem):
        return
    probe = f"{path}/.{uuid.uuid4().hex}"
    try:
        _write(system, probe, b"probe")
        system.move(probe, f"{probe}.moved")
        system.delete_file(f"{probe}.moved")
    except (OSError, NotImplementedError) as error:
        with suppress(OSError):
            system.delete_file(probe)
        what = f"{folder} cannot hold output, which is published by writing and renaming files"
        raise failure(what, error) from None
