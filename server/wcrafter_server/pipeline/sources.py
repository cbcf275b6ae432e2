"""What a take is made from: footage, with its shot and its passes where those were given."""

from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, replace
from pathlib import Path

from wcrafter_addon.core.baked import open_passes
from wcrafter_addon.core.base.digests import key_of, sampled_digest
from wcrafter_addon.core.base.errors import Cancelled, WCrafterError
from wcrafter_addon.core.base.frames import frames_within, overlap, parse_frames
from wcrafter_addon.core.base.progress import Progress
from wcrafter_addon.core.base.sequences import files_of_footage
from wcrafter_addon.core.passes import Passes
from wcrafter_addon.core.protocol import FootageOptions
from wcrafter_addon.core.shot import Shot, is_shot, open_shot, refuse_reconstruction

from ..base.cache import leased, remembered_digest
from ..media import Footage, open_footage
from ..solve import check_options
from ..solve.footage_facts import fingerprints_of, footage_of
from .spec import TakeSpec


class BadSource(WCrafterError):
    """The footage cannot be read or solved, so no other weather on it would fare better."""


@contextmanager
def of_the_source() -> Iterator[None]:
    try:
        yield
    except Cancelled:
        raise
    except WCrafterError as error:
        raise BadSource(error.message) from None


@dataclass(frozen=True)
class Source:
    footage: Footage  # which refuses to read a frame that is not its shot's
    frames: range  # to render
    options: FootageOptions  # with the colour space that the shot records
    shot: Shot | None = None
    passes: Passes | None = None

    @property
    def all_frames(self) -> range:
        return (self.shot or self.footage).frames

    def cache_group(self) -> AbstractContextManager[Path]:
        """Named by content, so that it is found again after the footage has moved."""
        return leased(sampled_digest(self.footage.files[0]))

    def footage_key(self, progress: Progress) -> str:
        """Of every frame that a solve has read or would read, and of how they are interpreted."""
        footage, frames = self.footage, overlap(self.all_frames, self.footage.frames)

        def digest() -> str:
            return key_of(fingerprints_of(footage, frames, progress).frames)

        return key_of(remembered_digest(footage.files, frames, digest), footage.interpretation)


@of_the_source()
def open_source(spec: TakeSpec) -> Source:
    """This is quick: nothing is solved yet."""
    if spec.weather is None:
        passes = open_passes(spec.source)
        return replace(_of_shot(passes.shot, passes.frames, spec.reading), passes=passes)
    path, options = spec.source, spec.reading
    frames = None if spec.weather.frames is None else parse_frames(spec.weather.frames)
    refuse_reconstruction(path)
    if not is_shot(path):
        check_options(options)
        footage = open_footage(path, fps=options.fps, colour_space=options.colour_space)
        return Source(footage, frames_within(frames, footage.frames, "footage"), options)
    if options.for_the_solve:
        raise WCrafterError(
            f"{path} is solved already, so its {' and '.join(options.for_the_solve)} cannot be set. "
            "Use `wcrafter adjust`, or solve it again."
        )
    shot = open_shot(path)
    return _of_shot(shot, frames_within(frames, shot.frames, "shot"), options)


def _of_shot(shot: Shot, frames: range, options: FootageOptions) -> Source:
    if shot.footage is None:
        raise WCrafterError.coded("no_footage", shot=shot.folder)
    if not files_of_footage(shot.footage):
        raise WCrafterError.coded("footage_missing", shot=shot.folder, footage=shot.footage)
    footage = footage_of(shot, options.colour_space)
    frames = frames_within(frames, footage.frames, "footage")
    footage.expected = shot.fingerprints.frames
    if shot.fingerprints.movie and shot.fingerprints.movie != sampled_digest(footage.files[0]):
        raise WCrafterError.coded("footage_changed", frame=frames[0], footage=footage.path)
    footage.verify(frames[0])  # before any long work; the others, as they are read
    return Source(footage, frames, replace(options, colour_space=footage.named_space), shot)
