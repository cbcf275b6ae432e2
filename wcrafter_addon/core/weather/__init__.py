"""The controls, their timeline, the wind and the laws of precipitation."""
