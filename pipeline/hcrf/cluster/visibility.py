"""Check that a local path means the same file to every process of a job."""

import glob
import logging
import os
import re
import tempfile
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack
from pathlib import Path

from hcrf.errors import InputError

logger = logging.getLogger("hcrf")

Locations = Iterable[str | os.PathLike[str]]
AskNodes = Callable[[list[str]], Iterator[tuple[str, list[int | None]]]]

PROBE = ".hcrf-probe."  # The name of a temporary file starts with this.
ADVICE = "Use an s3:// address, or an absolute path on a disk that every node has mounted."


def local_paths(locations: Locations) -> list[str]:
    """Return the locations that are neither in an object store nor in the model registry."""
    paths = (os.fspath(location).removeprefix("file://") for location in locations)
    return [path for path in paths if not re.match(r"[a-zA-Z][\w+.-]+:/", path)]


def check_in_job(inputs: list[str], outputs: list[str]) -> None:
    """Refuse paths that meant something only on the machine that submitted this job."""
    for path in inputs + outputs:
        if not os.path.isabs(path):
            raise InputError(
                f"{path} is a relative path, but a job runs in a temporary folder on the cluster, "
                f"which holds none of your files and keeps none. {ADVICE}"
            )
    for path in inputs:
        if not _matches(path):
            raise InputError(f"{path} does not exist on the node that runs this job. {ADVICE}")
    for path in outputs:
        if any(re.match(r"session_(latest|\d{4}-\d\d-\d\d_)", part) for part in Path(path).parts):
            raise InputError(f"{path} is in Ray's temporary folder and would be lost. {ADVICE}")
        if not Path(path).parent.is_dir():
            raise InputError(
                f"{path} would be lost: the folder {Path(path).parent} does not exist on the node "
                f"that runs this job. {ADVICE}"
            )
        logger.info("%s is a path on the cluster, not on the machine that sent this job.", path)


def check_on_nodes(inputs: list[str], outputs: list[str], ask_nodes: AskNodes) -> None:
    """Refuse paths that some node does not share.

    Each input must have the same size on every node. For each output, every node must find a
    temporary file that this process creates in its folder.
    """
    probes = {match: path for path in inputs for match in _matches(path)}
    with ExitStack() as stack:
        for path in outputs:
            target = Path(path).expanduser().absolute()
            folder = next(folder for folder in (target, *target.parents) if folder.is_dir())
            try:
                probe = stack.enter_context(tempfile.NamedTemporaryFile(dir=folder, prefix=PROBE))
            except OSError as error:
                raise InputError(f"{path} cannot be written: {error.strerror}.") from None
            probes[probe.name] = path
        if not probes:
            return
        expected = file_sizes(list(probes))
        for node, sizes in ask_nodes(list(probes)):
            for path, here, there in zip(probes.values(), expected, sizes, strict=True):
                if here != there:
                    raise InputError(
                        f"{path} is on a disk that the cluster's node {node} does not share. "
                        f"{ADVICE}"
                    )


def file_sizes(paths: list[str]) -> list[int | None]:
    """Return each file's size, with 0 for a folder and None for a missing path."""
    return [
        os.path.getsize(path) if os.path.isfile(path) else 0 if os.path.isdir(path) else None
        for path in paths
    ]


def _matches(path: str) -> list[str]:
    path = os.path.abspath(os.path.expanduser(path))
    return [path] if os.path.exists(path) else glob.glob(path, recursive=True)
