"""A real Ray cluster and a real S3 server, both on loopback."""

import json
import os
import secrets
import socket
import subprocess
import sys
import tempfile
from contextlib import contextmanager, suppress
from pathlib import Path

import psutil


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def kill_family(process):
    with suppress(psutil.Error):
        for member in [*process.children(recursive=True), process]:
            with suppress(psutil.Error):
                member.kill()


@contextmanager
def s3_server():
    """Yields the environment that points fsspec at it. It has one bucket, `bucket`."""
    import s3fs
    from moto.server import ThreadedMotoServer

    server = ThreadedMotoServer("127.0.0.1", port := free_port(), verbose=False)
    server.start()
    url = f"http://127.0.0.1:{port}"
    try:
        s3fs.S3FileSystem(key="test", secret="test", endpoint_url=url).mkdir("bucket")
        yield {
            "AWS_ENDPOINT_URL": url,
            "AWS_ACCESS_KEY_ID": "test",
            "AWS_SECRET_ACCESS_KEY": "test",
            "AWS_DEFAULT_REGION": "us-east-1",
            "AWS_EC2_METADATA_DISABLED": "true",
        }
    finally:
        server.stop()


_CLUSTER = """
import json, signal
from ray.cluster_utils import Cluster

cluster = Cluster()
small = {"num_gpus": 0, "object_store_memory": 300_000_000}
cluster.add_node(num_cpus=0, include_dashboard=False, **small)
workers = [cluster.add_node(num_cpus=1, **small) for _ in range(2)]
raylets = [worker.all_processes["raylet"][0].process.pid for worker in workers]
print(json.dumps([cluster.address, raylets]), flush=True)
signal.pause()
"""


@contextmanager
def ray_cluster(environment):
    """A head with no cores, and two worker nodes with one each.

    Yields the environment for a driver, and the workers' processes.
    """
    from huggingface_hub.constants import HF_HUB_CACHE

    with tempfile.TemporaryDirectory() as home:
        # Without this file the head asks cloud metadata addresses where it runs, even with usage
        # statistics off. The variable about Windows keeps Ray on loopback on any system.
        (Path(home) / "ray_bootstrap_config.yaml").write_text("provider: {type: local}\n")
        environment = os.environ | environment
        environment.update(
            HOME=home,
            HF_HUB_CACHE=HF_HUB_CACHE,
            RAY_TMPDIR=home,
            RAY_AUTH_MODE="token",
            RAY_AUTH_TOKEN=secrets.token_hex(32),
            RAY_USAGE_STATS_ENABLED="0",
            RAY_health_check_period_ms="500",
            RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER="0",
        )
        command = [sys.executable, "-c", _CLUSTER]
        cluster = psutil.Popen(command, env=environment, stdout=subprocess.PIPE)
        try:
            address, raylets = json.loads(cluster.stdout.readline())
            yield environment | {"RAY_ADDRESS": address}, list(map(psutil.Process, raylets))
        finally:
            kill_family(cluster)
