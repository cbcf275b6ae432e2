"""A take: its description, its run and its manifest."""
