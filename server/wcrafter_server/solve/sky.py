"""The sky: smooth regions overhead that are bright, blue, or vast and dark, and what continues them."""

from collections.abc import Iterator

import cv2
import numpy as np

from wcrafter_addon.core.base.arrays import Array, resize_nearest
from wcrafter_addon.core.shot.depth_maps import DepthMap, DepthMaps

from .clip import Clip
from .imaging import colour_distance, disc

DEEP_BLUE = 40  # levels over red; a paler sky is the colour of white paint in shade
NIGHT_LEVEL = 95  # three quarters of a picture taken after dusk are darker than this
PLASTER_LEVELS = 0.9  # on average; a grey sky is smoother than a pale wall
SMOOTH_LEVELS = 2.2  # of 255, from one pixel to the next


def sky_seeds(picture: Array, above_horizon: Array) -> Array:
    """Regions that are surely sky: broad, out of the ground, and blue, or high and bright."""
    soft = cv2.GaussianBlur(picture.astype(np.float32), (0, 0), 1.0)
    change = colour_distance(cv2.dilate(soft, disc(1)), cv2.erode(soft, disc(1))) / 2
    smooth = cv2.morphologyEx((change < SMOOTH_LEVELS).astype(np.uint8), cv2.MORPH_OPEN, disc(1))
    count, labels, boxes, _ = cv2.connectedComponentsWithStats(smooth, connectivity=4)
    areas = np.maximum(boxes[:, cv2.CC_STAT_AREA], 1)

    def mean(values: Array) -> Array:
        return np.bincount(labels.ravel(), values.ravel(), count) / areas

    colours = np.column_stack([mean(channel) for channel in cv2.split(soft)])
    red, green, blue = colours.T
    brightness = colours.mean(axis=1)
    usual, bright = np.percentile(soft[::4, ::4].mean(axis=2), [40, 75])
    clear = (blue > red + 25) & (blue > green - 5) & (green > red - 5) & (blue > 100)
    cloudy = (brightness > max(100, 0.9 * bright)) & (blue > red - 8) & (np.abs(2 * green - red - blue) < 20)
    glowing = (brightness > max(130, 1.7 * usual)) & (areas > 0.04 * labels.size)  # dusk, of any colour
    # A night sky is black or tinted, where dark asphalt is grey.
    not_grey = (np.ptp(colours, axis=1) > 0.1 * brightness) | (brightness < 25)
    night = (bright < NIGHT_LEVEL) & (areas > 0.1 * labels.size) & not_grey
    inner = cv2.erode(smooth, disc(5))
    broad = mean(inner) > 0.05
    untextured = mean(change * inner) < PLASTER_LEVELS * mean(inner)
    aloft = mean(above_horizon) > 0.85
    seeds = (
        (clear | (cloudy | glowing | night) & untextured)
        & broad
        & aloft
        & (boxes[:, cv2.CC_STAT_TOP] < 0.04 * len(labels))
    )
    seeds[0] = False
    if brightness[(areas * seeds).argmax()] < 200:  # under a darker sky, what burns out is a sunlit wall
        seeds &= brightness < 240
    if areas[seeds].sum() < 0.015 * labels.size:  # a mere glimpse of sky is blue or burnt out
        seeds &= (brightness > 235) | (blue > red + DEEP_BLUE)
    # Beside a white sky a blue region may be a wall in shade, and the other way round. The larger is the sky;
    # if that is blue, `sky_mask` grows into its clouds.
    is_blue = areas[seeds & clear].sum() > areas[seeds & ~clear].sum()
    seeds &= (clear == is_blue) | (areas > 0.04 * labels.size)
    if is_blue:
        shade = _continued(soft, (seeds & clear)[labels])
        paler = colours - np.column_stack([mean(channel) for channel in cv2.split(shade)])
        seeds |= (
            clear
            & (blue > red + DEEP_BLUE)
            & (green < 240)
            & aloft
            & (areas > 30)
            & (paler.min(axis=1) > -10)
            & (paler.max(axis=1) < 45)
        )
        seeds[0] = False
    return seeds[labels] & above_horizon


def likely_sky(picture: Array) -> Array:
    """Before the horizon is known. Grey counts only where high and wide: it may be a pavement."""
    blue = picture[..., 2] > picture[..., 0] + np.int16(50)
    if np.percentile(picture[::4, ::4].mean(axis=2), 75) < NIGHT_LEVEL:
        blue |= picture[..., 2] > 1.3 * picture[..., 0] + 8
    sky = sky_seeds(picture, blue | (np.indices(blue.shape)[0] < 0.6 * len(picture)))
    return sky if sky.mean() > 0.04 else sky & blue & sky[0].any()


def sky_mask(picture: Array, seeds: Array, above_horizon: Array) -> Array:
    """The seeds, the pixels of their colour up to the skyline and through gaps, and the clouds between."""
    if not seeds.any():
        return seeds
    colours = picture.astype(np.float32)
    shade = _continued(colours, seeds)
    distance = colour_distance(colours, shade)
    red, green, blue = cv2.split(colours)
    blue_sky = shade[..., 2] > shade[..., 0] + 25
    deep_blue = (shade[..., 2] > shade[..., 0] + DEEP_BLUE) & (shade[..., 1] < 240)
    alike = (distance < np.where(blue_sky, 11, 6)) & above_horizon
    contrast = cv2.dilate(distance, disc(1))
    soft_edged = contrast - cv2.erode(distance, disc(1)) < 22
    pale = (
        blue_sky & (red > shade[..., 0] - 6) & (green > shade[..., 1] - 12) & (blue > red - 8) & above_horizon
    )
    cloud = cv2.morphologyEx((pale & soft_edged).astype(np.uint8), cv2.MORPH_OPEN, disc(2)) > 0
    candidates = (seeds | alike | cloud).astype(np.uint8)
    sky = _holding(cv2.connectedComponents(candidates, connectivity=4)[1], seeds) & (candidates > 0)
    # Blue is seen through a tree or a lattice only near more sky, so a blue door far below it stays a door.
    sky |= _holding(cv2.connectedComponents(cv2.dilate(candidates, disc(4)))[1], seeds) & alike & deep_blue
    # A pale island in the sky is a cloud's edge; a pale building is joined to the ground.
    islands = cv2.connectedComponents((~sky).astype(np.uint8), connectivity=4)[1]
    sky |= (
        np.bincount(islands.ravel(), ((blue > red - 8) & (green > 110) & above_horizon).ravel() - 0.8) > 0
    )[islands]
    # A pixel on the skyline is sky if it is nearer the sky's colour than its neighbour across the edge is.
    return sky | ((cv2.dilate(sky.astype(np.uint8), disc(1)) > 0) & (distance < 0.5 * contrast))


def with_pictures(maps: DepthMaps, clip: Clip, find_sky: bool) -> DepthMaps:
    """Depth from elsewhere with the footage's colours, and its sky where that depth is not surely near."""

    def pictured() -> Iterator[DepthMap]:
        for index, one in enumerate(maps()):
            picture, depth = clip.picture(index), one.depth
            if find_sky and np.isfinite(depth).all():
                doubtful = depth >= np.percentile(depth, 70)
                if one.conf is not None:
                    doubtful |= one.conf < np.percentile(one.conf, 30)
                seeds = likely_sky(picture)
                if (seeds & resize_nearest(doubtful, clip.size)).sum() > 0.4 * seeds.sum():
                    sky = sky_mask(picture, seeds, np.ones_like(seeds))
                    depth = np.where(resize_nearest(sky, (depth.shape[1], depth.shape[0])), np.inf, depth)
            yield DepthMap(depth, one.conf, picture)

    return pictured


def _holding(labels: Array, seeds: Array) -> Array:
    return (np.bincount(labels[seeds], minlength=labels.max() + 1) > 0)[labels]


def _continued(colours: Array, known: Array) -> Array:
    """The known colours, blurred ever more widely until they fill the picture."""
    weight = known.astype(np.float32)
    levels = [cv2.pyrDown(cv2.merge([channel * weight for channel in cv2.split(colours)] + [weight]))]
    while max(levels[-1].shape[:2]) > 2:
        levels.append(cv2.pyrDown(levels[-1]))
    filled = levels.pop()
    for level in reversed(levels):
        filled = level + 0.02 * cv2.resize(filled, level.shape[1::-1])
    return cv2.resize(filled[..., :3] / np.maximum(filled[..., 3:], 1e-30), known.shape[::-1])
