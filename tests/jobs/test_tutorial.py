import os
import re
import subprocess
import sys
from pathlib import Path

import pyarrow.parquet as pq
import pytest

TUTORIAL = Path(__file__).parents[2] / "docs" / "tutorial.md"

pytestmark = pytest.mark.usefixtures("tracked")


def labels(folder):
    rows = pq.read_table(folder)["fields"].to_pylist()
    return [[field["label"] for field in row] for row in rows]


def test_the_tutorial_runs_as_printed():
    blocks = re.findall(r"```sh\n(.*?)```", TUTORIAL.read_text("utf-8"), re.DOTALL)
    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    done = subprocess.run(
        ["sh", "-ec", "".join(blocks)],
        capture_output=True,
        encoding="utf-8",
        env=os.environ | {"PATH": path, "HCRF_TRACK": "0"},
    )
    assert done.returncode == 0 and "Warning" not in done.stderr, done.stderr
    assert [row[:2] + row[3:] for row in labels("labelled")] == [
        ["City", "Sky", "Temp", "Humidity"]
    ] * 6
    assert labels("relabelled") == [["City", "Sky", "Wind", "Temp", "Humidity"]] * 6
    assert '"7 mph" is Wind' in done.stdout
