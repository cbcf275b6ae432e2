"""Shots, weather, particles, passes and the job protocol, on numpy and requests alone."""
