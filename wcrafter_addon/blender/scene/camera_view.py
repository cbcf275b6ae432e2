"""Between the pixels of a 3D view that looks through the camera, and shares of the picture."""

from dataclasses import dataclass

from bpy.types import Context, Event
from bpy_extras.view3d_utils import location_3d_to_region_2d

Point = tuple[float, float]


@dataclass(frozen=True)
class PictureBox:
    """In the region's pixels, which count upwards. Shares count from the picture's top-left corner."""

    left: float
    top: float
    width: float
    height: float

    def pixel(self, x: float, y: float) -> Point:
        return self.left + x * self.width, self.top - y * self.height

    def share(self, x: float, y: float) -> Point:
        return (x - self.left) / self.width, (self.top - y) / self.height


def picture_box(context: Context) -> PictureBox | None:
    """None unless the view looks through the shot's camera."""
    camera, view = context.scene.wcrafter.shot.camera, context.region_data
    if not (camera and view and view.view_perspective == "CAMERA" and camera == context.scene.camera):
        return None
    corners = (camera.matrix_world @ corner for corner in camera.data.view_frame(scene=context.scene))
    places = [location_3d_to_region_2d(context.region, view, corner) for corner in corners]
    if not all(places):  # the view has yet to follow the camera
        return None
    across, up = zip(*places, strict=True)
    return PictureBox(min(across), max(up), max(across) - min(across), max(up) - min(up))


def pointed_at(context: Context, event: Event) -> Point | None:
    """The share of the picture under the mouse. None over a toolbar, the sidebar or another editor."""
    under = {
        region.type
        for region in context.area.regions
        if 0 <= event.mouse_x - region.x < region.width and 0 <= event.mouse_y - region.y < region.height
    }
    box = picture_box(context)
    return box.share(event.mouse_region_x, event.mouse_region_y) if box and under == {"WINDOW"} else None
