import pytest

from tests.synthetic import camera_at, make_shot


@pytest.fixture(scope="module")
def sky(tmp_path_factory):
    """A locked-off camera with nothing in view."""
    return make_shot(tmp_path_factory.mktemp("sky") / "shot", [camera_at()] * 40, ground=False)


@pytest.fixture(scope="module")
def street(tmp_path_factory):
    """A walk past a block, with a roof 2.5 m up on the left."""
    cameras = [camera_at((0, 0.05 * index, 1.6), size=(320, 180)) for index in range(24)]
    boxes = [((2, 8, 0), (5, 12, 1)), ((-6, 7, 2.5), (-1, 14, 2.7))]
    return make_shot(tmp_path_factory.mktemp("street") / "shot", cameras, boxes)
