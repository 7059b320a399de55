import tempfile
from pathlib import Path

from benchmarks.corpora import arguments
from benchmarks.speed import commands, driver, gradient, relay, scale

PARTS = {
    "gradient": gradient.gradient,
    "train": commands.train,
    "segment": commands.segment,
    "label": commands.label,
    "start": commands.start,
    "growth": scale.growth,
    "large-train": scale.train,
    "large-label": scale.label,
    "driver": driver.driver,
    "relay": relay.relay,
}

options = arguments("Speed and memory beside CRFsuite.", list(PARTS))
for part in options.only:
    with tempfile.TemporaryDirectory() as work:
        PARTS[part](options.corpora, Path(work))
