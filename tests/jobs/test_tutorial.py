"""The manual's examples, run as they are printed."""

import os
import re
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq

DOCS = Path(__file__).parents[2] / "docs"


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", (DOCS / page).read_text("utf-8"), re.DOTALL)


def run_tutorial():
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    command = ["sh", "-ec", "".join(blocks("tutorial.md", "sh"))]
    done = subprocess.run(
        command, capture_output=True, encoding="utf-8", env=os.environ | {"PATH": path}
    )
    assert done.returncode == 0 and "Warning" not in done.stderr, done.stderr
    return done.stdout


def test_the_tutorial_runs_as_printed():
    output = run_tutorial()
    assert "left alone" in output and output.endswith(blocks("tutorial.md", "text")[-1])
    after = pq.read_table("table").to_pylist()
    assert None not in [row[name] for row in after for name in ("City", "Temperature", "Day")]
    assert {key for row in after for key, _ in row["unlabelled"]} == {"Sensor", "v1"}
