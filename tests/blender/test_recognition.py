import bpy
import numpy as np
import pytest

from tests.blender.scenes import BOXES, files_in, filmed_shot
from tests.blender.test_panels import draw_everything
from tests.server.mock_hub import empty_cache, mock_hub
from tests.synthetic import trace_depth
from wcrafter_addon.blender import api
from wcrafter_addon.blender.jobs.preview import preview_plan
from wcrafter_addon.blender.session import SESSION
from wcrafter_addon.core.client.managed_server import SERVER


@pytest.fixture
def fresh_server(enabled):
    """It takes the test's environment, and no later test meets it."""
    SERVER.stop()
    yield
    SERVER.stop()


def test_a_shot_made_with_no_server_is_recognised_by_a_preview_that_shows(
    recognition, fresh_server, empty, project
):
    true = filmed_shot(project, count=2)
    np.savez(
        project / "depth.npz",
        depth=[trace_depth(camera, BOXES).clip(0, 500) for camera in true.cameras],
        extrinsics=[camera.world_to_camera[:3] for camera in true.cameras],
        intrinsics=[camera.intrinsics for camera in true.cameras],
    )
    shot = api.import_npz(project / "depth.npz", true.footage)
    before, stages = files_in(shot.folder), set()
    first = preview_plan(empty)[0]
    first.wait(empty, lambda stage, done: stages.add(stage))

    assert (first.quiet, preview_plan(empty)[0].quiet) == (False, True)
    assert "Loading recognition" in stages
    assert api.render(engine="physical")["shot"]["recognition"]["head"]
    assert (shot.is_recognised, files_in(shot.folder)) == (False, before)


@pytest.mark.networks
def test_weights_are_fetched_only_with_online_access(fresh_server, empty, project, monkeypatch):
    monkeypatch.delenv("WCRAFTER_RECOGNITION")
    shot = filmed_shot(project, count=3, classes=None)
    with mock_hub() as (url, requests):
        empty_cache(monkeypatch, project, url)
        api.open_shot(shot.folder)
        api.preview()
        assert SESSION.problem.operator == "extensions.userpref_allow_online"
        assert "geometry alone" in SESSION.problem.message
        assert "online access is off" in SESSION.problem.message
        empty.frame_end = 2
        with pytest.raises(RuntimeError, match="untick Shot > Recognition"):
            bpy.ops.wcrafter.render_take()
        assert "recognition" in draw_everything()
        bpy.ops.wcrafter.skip_recognition()
        assert api.render(engine="physical")["warnings"] == []
        api.solve(shot.footage, frames="1", recognition=True, fetch=True)
        assert "downloads_off" in empty.wcrafter.shot.fixes
        assert requests == []

        monkeypatch.setattr(bpy.context.preferences.system, "use_online_access", True)
        with pytest.raises(api.WCrafterError):  # the mock's bytes are no networks
            api.solve(shot.footage, frames="1", recognition=True)
        assert sum(each.method == "GET" and "/resolve/" in each.path for each in requests) == 6
