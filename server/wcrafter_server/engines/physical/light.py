"""The light that the footage was shot in: read once for the shot, then followed through each frame."""

from dataclasses import dataclass, replace
from functools import cached_property, lru_cache

import numpy as np

from wcrafter_addon.core.base.arrays import Array, fit_within, smoothstep
from wcrafter_addon.core.passes import Passes
from wcrafter_addon.core.weather.controls import Weather

from ...base.images import REC709, colour, ease, grow, luminance, mix, resize, shrink, size_of, to_planes
from ...media import Footage
from .survey import surveyed_frames

DAYLIGHT_UNDER_CLOUD = colour(0.955, 1.0, 1.075)
DIMMEST_WHITE = 0.2  # tones are never scaled to less, which would magnify the grain
_LAMP_OVER_WHITE = (1.0, 1.9)
_READING_PX = 240
_LEVELS = (25, 50, 75, 99)  # the percentiles of luminance by which a change of exposure is told
# From a picture's typical luminance to that of white under its light. A day scene that is dark is mostly
# made of dark things; below that it is the light that has gone.
_TYPICAL_TO_WHITE = np.log([(1e-6, 0.015, 0.045, 0.09, 0.7, 400), (4e-6, 0.06, 0.35, 0.85, 1, 1000)])
_NIGHT_TO_DAY_WHITE = (0.07, 0.45)
_STREET_ALBEDO = 0.25  # under lamps, what the typical luminance is of white's
_LAMP_RADIUS = 0.015  # of the picture: what is bright and wider than this is a surface
_CLIPPED, _UNLIT = (0.85, 0.98), (0.35, 0.2)  # linear levels of a lamp, and of what surrounds it
_LAMP_SHARE = (0.004, 0.009)  # of the picture, from a few glints to a lit street
_DAYLIT_SHARE = (0.02, 0.07)  # of the picture that is bright sky or broad, bright surface
_DIM = (0.14, 0.1)  # typical luminance: no night is exposed more brightly
_SKY_WEIGHT = 4  # a little bright sky is surer proof of day than a pale wall
_BRIGHT_SKY, _BRIGHT_SURFACE = (0.12, 0.25), (0.35, 0.55)
_CONTENT_STOPS = 0.35  # a smaller change of every level is more likely the view's than the light's
_CAST_BY_DAY, _CAST_BY_NIGHT = 0.075, 0.6  # how much of the picture's colour the cloud's light has
_ALL_IN_SHADOW = (0.015, 0.05)  # the darkest quarter's luminance, over white's
_WARMTHS = (-1, 2)
_LAMPS_SHOW = (0, 0.5)  # of the night
_AMBIENT_PERCENTILE, _SKY_IN_THE_CAST = 90, 0.01
_WARMTH, _TINT = colour(0.25, 0, -0.35), colour(0.12, -0.12, 0.12)  # log gains with each control at 1


@dataclass(frozen=True)
class Light:
    typical: float  # linear luminance of the picture
    cast: Array  # (3, 1, 1), the average colour of all but the sky, at unit luminance
    levels: Array  # log luminance at `_LEVELS`
    lamplit: float  # from 0 to 1: how surely lamps light it, however brightly it is exposed
    exposure: float = 1.0  # of this frame, over the shot's
    by_hand: float = 0.0  # the control `night`

    @cached_property
    def _white_by_day(self) -> float:
        return float(np.exp(np.interp(np.log(self.typical), *_TYPICAL_TO_WHITE)))

    @cached_property
    def night(self) -> float:
        """From 0 by day to 1."""
        seen = max(self.lamplit, 1 - ease(*_NIGHT_TO_DAY_WHITE, self._white_by_day))
        return float(mix(seen, float(self.by_hand > 0), abs(self.by_hand)))

    @property
    def daylight(self) -> float:
        return 1 - self.night

    @property
    def white(self) -> float:
        """Linear luminance of a white surface in the open."""
        by_night = min(self.typical / _STREET_ALBEDO, self._white_by_day)
        return self.exposure * self._white_by_day**self.daylight * by_night**self.night

    @property
    def albedo(self) -> float:
        return self.typical * self.exposure / self.white

    @cached_property
    def toe(self) -> float:
        """From 0 to 1: how far blacks may be deepened. Where much is nearly black, that would lose it."""
        return ease(*_ALL_IN_SHADOW, float(np.exp(self.levels[0])) * self.exposure / self.white)

    @property
    def warmth(self) -> float:
        """The log of the picture's red over its blue."""
        return float(np.clip(np.log(self.cast[0, 0, 0] / self.cast[2, 0, 0]), *_WARMTHS))

    def ambient(self, weather: Weather) -> Array:
        """A white surface under the cloud: cool unless the sun is low, and at night the lamps' colour."""
        by_day = DAYLIGHT_UNDER_CLOUD * np.exp(_WARMTH * (_CAST_BY_DAY * self.warmth))
        hue = mix(by_day, mix(1.0, self.cast, _CAST_BY_NIGHT), self.night) * colour_filter(weather)
        return hue * (self.white * weather.ambient_light)

    def at(self, picture: Array, weather: Weather) -> "Light":
        """In one frame. A fade or a tunnel moves all levels one way; a passing lorry moves only some."""
        changes = (_levels(resize(picture, _reading_size(picture))) - self.levels) / np.log(2)
        stops = float(np.clip(0, changes.min(), changes.max()))
        stops *= ease(0, 2 * _CONTENT_STOPS, abs(stops))
        return replace(self, exposure=2**stops, by_hand=weather.night)


def colour_filter(weather: Weather) -> Array:
    """The artist's warmth and tint, at unit luminance."""
    gains = np.exp(_WARMTH * weather.warmth + _TINT * weather.tint)
    return gains / luminance(gains)


def lamps_in(picture: Array, light: Light) -> Array:
    """The matte of what shines by itself after dark."""
    over_white = picture.max(axis=0) / max(light.white, DIMMEST_WHITE)
    return smoothstep(*_LAMP_OVER_WHITE, over_white) * ease(*_LAMPS_SHOW, light.night)


def _reading_size(picture: Array) -> tuple[int, int]:
    return fit_within(size_of(picture), _READING_PX)


def _levels(picture: Array) -> Array:
    return np.log(np.maximum(np.percentile(luminance(picture), _LEVELS), 1e-6))


def measure_light(picture: Array, sky: Array) -> Light:
    """Of one picture in linear planes. Its sky matte may have any size."""
    size = _reading_size(picture)
    picture, sky = np.maximum(resize(picture, size), 0), resize(sky, size)
    brightness = luminance(picture)
    capped = np.minimum(brightness, np.percentile(brightness, _AMBIENT_PERCENTILE))  # which lamps are not
    typical = max(float(np.sqrt(capped).mean()) ** 2, 1e-6)
    average = (picture * ((1 + _SKY_IN_THE_CAST - sky) * capped / (brightness + 1e-9))).mean(
        axis=(1, 2)
    ) + 1e-6
    cast = colour(*average / (REC709 @ average))
    return Light(typical, cast, _levels(picture), _lamplit(picture, sky) * ease(*_DIM, typical))


def _lamplit(picture: Array, sky: Array) -> float:
    """Many small things are clipped amid darkness, and neither the sky nor anything broad is bright."""
    peak, brightness = picture.max(axis=0), luminance(picture)
    broad = grow(shrink(brightness, _LAMP_RADIUS), _LAMP_RADIUS)
    lamps = smoothstep(*_CLIPPED, peak) * smoothstep(*_UNLIT, broad)
    daylit = np.maximum(
        _SKY_WEIGHT * sky * smoothstep(*_BRIGHT_SKY, brightness), smoothstep(*_BRIGHT_SURFACE, broad)
    )
    return ease(*_LAMP_SHARE, float(lamps.mean())) * (1 - ease(*_DAYLIT_SHARE, float(daylit.mean())))


def shot_light(footage: Footage, passes: Passes) -> Light:
    """The median of a few fixed frames, so that it is the same whichever range is rendered."""
    encoding, shot = footage.colour, passes.shot
    known = _readings_so_far(footage.interpretation, shot.identity)
    keys = {number: (number, footage.fingerprint(number)) for number in surveyed_frames(shot)}
    for number in keys:
        footage.verify(number)
    missing = [number for number, key in keys.items() if key not in known]
    previews = footage.previews(fit_within(footage.size, _READING_PX), missing) if missing else ()
    for number, preview in zip(missing, previews, strict=True):
        linear = encoding.to_linear(encoding.from_display(preview / np.float32(255)))
        known[keys[number]] = measure_light(to_planes(linear), passes.frame(number).shots_classes.sky)
    readings = [
        (each.typical, each.cast, each.levels, each.lamplit) for each in map(known.get, keys.values()) if each
    ]
    typical, cast, levels, lamplit = (np.median(each, axis=0) for each in zip(*readings, strict=True))
    return Light(float(typical), cast, levels, float(lamplit))


@lru_cache(maxsize=4)
def _readings_so_far(interpretation: tuple, shot_identity: str) -> dict[tuple[int, str], Light]:
    """Kept between renders, because each still preview would seek to the same frames."""
    return {}
