"""Depth Anything 3, the geometry model of the paper."""
