"""The solver that needs no depth network: tracks, cameras, then measured or guessed depth."""
