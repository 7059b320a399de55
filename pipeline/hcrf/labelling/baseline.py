"""Finds the earlier night that `--baseline` names, and compares the new rows with it."""

import logging
from dataclasses import dataclass

from hcrf.data.sampling import MAX_SOURCES
from hcrf.drift.alarm import Alarm
from hcrf.drift.detectors import compare_source
from hcrf.errors import InputError
from hcrf.labelling.folder import Folder, real_path
from hcrf.labelling.manifest import NAME, DamagedError, Manifest
from hcrf.storage import Location

log = logging.getLogger("hcrf")


@dataclass(frozen=True)
class Baseline:
    location: str
    manifest: Manifest


def read_baseline(baseline: Location | None, out: Location | None) -> Baseline | None:
    """Read `baseline`. If it holds `out`, read the last finished night there that sorts earlier."""
    if baseline is None:
        return None
    folder = Folder(baseline)
    if out is not None and real_path(baseline) == real_path(out):
        candidates = [folder]
    elif manifest := folder.find_manifest():
        return Baseline(folder.location, manifest)
    elif out is not None and real_path(baseline) == real_path(out).parent:
        earlier = [name for name in folder.sizes("") if name < real_path(out).name]
        candidates = [Folder(folder / night) for night in sorted(earlier, reverse=True)]
    else:
        raise InputError(
            f"--baseline {baseline} holds no finished output of hcrf label: it has no {NAME}. "
            "Name an earlier night, or the folder that holds --out and the earlier nights."
        )
    for night in candidates:
        try:
            if manifest := night.find_manifest():
                return Baseline(night.location, manifest)
        except DamagedError as error:
            log.warning("%s It cannot serve as the baseline.", error)
    log.info("%s holds no earlier night, so there is nothing to compare with.", baseline)
    return None


def find_alarms(before: Manifest, after: Manifest) -> list[Alarm]:
    """Compare each source's latest night with the baseline's; see `describe_night`."""
    comparable = before.model["sha256"] == after.model["sha256"]
    if not comparable:
        log.info("The baseline has another model, so its labels are not compared.")
    last, tonight = (
        max((s.get("date", "") for s in m.sources.values()), default="") for m in (before, after)
    )
    alarms: list[Alarm] = []
    for name, old in sorted(before.sources.items()):
        new = after.sources.get(name)
        if new and "" < new.get("date", "") == last < tonight:
            new = None  # It was in the last dated folder, and is not in tonight's.
        elif new and {**new, "rows": 0} == {**old, "rows": 0}:
            continue  # It has no new rows.
        if new or len(after.sources) < MAX_SOURCES:  # Otherwise it may only have gone uncounted.
            alarms += compare_source(name, old, new, comparable)
    return alarms
