"""The commands for work in bulk: batches, the server and the cache."""

from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

from typer import Argument, Exit, Option

from wcrafter_addon.core.base.errors import WCrafterError

if TYPE_CHECKING:
    from wcrafter_addon.core.client import Client


def batch(
    job_file: Annotated[Path, Argument(metavar="JOBS.toml", help="The shots, presets, seeds and sweeps.")],
    workers: Annotated[
        int | None, Option(metavar="N", min=1, max=1024, help="Takes at once. Default: 1, or what Ray has.")
    ] = None,
    ray: Annotated[str | None, Option(metavar="ADDRESS", help="Run on this Ray cluster: HOST:PORT.")] = None,
    dry_run: Annotated[bool, Option("--dry-run", help="Check the file and list its takes.")] = False,
    overwrite: Annotated[
        bool, Option("--overwrite", help="Replace outputs whose footage or settings have changed.")
    ] = False,
    no_recognition: Annotated[
        bool, Option("--no-recognition", help="Work from geometry alone, in every shot.")
    ] = False,
) -> None:
    """Render many shots by presets, seeds and sweeps. A rerun does only what is missing."""
    from ..batch.plan import read_plan
    from ..batch.run import run_batch

    plan = read_plan(job_file, overwrite, not no_recognition)
    if dry_run:
        from ..batch.tasks import foreseen_failures

        print(*(task.title for tasks in plan.tasks for task in tasks), sep="\n")
        if failures := foreseen_failures(plan):
            causes = " ".join(list(dict.fromkeys(failures.values()))[:5])
            raise WCrafterError(f"{len(failures)} of {plan.task_count} takes would fail. {causes}")
    elif not run_batch(plan, workers, ray):
        raise Exit(1)


def serve(
    port: Annotated[
        int | None,
        Option(min=0, max=65535, metavar="N", help="Default: 8747, or a free one if that is busy."),
    ] = None,
    keep_models: Annotated[
        float, Option(min=0, metavar="MINUTES", help="Give the GPU back after so long without a job.")
    ] = 15,
    held_by: Annotated[
        int | None, Option(min=1, metavar="PID", help="Stop when this process and all later clients have.")
    ] = None,
    stop: Annotated[bool, Option("--stop", help="Stop the running server instead.")] = False,
) -> None:
    """Run the local server that Blender sends its jobs to."""
    if stop:
        _running_server().stop()
        return
    from ..service import serving

    with suppress(KeyboardInterrupt):
        serving.serve(port, held_by, keep_models * 60)


def jobs(
    cancel: Annotated[str | None, Option(metavar="ID", help="Cancel this job.")] = None,
    free_gpu: Annotated[bool, Option("--free-gpu", help="Unload the server's models.")] = False,
) -> None:
    """List the running server's jobs."""
    client = _running_server()
    if cancel:
        client.cancel(cancel)
    if free_gpu:
        client.free_gpu()
    statuses = client.jobs()
    for status in [job for job in statuses if job.ended][-10:] + [job for job in statuses if not job.ended]:
        doing = f"{status.stage}: {status.done:.0%}" if status.state == "running" else status.error
        print(f"{status.id}  {status.state:<9}  {doing}".rstrip())


def cache(clear: Annotated[bool, Option("--clear", help="Evict all that is not in use.")] = False) -> None:
    """Show the size of the cache of solves and anchors."""
    from wcrafter_addon.core.base.home import cache_folder

    from ..base.cache import limit_bytes, trim

    limit = limit_bytes()
    print(f"{cache_folder()} holds {trim(-1 if clear else limit) / 1e9:.2f} of {limit / 1e9:g} GB.")


def _running_server() -> "Client":
    from wcrafter_addon.core.client import Client

    if client := Client.find():
        return client
    raise WCrafterError("No server is running.")
