"""The artist's corrections to a solved shot."""

from dataclasses import replace
from pathlib import Path

from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.base.frames import frames_within
from wcrafter_addon.core.base.progress import Progress, unreported
from wcrafter_addon.core.shot import Shot, gravity
from wcrafter_addon.core.shot.assembly import remeasured
from wcrafter_addon.core.shot.corrections import refocus, reground

from ..media.colour import named_colour
from ..recognise import obstacle
from .footage_facts import fingerprints_of, footage_of
from .recognising import recognised


def adjust_shot(
    shot: Shot,
    camera_height: float | None = None,
    focal_mm: float | None = None,
    horizon: list[float] | None = None,
    frame: int | None = None,
    up: list[float] | None = None,
    footage: Path | None = None,
    colour_space: str | None = None,
    progress: Progress = unreported,
    recognise: bool = False,
) -> Shot:
    """Saves the shot in place. Nothing is written unless every correction is possible."""
    if horizon and up:
        raise WCrafterError("Give --horizon or --up, not both: each sets which way is up.")
    if frame is not None and not horizon:
        raise WCrafterError("--frame says where --horizon was read, so it needs --horizon.")
    if (camera_height, focal_mm, horizon, up, footage, colour_space) == (None,) * 6 and not recognise:
        return shot
    if colour_space is not None:
        shot = replace(shot, colour_space=colour_space or None)
        if colour_space:
            named_colour(colour_space)
    if recognise and not (footage or shot.footage):
        raise WCrafterError.coded("no_footage", shot=shot.folder)
    if recognise and (cause := obstacle(True, progress)):
        raise WCrafterError.coded("cannot_recognise", cause=cause)
    fingerprints = None
    if footage:
        shot = replace(shot, footage=footage.resolve())
        opened = footage_of(shot)
        frames_within(shot.frames, opened.frames, "footage")
        fingerprints = fingerprints_of(opened, shot.frames, progress)
    findings, report = dict(shot.report.findings), shot.report
    if up:
        shot = shot.placed(gravity.with_up(shot, up))
    if horizon:
        shot = shot.placed(gravity.with_horizon(shot, horizon[:2], horizon[2:], frame))
    if horizon or up:
        findings |= {
            "gravity_from": ["the artist"],
            "gravity_sureness": "given",
            "ground_slope_degrees": None,
        }
        report = report.without("level_unsure")
    if camera_height is not None:
        shot = shot.placed(gravity.with_camera_height(shot, camera_height))
        findings["scale"] = gravity.GIVEN_SCALE
    shot = remeasured(replace(shot, report=replace(report, findings=findings)))
    if focal_mm is not None:
        shot = refocus(shot, focal_mm, shot.folder, progress, overwrite=True)
    if (horizon or up) and shot.report.depth_source == "guessed":
        shot = reground(shot, shot.folder, progress, overwrite=True)
    if recognise:
        opened = footage_of(shot)
        opened.expected = (fingerprints or shot.fingerprints).frames
        shot = recognised(shot, opened, shot.folder, progress)
    shot.save(fingerprints)
    return shot
