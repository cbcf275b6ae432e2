"""`wcrafter serve`: the HTTP API, the job queue and the worker processes."""
