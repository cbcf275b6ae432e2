import os
import socket
import sys
from importlib.util import find_spec

from tests.conftest import ROOT, require
from tests.server.helpers import digests, has_namespaces, in_namespace, wcrafter
from wcrafter_server.batch.cluster import places

# Left to itself, Ray reports its use and probes a public address to learn its own.
OFFLINE = {"RAY_USAGE_STATS_ENABLED": "0", "RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER": "0"}


def job_file(folder, street):
    folder.mkdir()
    text = f"""
        output = "out"
        presets = ["rain-heavy", "snow-heavy"]
        seeds = [1, 2, 3, 4]
        [[shots]]
        footage = '{street.footage}'
        [[shots]]
        footage = '{street.folder}'
    """
    (folder / "jobs.toml").write_text(text)
    return folder / "jobs.toml"


def test_two_nodes_give_the_same_files_as_one_machine_though_one_is_killed(street, tmp_path):
    require(find_spec("ray") and has_namespaces(), "Ray, and Linux namespaces to keep it off the network")
    # Ray's files go on a disk of its own, and its processes end with their namespace.
    script = 'ip link set lo up; mount -t tmpfs tmpfs /dev/shm; RAY_TMPDIR=/dev/shm "$@"'
    cluster = [sys.executable, "-m", "tests.server.ray_cluster", job_file(tmp_path / "ray", street)]
    flags = ["--net", "--mount", "--pid", "--kill-child", "--mount-proc"]
    ran = in_namespace(flags, script, *cluster, cwd=ROOT, env=os.environ | OFFLINE, timeout=400)
    assert ran.returncode == 0, ran.stderr
    assert "Workers: 2, on a cluster of 2 nodes" in ran.stderr
    assert ran.stderr.count("node was lost. Trying it again") == 1

    assert wcrafter("batch", job_file(tmp_path / "local", street)) == 0
    on_ray, local = (digests(tmp_path / name / "out") for name in ("ray", "local"))
    assert len(local) == 96
    assert on_ray == local
    assert set(digests(tmp_path / "ray/out", "**/*")) == set(digests(tmp_path / "local/out", "**/*"))


def test_there_is_a_worker_for_each_gpu_or_else_for_two_cores():
    nodes = [{"CPU": 9, "GPU": 2}, {"CPU": 4}, {}]
    assert places(nodes, wants_gpu=True) == ({"num_gpus": 1}, 2)
    assert places(nodes, wants_gpu=False) == ({"num_cpus": 2}, 6)
    assert places([{"CPU": 1}, {"CPU": 1}], wants_gpu=True) == ({"num_cpus": 1}, 2)


def test_an_address_with_no_cluster_is_refused_at_once(street, tmp_path, capsys):
    with socket.socket() as unused:
        unused.bind(("127.0.0.1", 0))
        address = f"127.0.0.1:{unused.getsockname()[1]}"
        assert wcrafter("batch", job_file(tmp_path / "jobs", street), "--ray", address) == 1
    assert "No Ray cluster answers" in capsys.readouterr().err
