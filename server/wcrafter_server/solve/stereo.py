"""A keyframe's depth, from optical flow to frames before and after it.

Each other frame is first warped by the depth known so far, starting from the ground. Flow then has only the
remainder to find, and where it finds nothing, as on bare asphalt, the ground stays.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import cv2
import numpy as np

from wcrafter_addon.core.arrays import Array, smoothstep
from wcrafter_addon.core.camera import Camera
from wcrafter_addon.core.planes import Plane

from .imaging import blur, colour_distance, disc, inside, matches, pixel_grid, sample
from .lens import triangulate
from .movers import among_like_colours
from .sky import sky_mask, sky_seeds
from .tracks import Tracks
from .views import Layers, View

PARALLAX_PX = (5, 15, 45)  # of the nearer half of the scene, at each round
FLOW_ERROR_PX = 0.25


@dataclass(frozen=True)
class _Match:
    """What one other frame says of each pixel. The last three are inf where it cannot say."""

    nearness: Array
    information: Array  # 1 / variance
    stray: Array
    tracked_stray: Array
    floor_misfit: Array


def measure(
    view: View,
    view_at: Callable[[int], View],
    cameras: Sequence[Camera],
    tracks: Tracks,
    ground: Plane | None,
    points: Array,
) -> Layers:
    """`points` are sparse ones in view, which set the baselines and the first guess."""
    floor = view.nearness_of(ground)
    seeds = sky_seeds(view.picture, view.above_horizon)
    solid = ~sky_mask(view.picture, seeds, view.above_horizon)
    guess, typical = spread_points(view, floor, points)
    texture = _Texture(view.picture)
    total, information = np.zeros_like(floor), np.zeros_like(floor)
    measured, confidence, rounds = guess, np.zeros_like(floor), []
    for others in _partners(view.index, cameras, typical):
        found = [
            _match(view, view_at(other), tracks, texture, guess, floor, bool(rounds)) for other in others
        ]
        rounds.append(found)
        for match in found:
            total += match.information * match.nearness
            information += match.information
        measured = total / (information + 1e-12)
        confidence = 1 - 1 / (1 + information * (0.05 * (np.abs(measured) + 0.3 * typical)) ** 2)
        values = np.where(confidence > 0.01, np.maximum(measured, floor), guess)
        guess = view.smoother.spread(values, confidence * solid + np.float32(1e-4), 12)
        guess = cv2.medianBlur(np.maximum(guess, floor), 5)

    # What is hidden from one side is seen from the other, so each round's better side counts.
    misfits = [np.min([match.floor_misfit for match in found], axis=0) for found in rounds]
    strays = [np.min([match.stray for match in found], axis=0) for found in rounds[:2]]
    off_floor = smoothstep(0.5, 1.1, _mean_of_finite(misfits[-2:], _mean_of_finite(misfits[:1], 0.5)))
    stray = smoothstep(0.8, 2.0, _mean_of_finite(strays, 0.0))
    if rounds and len(rounds[0]) == 1:
        # At a shot's ends there is no other side, so the rounds must agree.
        off_floor = np.minimum(off_floor, smoothstep(0.2, 0.7, np.min(misfits, axis=0)))
    tracked = _mean_of_finite([match.tracked_stray for found in rounds[-2:] for match in found], -1.0)
    by_track = cv2.dilate(tracked, disc(3))
    sunken = _sunken_tracks(view, cameras, tracks, floor)
    by_track = np.where(sunken, 2, by_track)
    stray = np.where(by_track < 0, stray, smoothstep(0.9, 1.6, by_track))
    firm = confidence * (1 - stray) * (1 - cv2.dilate(sunken, disc(5)))
    level = smoothstep(0.09, 0.03, np.abs(measured - floor) / (floor + 0.05 * typical))
    on_ground = (firm * level + (1 - firm) * (1 - off_floor)) * (floor > 0)
    unlike_floor = np.maximum(off_floor, (floor == 0) | (sunken > 0))
    # The ground that a thing uncovers looks changed too, but it has the ground's colours.
    floor_coloured = among_like_colours(
        view.picture, 1 - unlike_floor, (floor > 0) * np.float32(1), cell_px=320
    )
    moves = stray * unlike_floor * solid * np.where(floor > 0, smoothstep(0.93, 0.8, floor_coloured), 1)
    moves = np.maximum(moves, cv2.dilate(sunken, disc(2)) * off_floor)
    # A bare patch that matches the ground may be the inside of a thing, so it has little say.
    say = (moves + firm * texture.amount + 0.12 * (1 - unlike_floor) + 0.03) * np.where(
        by_track < 0, 1, np.float32(4)
    )
    alike = among_like_colours(view.picture, moves, say)
    near = view.smoother.spread(moves, say, 14)
    moving = smoothstep(0.12, 0.6, np.sqrt(alike * (0.5 * alike + 0.5 * np.maximum(near, 0))))
    moving = view.smoother.smooth([moving * (1 - 0.7 * firm * texture.amount)], 5)[0]
    still = smoothstep(0.3, 0.1, cv2.dilate(moving, disc(7)))
    guess = guess + (1 - still) * (floor + view.smoother.spread(guess - floor, still, 60) - guess)
    on_ground = view.smoother.spread(on_ground, 0.3 + confidence, 14)
    firm *= still * smoothstep(0.25, 0.1, np.abs(measured - guess) / (guess + 0.05 * typical))
    return Layers(guess, blur(firm, 5), on_ground, moving, seeds.astype(np.float32))


def _match(
    view: View, other: View, tracks: Tracks, texture: "_Texture", guess: Array, floor: Array, fine: bool
) -> _Match:
    expected = view.seen_from(other.camera, guess)
    warped, visible = texture.exposed_alike(sample(other.picture, expected)), inside(expected)
    np.copyto(warped, view.picture, where=~visible[..., None])
    remainder = matches(view.picture, warped, fine)
    seen = sample(expected, remainder)
    trust = np.exp(-((texture.misfit(sample(warped, remainder)) / 0.45) ** 2)) * (inside(seen) & visible)
    nearness, reach_px, stray = _triangulated(view, other, pixel_grid(floor.shape), seen, floor)
    information = trust * texture.across(other.camera, view) * (reach_px / FLOW_ERROR_PX) ** 2
    information /= 1 + np.square(stray * stray)

    here, there = tracks.pairs(view.index, other.index)
    at = tuple(here[:, ::-1].astype(int).T)
    tracked_stray = np.full_like(floor, np.inf)
    tracked_stray[at] = _triangulated(view, other, here, there, floor[at])[2]

    on_floor = view.seen_from(other.camera, floor)
    misfit = texture.misfit(texture.exposed_alike(sample(other.picture, on_floor)))
    return _Match(
        nearness,
        information,
        np.where(visible & ((floor > 0) | (trust * texture.amount > 0.5)), stray, np.inf),
        tracked_stray,
        np.where(inside(on_floor), misfit, np.inf),
    )


def _sunken_tracks(view: View, cameras: Sequence[Camera], tracks: Tracks, floor: Array) -> Array:
    """Around tracks that a long baseline puts far under the ground: distant traffic, which flow cannot tell."""
    sunken = np.zeros(floor.shape, np.uint8)
    for other in {min(max(view.index + gap, 0), len(cameras) - 1) for gap in (-40, -15, 15, 40)} - {
        view.index
    }:
        here, there = tracks.pairs(view.index, other)
        at = here[:, ::-1].astype(int)
        nearness, reach_px, _ = triangulate(view.camera, cameras[other], here, there)
        level = floor[tuple(at.T)]
        sunken[tuple(at[(level > 0) & ((0.4 * level - nearness) * reach_px > 1.5)].T)] = 1
    return cv2.dilate(sunken, disc(3))


def _triangulated(
    view: View, other: View, pixels: Array, seen: Array, floor: Array
) -> tuple[Array, Array, Array]:
    """Inverse depth, the pixels that a unit of it is worth, and how unlike a still point each is (over 1: moving).

    Still things keep to their epipolar line, and are neither under the ground nor behind the camera.
    """
    nearness, reach_px, off_line_px = triangulate(view.camera, other.camera, pixels, seen)
    under_px = (0.75 * floor - nearness) * reach_px
    tolerance_px = 0.7 + 0.04 * np.abs(nearness) * reach_px
    return nearness, reach_px, np.minimum(np.maximum(off_line_px, under_px) / tolerance_px, 100)


class _Texture:
    """How much a picture's detail can say about a match."""

    def __init__(self, picture: Array) -> None:
        self._picture = picture
        self._soft = cv2.GaussianBlur(picture, (0, 0), 0.8)
        grey = cv2.cvtColor(self._soft, cv2.COLOR_RGB2GRAY).astype(np.float32)
        right, down = (cv2.Sobel(grey, -1, *order, scale=1 / 8) for order in ((1, 0), (0, 1)))
        self._tensor = [blur(product, 5) for product in (right * right, right * down, down * down)]
        energy = np.maximum(self._tensor[0] + self._tensor[2], 0)
        self._contrast = 12 + 1.5 * np.sqrt(energy)
        self.amount = energy / (energy + 9)

    def exposed_alike(self, other: Array) -> Array:
        ratio = np.median((self._picture[::8, ::8, 1] + 1.0) / (other[::8, ::8, 1] + 1.0))
        return cv2.convertScaleAbs(other, alpha=float(ratio))

    def misfit(self, other: Array) -> Array:
        return blur(colour_distance(self._soft, cv2.GaussianBlur(other, (0, 0), 0.8)), 3) / self._contrast

    def across(self, other: Camera, view: View) -> Array:
        """From 0 to 1: the detail across the epipolar lines, since an edge along one slides unseen."""
        shift = view.camera.to_camera(other.position).tolist()
        x, y = shift[0] - view.rays[..., 0] * shift[2], shift[1] - view.rays[..., 1] * shift[2]
        xx, xy, yy = self._tensor
        energy = np.maximum(xx * x * x + 2 * xy * x * y + yy * y * y, 0) / (x * x + y * y + 1e-20)
        return (energy / (energy + 4 + 0.1 * (xx + yy))) ** 2


def spread_points(view: View, floor: Array, points: Array) -> tuple[Array, float]:
    """The sparse points spread over the picture, and an inverse depth typical of its nearer half."""
    pixels, depths = view.camera.project(points)
    seen = (depths > 0) & (pixels >= 0).all(axis=1) & (pixels < view.camera.size).all(axis=1)
    if not seen.any():
        return floor, float(floor.mean()) or 1.0
    values, weights = np.zeros_like(floor), np.zeros_like(floor)
    at = tuple(pixels[seen, ::-1].astype(int).T)
    values[at], weights[at] = 1 / depths[seen], 1
    rise = view.smoother.spread(np.maximum(values - floor, 0), weights + np.float32(2e-3) * (floor > 0), 30)
    return floor + cv2.GaussianBlur(rise, (0, 0), 3), float(np.percentile(1 / depths[seen], 75))


def _partners(index: int, cameras: Sequence[Camera], typical_nearness: float) -> list[list[int]]:
    """For each round, the frames on either side that give its parallax, or the most that there is."""
    camera, rounds = cameras[index], [set() for _ in PARALLAX_PX]
    for side in (range(index - 1, -1, -1), range(index + 1, len(cameras))):
        parallaxes = []
        for other in side[:600]:
            x, y, z = camera.to_camera(cameras[other].position) * typical_nearness
            turned = cameras[other].rotation[2] @ camera.rotation[2] < 0.9
            if parallaxes and (turned or parallaxes[-1] > PARALLAX_PX[-1]):
                break
            parallaxes.append(camera.intrinsics[0, 0] * np.linalg.norm([x, y, 0.3 * z]))
        used = -1
        for partners, wanted in zip(rounds, PARALLAX_PX, strict=True):
            if used + 1 < len(parallaxes):
                used += 1 + int(np.abs(np.array(parallaxes[used + 1 :]) - wanted).argmin())
                partners.add(side[used])
    return [sorted(partners) for partners in rounds if partners]


def _mean_of_finite(maps: list[Array], otherwise: Array | float) -> Array:
    finite = np.isfinite(maps)
    count = finite.sum(axis=0, dtype=np.float32)
    return np.where(
        count > 0, np.where(finite, np.minimum(maps, 4), 0).sum(axis=0) / np.maximum(count, 1), otherwise
    )
