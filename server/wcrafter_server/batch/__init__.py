"""`wcrafter batch`: many shots by many weathers, on this machine or on a Ray cluster."""
