# mypy: disable-error-code="valid-type"
"""Getting a shot into the scene, and correcting it."""

from typing import Any

from bpy.props import BoolProperty, EnumProperty, FloatProperty, FloatVectorProperty, StringProperty
from bpy.types import Context, Event, FileHandler, Operator

from ...core.base.sequences import IMAGE_SUFFIXES, MOVIE_SUFFIXES
from ..scene.paths import resolved
from .base import Action, ChoosesFile, JobOperator, NeedsShot, Outcome, hidden

_CAMERA_HEIGHT = FloatProperty(
    name="Camera Height",
    description="Above the ground at the first frame, which sets the scale. 0: it is guessed",
    min=0,
    unit="LENGTH",
)


class WCRAFTER_OT_import_footage(ChoosesFile, JobOperator, Operator):
    """Solve a movie, an image sequence or a still, and open it as a shot"""

    bl_idname, bl_label = "wcrafter.import_footage", "Import Footage"

    filepath: hidden(StringProperty, subtype="FILE_PATH")
    filter_movie: hidden(BoolProperty, default=True)
    filter_image: hidden(BoolProperty, default=True)
    filter_folder: hidden(BoolProperty, default=True)
    camera_height: _CAMERA_HEIGHT
    focal_mm: FloatProperty(
        name="Focal Length", description="On a 36 mm wide sensor. 0: it is measured", min=0, unit="CAMERA"
    )
    frames: StringProperty(name="Frames", description="Such as 1-240. Empty: all", options={"SKIP_SAVE"})
    solver: EnumProperty(
        name="Solver",
        items=[
            ("auto", "Auto", "Depth Anything 3 where it is installed, otherwise classical"),
            ("classical", "Classical", "Tracks and triangulates. Needs no GPU and no download"),
            ("da3", "Depth Anything 3", "A network that gives cameras and depth for any footage"),
        ],
    )

    def draw(self, context: Context) -> None:
        self.layout.use_property_split, self.layout.use_property_decorate = True, False
        self.layout.label(text="Leave at 0 what you do not know", icon="INFO")
        for name in ("camera_height", "focal_mm", "solver"):
            self.layout.prop(self, name)
        self.layout.prop(self, "frames", placeholder="All")

    def run(self, context: Context) -> Any:
        from ..jobs.shot_plans import solve_plan

        options = {
            name: getattr(self, name) or None for name in ("camera_height", "focal_mm", "frames", "solver")
        }
        return solve_plan(context.scene, resolved(self.filepath), **options)


class WCRAFTER_OT_open_shot(ChoosesFile, Action, Operator):
    """Open a solved shot, by its folder or its shot.json. The scene keeps its weather"""

    bl_idname, bl_label = "wcrafter.open_shot", "Open Shot"

    filepath: hidden(StringProperty, subtype="FILE_PATH")
    filter_glob: hidden(StringProperty, default="shot.json")

    def run(self, context: Context) -> None:
        from .. import api

        api.open_shot(self.filepath, context.scene)


class WCRAFTER_OT_import_npz(ChoosesFile, JobOperator, Operator):
    """Open the cameras and depth that Depth Anything 3 exported as a shot. Needs no server"""

    bl_idname, bl_label = "wcrafter.import_npz", "Import Depth Anything 3"

    filepath: hidden(StringProperty, subtype="FILE_PATH")
    filter_glob: hidden(StringProperty, default="*.npz")
    footage: StringProperty(
        name="Footage",
        description="The movie, or any frame of the sequence. Empty: a movie of the same name, if any",
        options={"SKIP_SAVE"},
    )
    camera_height: _CAMERA_HEIGHT
    metric: BoolProperty(name="In Metres", description="The file's units are metres already")

    def run(self, context: Context) -> Any:
        from ..jobs.shot_plans import npz_plan

        file = resolved(self.filepath)
        namesakes = (file.with_suffix(suffix) for suffix in MOVIE_SUFFIXES)
        footage = (
            resolved(self.footage)
            if self.footage
            else next((each for each in namesakes if each.is_file()), None)
        )
        return npz_plan(
            context.scene, file, footage, camera_height=self.camera_height or None, metric=self.metric
        )


class WCRAFTER_OT_shot_from_scene(JobOperator, Operator):
    """Make a shot of this scene's camera and the depth of its geometry. Do it again after changing either"""

    bl_idname, bl_label = "wcrafter.shot_from_scene", "Shot from This Scene"

    over: EnumProperty(
        name="Over",
        items=[
            (
                "CLIP",
                "Its Footage",
                "The camera's background clip or the scene's clip; with neither, its render",
            ),
            ("RENDER", "Its Own Render", "Render the frame range first, with the scene's own settings"),
        ],
    )

    def run(self, context: Context) -> Any:
        from ..jobs.shot_plans import scene_shot_plan

        return scene_shot_plan(context.scene, self.beside, over_render=self.over == "RENDER")


class WCRAFTER_OT_reload_shot(NeedsShot, Action, Operator):
    """Read the shot again, and bring back any of its objects that were deleted"""

    bl_idname, bl_label = "wcrafter.reload_shot", "Reload Shot"

    def run(self, context: Context) -> None:
        from .. import api

        api.open_shot(context.scene.wcrafter.shot.path, context.scene)


class WCRAFTER_OT_select_ground(NeedsShot, Action, Operator):
    """Select the ground grid. Lay it on the floor, and scale it until its squares are a metre"""

    bl_idname, bl_label = "wcrafter.select_ground", "Select Ground"

    def run(self, context: Context) -> None:
        from ..scene.corrections import select_only

        select_only(context, context.scene.wcrafter.shot.ground)


class WCRAFTER_OT_level_to_ground(NeedsShot, Action, Operator):
    """Move the camera and the points so that the ground is Blender's floor. The weather stays the same"""

    bl_idname, bl_label = "wcrafter.level_to_ground", "Level Scene to Ground"

    def run(self, context: Context) -> Any:
        from ..jobs.shot_plans import correction_plan

        return correction_plan(context.scene)


class Correction(NeedsShot, Action):
    """Asks for one measure of the shot, starting from what it is now."""

    def invoke(self, context: Context, event: Event) -> Outcome:
        from ...core.base.errors import WCrafterError
        from ..scene.corrections import measures

        try:
            for name, value in measures(context.scene).items():
                if hasattr(self, name):
                    setattr(self, name, value)
        except WCrafterError:
            return self.execute(context)  # which reports it
        return context.window_manager.invoke_props_dialog(self)


class WCRAFTER_OT_set_camera_height(Correction, Operator):
    """Scale the shot by the first frame's height of the camera above the ground"""

    bl_idname, bl_label = "wcrafter.set_camera_height", "Set Camera Height"

    height: FloatProperty(name="Height", default=1.6, min=0.001, unit="LENGTH")

    def run(self, context: Context) -> Any:
        from ..jobs.shot_plans import correction_plan

        return correction_plan(context.scene, camera_height=self.height)


class WCRAFTER_OT_set_horizon(Correction, Operator):
    """Level the shot by where the horizon crosses this frame's edges"""

    bl_idname, bl_label = "wcrafter.set_horizon", "Set Horizon"

    left: FloatProperty(
        name="Left", description="0 is the picture's bottom and 1 its top", default=0.5, step=1, precision=3
    )
    right: FloatProperty(
        name="Right", description="0 is the picture's bottom and 1 its top", default=0.5, step=1, precision=3
    )

    def run(self, context: Context) -> Any:
        from ..jobs.shot_plans import correction_plan

        return correction_plan(context.scene, horizon=(self.left, self.right))


class WCRAFTER_OT_set_up(Correction, Operator):
    """Level the shot by a direction that is truly up, such as that of a lamp post among the points"""

    bl_idname, bl_label = "wcrafter.set_up", "Set Up Direction"

    up: FloatVectorProperty(
        name="Up", description="In Blender's axes", default=(0, 0, 1), subtype="XYZ", step=1, precision=3
    )

    def run(self, context: Context) -> Any:
        from ..jobs.shot_plans import correction_plan

        return correction_plan(context.scene, up=self.up[:])


class WCRAFTER_OT_set_focal_length(Correction, Operator):
    """Give the shot another lens. It is written as a new shot, so this can be undone"""

    bl_idname, bl_label = "wcrafter.set_focal_length", "Set Focal Length"
    bl_options = JobOperator.bl_options

    focal_mm: FloatProperty(
        name="Focal Length", description="On a 36 mm wide sensor", default=35, min=1, unit="CAMERA"
    )

    def run(self, context: Context) -> Any:
        from ..jobs.shot_plans import correction_plan

        return correction_plan(context.scene, focal_mm=self.focal_mm)


class Dropped:
    @classmethod
    def poll_drop(cls, context: Context) -> bool:
        return bool(context.area and context.area.type == "VIEW_3D")


class WCRAFTER_FH_footage(Dropped, FileHandler):
    bl_label, bl_import_operator = "Footage for Weather", "wcrafter.import_footage"
    bl_file_extensions = ";".join(MOVIE_SUFFIXES + IMAGE_SUFFIXES)


class WCRAFTER_FH_npz(Dropped, FileHandler):
    bl_label, bl_import_operator, bl_file_extensions = "Depth Anything 3", "wcrafter.import_npz", ".npz"


class WCRAFTER_FH_shot(Dropped, FileHandler):
    bl_label, bl_import_operator, bl_file_extensions = "WCrafter Shot", "wcrafter.open_shot", ".json"


class WCRAFTER_OT_skip_recognition(Action, Operator):
    """Untick Shot > Recognition. Snow may then lie on people, water and walls, and sky may be missed"""

    bl_idname, bl_label = "wcrafter.skip_recognition", "Work from Geometry Alone"

    def run(self, context: Context) -> None:
        context.scene.wcrafter.shot.recognition = False


CLASSES = (
    WCRAFTER_OT_skip_recognition,
    WCRAFTER_OT_import_footage,
    WCRAFTER_OT_open_shot,
    WCRAFTER_OT_import_npz,
    WCRAFTER_OT_shot_from_scene,
    WCRAFTER_OT_reload_shot,
    WCRAFTER_OT_select_ground,
    WCRAFTER_OT_level_to_ground,
    WCRAFTER_OT_set_camera_height,
    WCRAFTER_OT_set_horizon,
    WCRAFTER_OT_set_up,
    WCRAFTER_OT_set_focal_length,
    WCRAFTER_FH_footage,
    WCRAFTER_FH_npz,
    WCRAFTER_FH_shot,
)
