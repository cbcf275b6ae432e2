"""What a pixel can be. The add-on lists these as it is enabled, when it must not load numpy."""

# Shots and .blend files store a class by its place here.
CLASSES = ("sky", "paved", "soil", "water", "foliage", "structure", "rock", "vehicle", "person", "animal")
