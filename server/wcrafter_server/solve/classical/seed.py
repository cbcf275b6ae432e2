"""The first cameras of a travelling shot, from COLMAP's global mapper on a run of keyframes."""

from pathlib import Path

import numpy as np

from wcrafter_addon.core.base.arrays import Size
from wcrafter_addon.core.shot.camera import Camera

from ..colmap import camera_of, quiet
from ..colmap_library import pycolmap, scratch_folder
from ..lens import usual_focal_px
from .tracks import Tracks

FEWEST_MATCHES = 15
PAIR_GAPS = (1, 2, 3, 5, 8)  # in keyframes


def seed_cameras(tracks: Tracks, keys: list[int], size: Size, focal_px: float | None) -> dict[int, Camera]:
    """By frame; those that could not be placed are left out."""
    with scratch_folder() as folder, quiet():
        path = folder / "tracks.db"
        pycolmap.set_random_seed(0)
        _write_database(path, tracks, keys, size, focal_px)
        if focal_px is None:
            pycolmap.calibrate_view_graph(path, pycolmap.ViewGraphCalibrationOptions(random_seed=0))
        # One thread adds up in a fixed order, so that a solve can be repeated exactly.
        options = pycolmap.GlobalPipelineOptions(num_threads=1, random_seed=0, multiple_models=False)
        options.mapper.skip_retriangulation = True
        options.mapper.ba_num_iterations = 1
        options.mapper.min_tri_angle_deg = 0.2
        options.mapper.global_positioning.use_gpu = False
        options.mapper.global_positioning.loss_function_scale = 0.01
        adjustment = options.mapper.bundle_adjustment
        adjustment.refine_focal_length = False
        adjustment.ceres.use_gpu = False
        adjustment.ceres.solver_options.max_num_iterations = 20
        adjustment.ceres.solver_options.num_threads = 1
        models = pycolmap.global_mapping(path, folder, folder, options)
    images = [image for model in models.values() for image in model.images.values()]
    return {int(image.name): camera_of(image) for image in images if image.num_points3D >= FEWEST_MATCHES}


def _write_database(path: Path, tracks: Tracks, keys: list[int], size: Size, focal_px: float | None) -> None:
    params = [focal_px or usual_focal_px(size), size[0] / 2, size[1] / 2]
    camera = pycolmap.Camera(model="SIMPLE_PINHOLE", width=size[0], height=size[1], params=params)
    camera.has_prior_focal_length = focal_px is not None
    options = pycolmap.TwoViewGeometryOptions(detect_watermark=False)
    options.ransac.max_error, options.ransac.random_seed, options.ransac.max_num_trials = 1.5, 0, 500
    thinning = len(tracks.ids[keys[0]]) // 400 + 1
    with pycolmap.Database.open(path) as database:
        camera.camera_id = database.write_camera(camera)
        for key in keys:
            image_id = database.write_image(pycolmap.Image(name=str(key), camera_id=camera.camera_id))
            database.write_keypoints(image_id, tracks.pixels[key])
        for first, key in enumerate(keys):
            for second in (first + gap for gap in PAIR_GAPS if first + gap < len(keys)):
                matches = np.column_stack(tracks.shared(key, keys[second])).astype(np.uint32)
                matches = matches[tracks.ids[key][matches[:, 0]] % thinning == 0]
                if len(matches) < FEWEST_MATCHES:
                    break
                before, after = (tracks.pixels[index].astype(float) for index in (key, keys[second]))
                geometry = pycolmap.estimate_two_view_geometry(
                    camera, before, camera, after, matches, options
                )
                database.write_matches(first + 1, second + 1, matches)
                database.write_two_view_geometry(first + 1, second + 1, geometry)
