"""Recognises the input files that have moved, so that their rows are not written twice."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import replace
from pathlib import PurePath

import pyarrow as pa
import xxhash

from hcrf import storage
from hcrf.data import Plan
from hcrf.data.arrays import strings
from hcrf.data.tables import listing
from hcrf.labelling.files import Drafts, read_blocks, read_parquet
from hcrf.labelling.folder import STAGING, Folder
from hcrf.labelling.manifest import Entry
from hcrf.labelling.work import REJECT_SCHEMA

log = logging.getLogger("hcrf")


def find_moves(
    earlier: Mapping[str, Entry], plan: Plan, fingerprints: Mapping[str, str]
) -> dict[str, str]:
    """Map each earlier file that has left the input to a new file with its content, if any."""
    present = {*fingerprints, *dict(plan.unreadable)}
    gone = {file: entry for file, entry in earlier.items() if file not in present}
    by_hash: dict[str | None, list[str]] = defaultdict(list)
    for file, entry in gone.items():
        by_hash[entry.fingerprint].append(file)
        by_hash[entry.content].append(file)
    sizes = {entry.size for entry in gone.values()}
    was_remote = any(map(storage.is_uri, gone))
    moves: dict[str, str] = {}
    for file in sorted(fingerprints.keys() - earlier.keys()) if gone else ():
        hashes = [plan.fingerprints[file]]
        crossed = (was_remote or storage.is_uri(file)) and plan.listed.get(file, -1) in sizes
        if crossed and hashes[0] not in by_hash:
            hashes = _hashes_in_other_stores(file)
        # A file with the same content may be read differently, as a renamed table is. It is then
        # labelled again. In another partition it holds other rows, such as another day's.
        alike = [old for h in hashes for old in by_hash.get(h, ()) if _same_partition(old, file)]
        found = [old for old in [*by_hash.get(fingerprints[file], ()), *alike] if old not in moves]
        if found:
            moves[found[0]] = file
    if moves:
        lines = [f"{old} is now {new}" for old, new in moves.items()]
        log.info("These files have moved, so their rows are not added again:\n%s", listing(lines))
    return moves


def _hashes_in_other_stores(file: str) -> list[str]:
    """Hash a file as hcrf does on a disk, and as S3 does if it was uploaded in one piece."""
    hashes = xxhash.xxh3_128(), hashlib.md5(usedforsecurity=False)
    for block in read_blocks(file):
        for each in hashes:
            each.update(block)
    return [each.hexdigest() for each in hashes]


def _same_partition(one: str, other: str) -> bool:
    first, second = (
        [name for name in PurePath(f).parent.parts if "=" in name] for f in (one, other)
    )
    return first == second


def readdress_rejects(folder: Folder, file: str, entry: Entry) -> Entry:
    """Stage a moved file's rejects again, so that they name the place where it is now."""
    name = strings([file.encode(errors="backslashreplace").decode()])[0]
    with Drafts(folder / STAGING, REJECT_SCHEMA) as drafts:
        for table in read_parquet(*(folder / stored.name for stored in entry.rejects)):
            drafts.write(table.set_column(0, "file", pa.repeat(name, len(table))))
    return replace(entry, rejects=drafts.written)
