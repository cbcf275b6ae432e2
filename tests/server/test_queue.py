import subprocess
import sys

import pytest

from wcrafter_server.service import jobs
from wcrafter_server.service.jobs import JobQueue, NoSuchJob, QueueFull


def submit(queue, name, lane="main"):
    return queue.submit("render", {"output": name}, lane, None).id


def test_a_full_lane_refuses_but_previews_still_get_in(tmp_path):
    queue = JobQueue(tmp_path)
    for number in range(jobs.MAX_WAITING):
        submit(queue, str(number))
    with pytest.raises(QueueFull):
        submit(queue, "one more")
    assert queue.status(submit(queue, "still", "preview")).state == "queued"


def test_only_the_latest_ended_jobs_are_remembered(tmp_path, monkeypatch):
    monkeypatch.setattr(jobs, "MAX_REMEMBERED", 2)
    queue = JobQueue(tmp_path)
    long = submit(queue, "long")
    running = queue.start_next("main", 0)
    previews = [submit(queue, str(number), "preview") for number in range(3)]
    for _ in previews:
        queue.end(queue.start_next("preview", 0), "done")
    queue.end(running, "done", result={"output": "long"})
    assert {file.stem for file in tmp_path.iterdir()} == {long, previews[-1]}
    assert JobQueue(tmp_path).status(long).result == {"output": "long"}
    with pytest.raises(NoSuchJob):
        queue.status(previews[0])


def test_a_job_that_keeps_bringing_the_server_down_is_given_up(tmp_path):
    queue = JobQueue(tmp_path)
    deadly, innocent = submit(queue, "a"), submit(queue, "b")
    (tmp_path / "0000.json").write_text("{ cut off")
    for _ in range(jobs.MAX_STARTS):
        assert queue.start_next("main", 0).status.id == deadly
        queue = JobQueue(tmp_path)
    assert queue.status(deadly).state == "failed"
    assert queue.start_next("main", 0).status.id == innocent


def test_what_a_dead_client_left_to_a_new_server_gives_way_to_new_work(tmp_path):
    with subprocess.Popen([sys.executable, "-c", ""]) as crashed:
        pass
    earlier = JobQueue(tmp_path)
    leftover = earlier.submit("render", {"output": "old"}, "main", crashed.pid).id
    running = earlier.start_next("main", 0)
    behind = submit(earlier, "behind")
    assert not earlier.should_give_way(running)  # a script may submit a job and end
    earlier.cancel(behind)

    queue = JobQueue(tmp_path)
    running = queue.start_next("main", 0)
    assert not queue.should_give_way(running)
    new = submit(queue, "new")
    assert queue.should_give_way(running)
    queue.put_back(running)
    assert [queue.start_next("main", 0).status.id for _ in range(2)] == [new, leftover]
