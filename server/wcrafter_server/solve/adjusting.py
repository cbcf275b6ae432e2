"""The artist's corrections to a solved shot."""

from dataclasses import replace

from wcrafter_addon.core.base.errors import WCrafterError
from wcrafter_addon.core.shot import Shot, gravity
from wcrafter_addon.core.shot.assembly import remeasured
from wcrafter_addon.core.shot.corrections import refocus, reground
from wcrafter_addon.core.shot.levelling import CORRECT_IT


def adjust_shot(
    shot: Shot,
    camera_height: float | None = None,
    focal_mm: float | None = None,
    horizon: list[float] | None = None,
    frame: int | None = None,
    up: list[float] | None = None,
) -> Shot:
    """Saves the shot in place. Nothing is written unless every correction is possible."""
    if horizon and up:
        raise WCrafterError("Give --horizon or --up, not both: each sets which way is up.")
    if frame is not None and not horizon:
        raise WCrafterError("--frame says where --horizon was read, so it needs --horizon.")
    if (camera_height, focal_mm, horizon, up) == (None,) * 4:
        return shot
    findings, warnings = dict(shot.report.findings), shot.report.warnings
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
        warnings = [warning for warning in warnings if CORRECT_IT not in warning]
    if camera_height is not None:
        shot = shot.placed(gravity.with_camera_height(shot, camera_height))
        findings["scale"] = gravity.GIVEN_SCALE
    shot = remeasured(replace(shot, report=replace(shot.report, findings=findings, warnings=warnings)))
    if focal_mm is not None:
        shot = refocus(shot, focal_mm, shot.folder, overwrite=True)
    if (horizon or up) and shot.report.depth_source == "guessed":
        shot = reground(shot, shot.folder, overwrite=True)
    shot.save()
    return shot
