"""Measures a take against its footage, and shows the two side by side."""
