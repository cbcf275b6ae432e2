"""The local server and the `wcrafter` command."""
