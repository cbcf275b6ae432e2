"""The particle field: named attributes, and a stack of operators that steps them a frame at a time.

A step uses only arithmetic that IEEE 754 rounds one way (no sin, exp or BLAS on float32), so every machine
takes the same particles through the same trajectories.
"""

from . import operators  # noqa: F401 (importing registers them)
