"""The deployment files, as far as they can be checked with no Docker engine and no Kubernetes."""

import os
import re
import shlex
import shutil
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest
import typer
import yaml
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from hcrf.cluster import environment
from hcrf.tracking import store
from hcrf_jobs.main import app

ROOT = Path(__file__).parents[2]
DOCKERFILE = (ROOT / "infra/Dockerfile").read_text()
COMPOSE = ROOT / "infra/compose.yaml"
SERVICES = yaml.safe_load(COMPOSE.read_text())["services"]
MANIFESTS = [
    document
    for path in sorted(ROOT.glob("infra/kuberay/*.yaml"))
    for document in yaml.safe_load_all(path.read_text())
]
PINS = {
    canonicalize_name(name): version
    for name, version in (pin.split("==") for pin in (ROOT / "constraints.txt").read_text().split())
}


def values_of(tree, *keys):
    """Everything under one of the keys, at any depth."""
    if isinstance(tree, dict | list):
        for key, value in tree.items() if isinstance(tree, dict) else enumerate(tree):
            yield from [value] if key in keys else values_of(value, *keys)


def parse(arguments):
    command = typer.main.get_command(app).commands[arguments[0]]
    given = command.make_context(arguments[0], arguments[1:]).params
    return parse(list(given["command"])) if arguments[0] == "submit" else arguments[0]


def test_every_command_parses():
    found = values_of([SERVICES, MANIFESTS], "command", "args", "entrypoint")
    lines = [line if isinstance(line, str) else " ".join(line) for line in found]
    # Each $(...) of the shell becomes one word.
    ours = [re.sub(r"\$\(.*?\)", "X", line.removeprefix("exec ")) for line in lines]
    names = [parse(shlex.split(line)[1:]) for line in ours if line.startswith("hcrf ")]
    assert sorted(names) == ["label", "label", "promote", "train", "train"]
    with pytest.raises(Exception, match="--outt"):
        parse(["submit", "--", "train", "rows", "--outt", "model"])


def test_the_image_is_pinned_silent_and_not_root():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    for text in project["dependencies"] + project["optional-dependencies"]["server"]:
        needed = Requirement(text)
        assert PINS[canonicalize_name(needed.name)] in needed.specifier
    assert set(values_of(MANIFESTS, "rayVersion")) == {PINS["ray"]}
    images = {*values_of([SERVICES, MANIFESTS], "image"), *re.findall(r"FROM (\S+)", DOCKERFILE)}
    assert all(re.search(r":\d+\.\d+", image) for image in images)
    assert {image for image in images if "hcrf" in image} == {f"hcrf:{project['version']}"}

    variables = dict(re.findall(r'\b([A-Z_]+)="?([^\s"]*)', DOCKERFILE))
    wanted = environment.SILENT | store.SILENT | {"RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": None}
    assert {name: variables.get(name) for name in wanted} == wanted  # Nodes must reach each other.
    assert re.findall(r"^USER (.*)", DOCKERFILE, re.MULTILINE) == ["1000"]


def test_compose_listens_on_loopback_and_holds_no_secret():
    ports = [port for ports in values_of(SERVICES, "ports") for port in ports]
    assert ports and all(port.startswith("127.0.0.1:") for port in ports)
    binds = re.findall(r"ip\.bind=(\S+)", SERVICES["s3"]["command"])
    assert binds == ["127.0.0.1"] * 2  # Each also opens a gRPC port that asks for no keys.
    variables = [item for each in values_of(SERVICES, "environment") for item in each.items()]
    secrets = [value for name, value in variables if re.search("KEY|TOKEN|PASSWORD", name)]
    assert secrets and all(re.fullmatch(r"\$\{\w+:\?.*\}", value) for value in secrets)


@pytest.mark.skipif(not shutil.which("docker-compose"), reason="needs docker-compose")
def test_compose_accepts_the_file_only_with_its_secrets():
    secrets = dict.fromkeys(re.findall(r"\$\{(\w+):\?", COMPOSE.read_text()), "chosen")
    command = ["docker-compose", "--file", COMPOSE, "--profile", "jobs", "config", "--quiet"]
    bare = {"PATH": os.environ["PATH"]}
    subprocess.run(command, env=bare | secrets, check=True)
    assert subprocess.run(command, env=bare, capture_output=True).returncode


def test_kubernetes_accepts_the_core_kinds_and_the_pods_of_the_others(tmp_path):
    core = [document for document in MANIFESTS if not document["apiVersion"].startswith("ray.io")]
    pods = [
        {"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "ray"}, **template}
        for template in values_of([each for each in MANIFESTS if each not in core], "template")
    ]
    (tmp_path / "all.yaml").write_text(yaml.safe_dump_all(core + pods))
    command = [Path(sys.executable).with_name("kubernetes-validate"), "--strict", "all.yaml"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True)
    assert (done.returncode, done.stdout.count(" passed ")) == (0, 6), done.stdout
