"""The cache, staged files, child processes and the console."""
