"""A batch's workers on a Ray cluster whose nodes all see the same files under the same paths."""

import json
import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from wcrafter_addon.core.base.errors import Cancelled, WCrafterError
from wcrafter_addon.core.base.home import home
from wcrafter_addon.core.base.release import release

from ..base.console import say
from .plan import WORK, BatchPlan, BatchTask
from .runners import LocalRunner, Outcome, Runner, failure

CORES_A_WORKER = 2  # without GPUs
POLL_S = 0.5


class NodeWorker:
    """The actor. Its child process does the work, as in a local batch, and ends when the actor does."""

    def __init__(self, driver_release: str, output: str) -> None:
        self._driver_release, self._output = driver_release, output
        if gpu := os.environ.get("CUDA_VISIBLE_DEVICES"):
            # .blend files go through a server, and each GPU needs its own.
            os.environ["WCRAFTER_HOME"] = str(home() / f"{socket.gethostname()}-gpu-{gpu}")
        self._runner = LocalRunner()

    def ping(self) -> None:
        pass

    def run(self, task_json: str) -> str:
        node = f"The node {socket.gethostname()}"
        if release() != self._driver_release:
            outcome = failure("failed", f"{node} has WCrafter {release()}, not {self._driver_release}.")
        elif not Path(self._output, WORK).is_dir():
            outcome = failure("failed", f"{node} does not see {self._output}. Use shared storage.")
        else:
            outcome = self._runner.run(BatchTask.from_json(json.loads(task_json)))
        return json.dumps(outcome)


class RayRunner:
    def __init__(self, ray: Any, plan: BatchPlan, resources: dict[str, float]) -> None:
        actor_class = ray.remote(NodeWorker).options(scheduling_strategy="SPREAD", **resources)
        self._ray, self._new_actor = ray, lambda: actor_class.remote(release(), str(plan.output))
        self._calling, self._closed = threading.Lock(), False
        self._replace_actor()

    def is_ready(self) -> bool:
        """An actor with no node to run on waits for one, and takes no task meanwhile."""
        with self._while_open():
            try:
                self._ray.get(self._placed, timeout=POLL_S)
            except self._ray.exceptions.GetTimeoutError:
                return False
            except self._ray.exceptions.RayActorError as error:
                if getattr(error, "actor_init_failed", False):
                    raise WCrafterError(f"A worker could not start: {str(error).splitlines()[-1]}") from None
                self._replace_actor()
                return False
        return True

    def run(self, task: BatchTask) -> Outcome:
        with self._while_open():
            outcome = self._actor.run.remote(json.dumps(task.to_json()))
        while True:
            with self._while_open(), suppress(self._ray.exceptions.GetTimeoutError):
                try:
                    return dict(json.loads(self._ray.get(outcome, timeout=POLL_S)))
                except self._ray.exceptions.RayActorError:
                    self._replace_actor()
                    return failure("lost", "The worker's node was lost.")

    def close(self) -> None:
        """Waits for the runner's thread to leave Ray, which crashes if it is shut down under a call."""
        self._closed = True
        with self._calling:
            pass

    @contextmanager
    def _while_open(self) -> Iterator[None]:
        with self._calling:
            if self._closed:
                raise Cancelled
            yield

    def _replace_actor(self) -> None:
        self._actor = self._new_actor()
        self._placed = self._actor.ping.remote()


@contextmanager
def ray_runners(address: str, plan: BatchPlan, count: int | None) -> Iterator[list[Runner]]:
    _refuse_unreachable(address)
    os.environ["RAY_USAGE_STATS_ENABLED"] = "0"
    os.environ["RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER"] = "1"
    try:
        import ray
    except ImportError:
        raise WCrafterError("--ray needs Ray: pip install '.[ray]' in WCrafter's folder.") from None
    ray.init(address, log_to_driver=False, logging_level="ERROR")
    runners: list[RayRunner] = []
    try:
        nodes = [node["Resources"] for node in ray.nodes() if node["Alive"]]
        resources, room = places(nodes, wants_gpu=plan.tasks[0][0].spec.engine != "physical")
        if not room:
            raise WCrafterError(f"The Ray cluster at {address} has no cores to work on.")
        count = min(count or room, plan.task_count)
        say(f"Workers: {count}, on a cluster of {len(nodes)} nodes.")
        runners += [RayRunner(ray, plan, resources) for _ in range(count)]
        yield list(runners)
    finally:
        for runner in runners:
            runner.close()
        ray.shutdown()


def places(nodes: list[dict[str, float]], wants_gpu: bool) -> tuple[dict[str, float], int]:
    """What each worker reserves, and how many the nodes have room for."""
    if wants_gpu and (gpus := sum(int(node.get("GPU", 0)) for node in nodes)):
        return {"num_gpus": 1}, gpus
    cores = min(CORES_A_WORKER, max(node.get("CPU", 0) for node in nodes)) or 1
    return {"num_cpus": cores}, sum(int(node.get("CPU", 0) // cores) for node in nodes)


def _refuse_unreachable(address: str) -> None:
    """Ray itself would keep trying for many minutes."""
    try:
        parts = urlsplit(f"//{address}")
        if not parts.hostname or not parts.port:
            raise ValueError
        socket.create_connection((parts.hostname, parts.port), timeout=10).close()
    except ValueError:
        raise WCrafterError(f"--ray takes the head node's HOST:PORT, not {address!r}.") from None
    except OSError as error:
        raise WCrafterError(f"No Ray cluster answers at {address}: {error.strerror or error}.") from None
