"""The size of the scene and the way that its traffic goes.

They come from fixed frames of the shot, so a frame is the same whichever range it is rendered in.
"""

from dataclasses import dataclass, replace

import numpy as np

from wcrafter_addon.core.base.arrays import Array
from wcrafter_addon.core.shot import Shot

from ...base.images import ease, resize
from .footing import footings, step_frames

_SURVEYED = (0.1, 0.3, 0.5, 0.7, 0.9)  # shares of the shot; its ends may be fades
_DRIVING_HEIGHTS_A_SECOND, _STRAIGHT = (1.5, 3.5), (0.93, 0.99)
_DOUBT = (0.25, 0.75)  # a hint of a drive must not draw the ground out
_TRAFFIC_STEPS = 3  # a vehicle's travel is measured over this many of the footings' steps
_UNDER_WAY = (0.08, 0.16)  # that travel over its distance, which a parked one's errors stay under
_ONE_WAY = (0.35, 0.2)  # their travel across the road over that along it
_FEWEST_IN_TRAFFIC = 3  # fewer vehicles leave only their own tracks
_BEND_DEGREE, _BEND_POINTS, _BEYOND_M = 2, 32, 1000
_NEAR_TO_FAR, _FASTER_ONES = (20, 50, 86), 75  # percentiles of depths, and of travels
_STRIDE, _HINT_SIZE = 4, (32, 18)
_LOWEST_CAMERA_M = 0.1
_EMPTY_M = 50.0  # taken for the depth of a view of nothing but sky
_STEEP = 0.2  # the sine of the dip below which only a camera in the air sees far land
_FAR_FROM_THE_AIR = (0.05, 0.12)  # the mean of the shot's `far` hint down there


@dataclass(frozen=True)
class Road:
    origin: Array  # (2,) in the middle of a lane
    heading: Array  # (2,) the unit direction of the traffic
    bend: Array  # (2, count): rising distances along that, and how far aside the lane is at each
    has_lanes: float  # from 0 at a junction to 1 where all traffic keeps to that heading

    def place(self, position: Array) -> Array:
        """From planes of the world's x and y to those across the lane and along it."""
        (start_x, start_y), (ahead_x, ahead_y) = self.origin.tolist(), self.heading.tolist()
        x, y = position[0] - start_x, position[1] - start_y
        across, along = x * ahead_y - y * ahead_x, x * ahead_x + y * ahead_y
        if self.bend.size:
            across -= np.interp(along, *self.bend).astype(np.float32)
        return np.stack([across, along])


@dataclass(frozen=True)
class Layout:
    near_m: float  # a fifth of what is in view is nearer than this
    typical_m: float  # the median distance of what is in view
    far_m: float  # all but the most distant seventh of it is nearer than this
    driving: float  # from 0 to 1, as are the next two: how surely a vehicle carries the camera
    traffic: float  # how surely the paving is a road in use
    aerial: float  # how surely the camera is high in the air, whatever scale the solve assumed
    road: Road


def surveyed_frames(shot: Shot) -> list[int]:
    return sorted({shot.frames[round(share * (len(shot.frames) - 1))] for share in _SURVEYED})


def measure_layout(shot: Shot) -> Layout:
    numbers = surveyed_frames(shot)
    depths = np.concatenate([shot.geometry(number).depth[::_STRIDE, ::_STRIDE].ravel() for number in numbers])
    solid = depths[np.isfinite(depths)]
    near_m, typical_m, far_m = np.percentile(solid, _NEAR_TO_FAR).tolist() if solid.size else [_EMPTY_M] * 3
    driving, heading = _own_drive(shot)
    traffic, one_way, heading = (
        (driving, 1.0, heading) if driving > 0.5 else _others_drive(shot, numbers, heading)
    )
    road = Road(shot.cameras[0].position[:2], heading, np.zeros((2, 0)), one_way)
    road = _following_the_camera(shot, road) if driving > 0.5 else road
    aerial = ease(*_FAR_FROM_THE_AIR, float(np.median([_far_below(shot, number) for number in numbers])))
    return Layout(near_m, typical_m, far_m, driving, max(traffic, driving), aerial, road)


def _own_drive(shot: Shot) -> tuple[float, Array]:
    path = np.array([camera.position for camera in shot.cameras])
    travel = path[-1, :2] - path[0, :2] + (0, 1e-9)
    distance = float(np.linalg.norm(travel))
    straightness = distance / (float(np.linalg.norm(np.diff(path[:, :2], axis=0), axis=1).sum()) + 1e-6)
    heights_a_second = (
        distance * float(shot.fps) / len(path) / max(float(np.median(path[:, 2])), _LOWEST_CAMERA_M)
    )
    surely = ease(*_DRIVING_HEIGHTS_A_SECOND, heights_a_second) * ease(*_STRAIGHT, straightness)
    return ease(*_DOUBT, surely), travel / distance


def _following_the_camera(shot: Shot, straight: Road) -> Road:
    """The lane is the camera's own smoothed path, and goes straight on from its ends."""
    path = np.array([camera.position[:2] for camera in shot.cameras])
    across, along = straight.place(path.T[:, None])[:, 0]
    curve = np.polynomial.Polynomial.fit(along, across, min(_BEND_DEGREE, len(path) - 1))
    seen = np.linspace(along.min(), along.max(), _BEND_POINTS)
    places = np.array([seen[0] - _BEYOND_M, *seen, seen[-1] + _BEYOND_M])
    nearest = places.clip(seen[0], seen[-1])
    return replace(
        straight, bend=np.array([places, curve(nearest) + curve.deriv()(nearest) * (places - nearest)])
    )


def _others_drive(shot: Shot, numbers: list[int], otherwise: Array) -> tuple[float, float, Array]:
    """How surely vehicles are under way, how surely along one axis, and that axis."""
    step, moves, vehicles = step_frames(shot), [], set()
    for number in numbers:
        first = number - (number - shot.frames[0]) % step
        before, after = footings(shot, first), footings(shot, first + _TRAFFIC_STEPS * step)
        followed = [key for key, one in before.items() if one.kind == "vehicle" and key in after]
        moves += [(after[key].place - before[key].place)[:2] / before[key].distance_m for key in followed]
        vehicles.update(followed)
    if len(vehicles) < _FEWEST_IN_TRAFFIC:
        return 0.0, 0.0, otherwise
    _, (along, across), axes = np.linalg.svd(np.array(moves), full_matrices=False)
    under_way = ease(*_UNDER_WAY, float(np.percentile(np.linalg.norm(moves, axis=1), _FASTER_ONES)))
    return under_way, ease(*_ONE_WAY, across / (along + 1e-9)), axes[0]


def _far_below(shot: Shot, number: int) -> float:
    classes, camera = shot.classes(number), shot.camera(number).resized(_HINT_SIZE)
    rays = camera.rays() @ camera.rotation
    steep = rays[..., 2] < -_STEEP * np.linalg.norm(rays, axis=-1)
    return float((resize(classes.hint("far"), camera.size) * steep).mean()) if classes else 0.0
