"""The examples of docs/dataframes.md, run as they are printed."""

import re
import subprocess
import sys
from pathlib import Path

import pytest

from hcrf.demonstrating.tables import SCHEMA, tables

PAGE = (Path(__file__).parents[3] / "docs" / "dataframes.md").read_text("utf-8")


def test_every_library_gives_the_same_typed_table(nodes, monkeypatch):
    Path("hcrf-demo/sites").mkdir(parents=True)
    Path("hcrf-demo/schema.toml").write_text(SCHEMA, "utf-8")
    Path("hcrf-demo/sites/north.csv").write_text(tables()["north"], "utf-8")
    monkeypatch.setenv("RAY_ADDRESS", nodes.address)
    program = "".join(re.findall(r"```python\n(.*?)```", PAGE, re.DOTALL))
    done = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True)
    assert done.returncode == 0, done.stderr
    means = [float(mean) for mean in re.findall(r"^mean (\S+)$", done.stdout, re.MULTILINE)]
    degrees = [int(number) for number in re.findall(r"(\d+)°F", tables()["north"])]
    assert means == pytest.approx([(sum(degrees) / len(degrees) - 32) / 1.8] * 4)
