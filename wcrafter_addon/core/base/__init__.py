"""Errors, files, arrays, frames and progress: what all the rest stands on."""
