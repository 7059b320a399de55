"""Real servers on loopback, and a record of what a command does on the network."""

import ipaddress
import logging
import os
import re
import shutil
import socket
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path

import psutil

from hcrf.cluster import environment
from hcrf.cluster.ray.connection import loopback_only
from hcrf.cluster.ray.internals import reload_token

REPOSITORY = Path(__file__).parents[2]

# A killed node is noticed in a second or two, and one on a busy machine is not taken for dead.
QUICK_HEALTH_CHECKS = {
    "health_check_initial_delay_ms": 0,
    "health_check_period_ms": 300,
    "health_check_timeout_ms": 20_000,
    "health_check_failure_threshold": 3,
}


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return server.getsockname()[1]


def wait_until(condition, seconds=60):
    deadline = time.monotonic() + seconds
    while not (result := condition()):
        assert time.monotonic() < deadline, "The condition never held."
        time.sleep(0.05)
    return result


def still_running(processes):
    running = []
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            if process.is_running() and process.status() != psutil.STATUS_ZOMBIE:
                running.append(process)
    return running


def kill(processes):
    for process in processes:
        with suppress(psutil.NoSuchProcess):
            process.kill()


class RayNodes:
    """A running cluster. `address` is for `--address`, `dashboard` for `submit`."""

    def __init__(self, cluster):
        self._cluster = cluster
        self.head, self.address = cluster.head_node, cluster.address
        self.dashboard = f"http://{cluster.head_node.webui_url}"

    @property
    def nodes(self):
        """The nodes other than the head."""
        return sorted(self._cluster.worker_nodes, key=lambda node: node.node_id)

    def add_node(self, cpus=1):
        return self._cluster.add_node(num_cpus=cpus)

    def processes(self, node):
        """A node's daemons and workers."""
        daemons = [info.process for infos in node.all_processes.values() for info in infos]
        roots = [psutil.Process(daemon.pid) for daemon in daemons if daemon.poll() is None]
        return [process for root in roots for process in (root, *root.children(recursive=True))]

    def all_processes(self):
        return [each for node in self._cluster.list_all_nodes() for each in self.processes(node)]

    def kill_node(self, node):
        kill(self.processes(node))
        self._cluster.remove_node(node, allow_graceful=False)

    def shutdown(self):
        kill(self.all_processes())
        self._cluster.shutdown()


@contextmanager
def ray_cluster(cpus=(1, 1), system_config=QUICK_HEALTH_CHECKS):
    """A private cluster with a dashboard and a token: a head, then a node for each further count.

    Inside the block this process and its children have the token and a private HOME. The nodes
    inherit the environment, so open `s3_server` first.
    """
    home = environment.make_private_home()
    variables = {**environment.private_client(), **environment.private_server(home)}
    # Workers import the tests' own classes, and hcrf from this copy of the repository.
    folders = (REPOSITORY, REPOSITORY / "pipeline", REPOSITORY / "jobs")
    variables["PYTHONPATH"] = os.pathsep.join(map(str, folders))
    variables["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), os.environ["PATH"]])
    with ExitStack() as stack:
        stack.callback(shutil.rmtree, home, ignore_errors=True)
        stack.callback(reload_token)
        stack.enter_context(loopback_only(variables))

        from ray._private.utils import write_ray_address
        from ray.cluster_utils import Cluster

        (home / "ray").mkdir()
        cluster = Cluster(shutdown_at_exit=True)
        stack.callback(cluster.shutdown)
        cluster.add_node(
            num_cpus=cpus[0],
            temp_dir=str(home),
            include_dashboard=True,
            dashboard_host="127.0.0.1",
            dashboard_port=free_port(),
            dashboard_agent_listen_port=free_port(),
            _system_config=dict(system_config),
        )
        # As `ray start` does. Without it, a submitted job joins any Ray on this machine.
        write_ray_address(cluster.address, str(home))
        nodes = RayNodes(cluster)
        stack.callback(nodes.shutdown)
        for count in cpus[1:]:
            nodes.add_node(count)
        yield nodes


@contextmanager
def s3_server(bucket="hcrf", refuse=lambda request: None):
    """Run moto's S3, point this process and its children at it, and yield `s3://BUCKET`.

    `refuse` sees each request, and may return an HTTP status with which to fail it.
    """
    import pyarrow.fs
    from moto.server import create_backend_app
    from werkzeug import Request, Response
    from werkzeug.serving import make_server

    moto = create_backend_app("s3")

    @Request.application
    def application(request):
        status = refuse(request)
        return Response(status=status) if status else moto

    logging.getLogger("werkzeug").setLevel(logging.ERROR)
    server = make_server("127.0.0.1", 0, application, threaded=True)
    threading.Thread(target=server.serve_forever, args=[0.02], daemon=True).start()
    endpoint = f"http://127.0.0.1:{server.port}"
    variables = {name: None for name in os.environ if name.startswith("AWS_")} | {
        "AWS_ENDPOINT_URL": endpoint,
        "AWS_ACCESS_KEY_ID": "test-key",
        "AWS_SECRET_ACCESS_KEY": "test-secret",
        "AWS_REGION": "us-east-1",
        "AWS_EC2_METADATA_DISABLED": "true",
    }
    try:
        with environment.overridden(variables):
            system = pyarrow.fs.S3FileSystem(endpoint_override=endpoint, allow_bucket_creation=True)
            system.create_dir(bucket)
            system.delete_dir_contents(bucket)  # moto's buckets last as long as this process.
            yield f"s3://{bucket}"
    finally:
        server.shutdown()


@dataclass
class NetworkUse:
    """A finished command, and the IP addresses that its processes bound or contacted."""

    returncode: int
    stdout: str
    stderr: str
    addresses: set

    @property
    def outside(self):
        """The addresses other than loopback, including the wildcard of an open listener."""
        parsed = map(ipaddress.ip_address, self.addresses)
        return {str(ip) for ip in parsed if not (getattr(ip, "ipv4_mapped", 0) or ip).is_loopback}


def watch_network(command, **popen_options):
    """Run a command to its end. strace sees every call; without it, psutil takes samples."""
    with tempfile.TemporaryDirectory() as folder:
        trace, out, err = (Path(folder, name) for name in ("trace", "out", "err"))
        strace = ["strace", "-f", "--seccomp-bpf", "-qq", "-s0", "-o", trace]
        strace += ["-e", "trace=bind,connect,sendto", "-e", "signal=none"]
        traced = _works([*strace, "true"])
        with out.open("w") as stdout, err.open("w") as stderr:
            full = [*strace, *command] if traced else command
            process = psutil.Popen(full, stdout=stdout, stderr=stderr, **popen_options)
            try:
                addresses = set() if traced else _sample_addresses(process)
                returncode = process.wait(600)
            except BaseException:
                kill([*process.children(recursive=True), process])
                raise
        if traced:
            addresses = _traced_addresses(trace.read_text())
        return NetworkUse(returncode, out.read_text(), err.read_text(), addresses)


def _works(command):
    return shutil.which(command[0]) and subprocess.run(command, capture_output=True).returncode == 0


def _traced_addresses(trace):
    return set(re.findall(r'(?:inet_addr\(|inet_pton\(AF_INET6, )"([^"]+)"', trace))


def _sample_addresses(root):
    addresses = set()
    while root.poll() is None:
        with suppress(psutil.Error):
            for process in (root, *root.children(recursive=True)):
                for link in process.net_connections("inet"):
                    addresses.update(end.ip for end in (link.laddr, link.raddr) if end)
        time.sleep(0.05)
    return addresses
