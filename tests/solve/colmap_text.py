"""Writes COLMAP's text model by hand, as its manual describes it."""

from scipy.spatial.transform import Rotation


def write_model(folder, names, cameras, points=()):
    folder.mkdir()
    lenses, images = [], []
    for number, (name, camera) in enumerate(zip(names, cameras, strict=True), 1):
        (fx, _, cx), (_, fy, cy) = camera.intrinsics[:2]
        x, y, z, w = Rotation.from_matrix(camera.rotation).as_quat()
        lenses.append([number, "OPENCV", *camera.size, fx, fy, cx, cy, *camera.distortion[:4]])
        images += [[number, w, x, y, z, *camera.world_to_camera[:3, 3], number, name], []]
    cloud = [[number, *point, 128, 128, 128, 0.5] for number, point in enumerate(points, 1)]
    for name, rows in {"cameras": lenses, "images": images, "points3D": cloud}.items():
        (folder / f"{name}.txt").write_text("".join(" ".join(map(str, row)) + "\n" for row in rows))
    return folder
