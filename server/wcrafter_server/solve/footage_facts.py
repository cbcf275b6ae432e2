"""What a shot records of the footage that it is made from, and opening that footage again."""

from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.progress import Progress
from wcrafter_addon.core.shot import Shot
from wcrafter_addon.core.shot.assembly import FootageFacts
from wcrafter_addon.core.shot.fingerprints import Fingerprints

from ..media import Footage, open_footage
from ..media.bars import find_bars, without_bars
from ..media.movie import Movie
from ..media.video_frames import Orientation


def inside_its_bars(footage: Footage, frames: range) -> Footage:
    """What is inside the black bars of these frames."""
    return without_bars(footage, find_bars(footage, frames))


def orientation_of(footage: Footage) -> dict[str, list[bool]]:
    """For a shot's `made_by`: how a movie was turned upright, which Blender 4.3 does not do by itself."""
    shown = footage.orientation if isinstance(footage, Movie) else Orientation()
    steps = [shown.transpose, shown.flip_columns, shown.flip_rows]
    return {"orientation": steps} if any(steps) else {}


def fingerprints_of(footage: Footage, frames: range, progress: Progress) -> Fingerprints:
    found = {}
    for done, number in enumerate(frames):
        progress("Fingerprinting the footage", done / len(frames))
        found[number] = footage.fingerprint(number)
    return Fingerprints(found)


def facts_of(footage: Footage, frames: range, progress: Progress) -> FootageFacts:
    fingerprints = fingerprints_of(footage, frames, progress)
    return FootageFacts(
        footage.size, frames[0], footage.fps, footage.path, footage.named_space, fingerprints, footage.bars
    )


def footage_of(shot: Shot, colour_space: str | None = None) -> Footage:
    """At the shot's rate, and in its colour space unless another is named."""
    assert shot.footage
    footage = open_footage(shot.footage, fps=shot.fps, colour_space=colour_space or shot.colour_space)
    if footage.size != shot.size:
        sizes = "{}x{}, but its shot was made for {}x{}".format(*footage.size, *shot.size)
        raise WCrafterError(f"{shot.footage} is {sizes}. Solve it again.")
    return footage
