"""What a frame shows, in words for the prompts, from its classes alone."""

from wcrafter_addon.core.shot.classes import Classes

from .wording import Scene, listed

_LEAST_SHARE = 0.03  # of the picture, for a surface to be named
_SURFACES = {
    "paved": "paving",
    "soil": "open ground",
    "water": "open water",
    "foliage": "trees",
    "structure": "buildings",
    "rock": "rocks",
}
_SUBJECTS = {
    "person": ("a person", "people"),
    "animal": ("an animal", "animals"),
    "vehicle": ("a vehicle", "vehicles"),
}
_MOST_NAMED = 4  # the video prompt is one short sentence


def scene_from(classes: Classes) -> Scene:
    shares = {name: float(classes.matte(name).mean()) for name in _SURFACES}
    seen = sorted((name for name in shares if shares[name] > _LEAST_SHARE), key=lambda name: -shares[name])
    kinds = [kind for _, kind in classes.subjects]
    moving = [words[kinds.count(kind) > 1] for kind, words in _SUBJECTS.items() if kind in kinds]
    things = [_SURFACES[name] for name in seen]
    # Classes cannot tell a street from a skatepark, and a wrong word for the place would be drawn.
    named = listed([*moving, *things][:_MOST_NAMED])
    scene = {
        "scene_type": named and f"an outdoor scene with {named}",
        "static_things": listed([each for each in things if each != "open water"]),
        "moving_things": listed(moving),
    }
    return {name: words for name, words in scene.items() if words}
