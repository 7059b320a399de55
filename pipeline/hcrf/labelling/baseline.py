"""`--baseline`: finding the earlier night, and the rows to compare with it."""

import logging

from hcrf.drift.alarm import Alarm, compare_places, compare_sizes
from hcrf.drift.sample import from_files, merge
from hcrf.errors import InputError
from hcrf.labelling.folder import Folder, real_path
from hcrf.labelling.manifest import NAME, Manifest, read_manifest
from hcrf.labelling.request import Request
from hcrf.labelling.update import Outcome
from hcrf.storage import Location

log = logging.getLogger("hcrf")


def read_baseline(baseline: Location, out: Location | None) -> tuple[str | None, Manifest | None]:
    """`baseline` itself or, if it holds `out`, the last finished night there that sorts earlier."""
    folder = Folder(baseline)
    if manifest := read_manifest(folder / NAME):
        return folder.location, manifest
    if out is None or real_path(baseline) not in (real_path(out), real_path(out).parent):
        raise InputError(
            f"--baseline {baseline} holds no finished output of hcrf label: it has no {NAME}. "
            "Name an earlier night, or the folder that holds --out and the earlier nights."
        )
    if real_path(baseline) != real_path(out):
        earlier = [name for name in folder.sizes("") if name < real_path(out).name]
        for night in sorted(earlier, reverse=True):
            if manifest := read_manifest(folder / f"{night}/{NAME}"):
                return folder / night, manifest
    log.info("%s holds no earlier night, so there is nothing to compare with.", baseline)
    return None, None


def find_alarms(before: Manifest, outcome: Outcome, request: Request) -> list[Alarm]:
    """Files that the baseline also had are left out: they would dilute a change in the others."""
    after, fingerprints = outcome.manifest, request.fingerprints()
    known = {file: entry.fingerprint for file, entry in before.files.items()}
    new = {f for f in after.files if f in fingerprints and fingerprints[f] != known.get(f)}
    tonight = after.sources
    if len(new) < len(after.files):
        samples = (outcome.sample, outcome.fresh_sample)
        tonight = request.describe(merge(from_files(sample, new) for sample in samples), [])
    comparable = before.model["sha256"] == after.model["sha256"]
    if not comparable:
        log.info("The baseline has another model, so its labels are not compared.")
    alarms = [
        *compare_sizes(before.sources, after.sources),
        *compare_places(before.sources, tonight, labels=comparable),
    ]
    return sorted(alarms, key=lambda alarm: alarm.source or "")
