"""The physical engine: weather composited on the footage's own pixels, in linear light, on the CPU."""

from .engine import PhysicalEngine

__all__ = ["PhysicalEngine"]
