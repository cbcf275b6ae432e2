"""The street that `make demo` films, built from nothing so that the project carries no footage."""
