"""Published laws of rain and snow. Diameters are in mm, and rates in mm of water an hour."""

from dataclasses import dataclass

import numpy as np

from ..base.arrays import Array
from .controls import Weather

GRAVITY_M_S2 = 9.81


@dataclass(frozen=True)
class SizeLaw:
    """Counts fall with the (melted) diameter D as exp(-slope D), where slope = scale x rate^-exponent."""

    scale: float
    exponent: float
    full_rate: float  # at severity 1
    severity_power: float

    def rate(self, severity: float) -> float:
        return float(self.full_rate * severity**self.severity_power)

    @property
    def full_slope(self) -> float:
        return float(self.scale * self.full_rate**-self.exponent)

    def onset_severity(self, diameter_mm: Array, chance: Array) -> Array:
        """The severity from which a particle of the full population falls, given a uniform `chance`.

        Keeping those whose onset is passed leaves exactly the law's sizes at every lower rate.
        """
        slope_ratio = 1 - np.log(chance) / (self.full_slope * diameter_mm)
        return slope_ratio ** (-1 / (self.exponent * self.severity_power))


MARSHALL_PALMER = SizeLaw(scale=4.1, exponent=0.21, full_rate=45, severity_power=3)
GUNN_MARSHALL = SizeLaw(scale=2.55, exponent=0.48, full_rate=4, severity_power=1.5)


def drop_fall_speed(diameter_mm: Array) -> Array:
    """Gunn and Kinzer's measurements, in m/s."""
    table_mm, table_m_s = (0, 0.5, 1, 2, 3, 4, 5, 5.8), (0, 2.06, 4.03, 6.49, 8.06, 8.83, 9.09, 9.17)
    return np.interp(diameter_mm, table_mm, table_m_s)


def flake_diameter_mm(melted_mm: Array) -> Array:
    """The visible size of an aggregate of that much water (Locatelli and Hobbs)."""
    mass_mg = np.pi / 6 * melted_mm**3
    return (mass_mg / 0.073) ** (1 / 1.4)


def flake_fall_speed(diameter_mm: Array) -> Array:
    """Locatelli and Hobbs, in m/s."""
    return 0.8 * diameter_mm**0.16


def rain_rate(weather: Weather) -> float:
    return MARSHALL_PALMER.rate(weather.severity) * (1 - weather.snow)


def snow_rate(weather: Weather) -> float:
    return GUNN_MARSHALL.rate(weather.severity) * weather.snow
