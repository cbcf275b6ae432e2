# mypy: disable-error-code="valid-type"
"""`scene.wcrafter`: the weather controls under their own names, and all else that a .blend keeps."""

from dataclasses import fields
from typing import Any

import bpy
from bpy.props import (
    BoolProperty,
    CollectionProperty,
    EnumProperty,
    FloatProperty,
    IntProperty,
    PointerProperty,
    StringProperty,
)
from bpy.types import Collection, Context, Image, Mask, MovieClip, Object, PropertyGroup

from ...core.base.class_names import CLASSES as CLASS_NAMES
from ...core.protocol import ReadingOptions
from ...core.weather.controls import CONTROLS, MOST_MULTIPLIER, MULTIPLIERS, SKY_IMAGE_TOOLTIP, Control
from ..session import SESSION

FORMAT_VERSION = 2
MASK_PROPERTIES = {"CLASS": "of_class", "MASK": "mask", "IMAGES": "images", "SUBJECT": "subject"}  # by source
COLLECTIONS = {"shelters": "Shelters", "holdouts": "Holdouts", "cg": "CG", "shapes": "Shapes"}
_BLENDER_UNITS = {"m/s": "VELOCITY", "m": "LENGTH", "mm": "CAMERA"}
_FIXED: dict[str, Any] = {"options": set()}  # takes no keyframes
_PATH: dict[str, Any] = {"options": {"PATH_SUPPORTS_BLEND_RELATIVE"} if bpy.app.version >= (4, 5) else set()}


def _changed(self: PropertyGroup, context: Context) -> None:
    SESSION.changed = True


def _show(self: PropertyGroup, context: Context) -> None:
    from .backdrop import show_view

    SESSION.changed, SESSION.previewed = True, None
    show_view(self.id_data)


def _model_sets(self: PropertyGroup, context: Context, text: str) -> list[str]:
    from ...core.presets import model_set_files

    return ["auto", *model_set_files()]


# With its own getter and setter it is in no data of Blender's, so no file, autosave or undo step can hold it.
TOKEN = StringProperty(
    name="Token",
    description="A Hugging Face read token, for a gated model. It is forgotten when Blender closes",
    subtype="PASSWORD",
    get=lambda _: SESSION.hub_token,
    set=lambda _, token: setattr(SESSION, "hub_token", token),
)


def _choices(*names: str) -> list[tuple[str, str, str]]:
    return [(name, name.title(), "") for name in names]


def control_property(name: str, control: Control) -> Any:
    label = name.replace("_", " ").title()
    shared = {"description": control.tooltip, "update": _changed}
    if control.unit == "switch":
        return BoolProperty(name=label, default=bool(control.default), **shared)
    if control.unit and control.unit not in _BLENDER_UNITS:
        label += " °" if control.unit == "degrees" else f" ({control.unit})"
    soft_min, soft_max = control.slider or (control.minimum, control.maximum)
    return FloatProperty(
        name=label,
        default=control.default,
        min=control.minimum,
        max=control.maximum,
        soft_min=soft_min,
        soft_max=soft_max,
        step=100 if control.unit == "degrees" else 10,
        precision=0 if control.unit == "degrees" else 2,
        subtype="FACTOR" if (control.minimum, control.maximum) == (0, 1) else "NONE",
        unit=_BLENDER_UNITS.get(control.unit, "NONE"),
        **shared,
    )


class WCrafterStep(PropertyGroup):
    """One operator of the particle stack, known by its name."""

    enabled: BoolProperty(name="Enabled", description="Run it", default=True, update=_changed, **_FIXED)


class WCrafterListed(PropertyGroup):
    """A take or an anchor, named by its path inside the takes folder."""

    summary: StringProperty(**_FIXED)


class WCrafterShot(PropertyGroup):
    path: StringProperty(name="Shot", description="The shot's folder", subtype="DIR_PATH", **_PATH)
    content: StringProperty(**_FIXED)  # Shot.content, of the shot that the scene was built from
    opened_at: StringProperty(**_FIXED)  # its solver_to_world then, as JSON
    fingerprint: StringProperty(**_FIXED)  # what format 1 kept instead of those two
    solver_to_rig: StringProperty(**_FIXED)  # JSON, since Blender's floats would round it
    first_frame: IntProperty(**_FIXED)
    last_frame: IntProperty(**_FIXED)
    summary: StringProperty(**_FIXED)
    findings: StringProperty(**_FIXED)
    warnings: StringProperty(**_FIXED)
    fixes: StringProperty(**_FIXED)  # keys of problems.BUTTONS, for those warnings
    own_camera: BoolProperty(**_FIXED)  # made from this scene, whose camera is left as it is
    rig: PointerProperty(type=Object)
    camera: PointerProperty(type=Object)
    cloud: PointerProperty(type=Object)
    ground: PointerProperty(type=Object)
    particles: PointerProperty(type=Object)
    collection: PointerProperty(type=Collection)
    footage: PointerProperty(type=MovieClip)
    shown_image: PointerProperty(type=Image)
    colour_space: StringProperty(
        name="Colour Space",
        description="The footage's OpenColorIO colour space, for log or ACES. Empty: as the shot says",
        update=_changed,
        **_FIXED,
    )
    heading: FloatProperty(
        name="Heading °",
        description="The compass bearing that the camera starts on. With it, all angles share a wind",
        min=-360,
        max=360,
        step=100,
        precision=0,
        update=_changed,
        **_FIXED,
    )
    recognition: BoolProperty(
        name="Recognition",
        description="Find sky, ground, water and people in the footage. Off: work from geometry alone",
        default=True,
        update=_changed,
        **_FIXED,
    )


class WCrafterMatte(PropertyGroup):
    mask: PointerProperty(
        type=Mask, name="Matte Mask", description="Keeps the weather off what it covers", update=_changed
    )
    images: StringProperty(
        name="Matte Images",
        description="A still, or any frame of a sequence numbered like the shot. White keeps weather off",
        subtype="FILE_PATH",
        update=_changed,
        **_PATH,
    )
    use_alpha: BoolProperty(
        name="Use Alpha", description="Read the images' alpha, not their grey", update=_changed, **_FIXED
    )
    invert: BoolProperty(
        name="Invert", description="Keep the weather off all but the matte", update=_changed, **_FIXED
    )
    strength: FloatProperty(
        name="Strength",
        description="The share of the weather that the matte takes away",
        default=1,
        min=0,
        max=1,
        subtype="FACTOR",
        update=_changed,
        **_FIXED,
    )


class WCrafterRegion(PropertyGroup):
    enabled: BoolProperty(name="Enabled", default=True, update=_changed, **_FIXED)
    source: EnumProperty(
        name="Source",
        items=[
            ("CLASS", "Class", "All that the shot takes for one kind of thing"),
            ("MASK", "Mask", "A Blender mask, which may be animated"),
            ("IMAGES", "Images", "A still, or a sequence numbered like the shot. White is inside"),
            ("SUBJECT", "Subject", "One person, animal or vehicle"),
        ],
        update=_changed,
        **_FIXED,
    )
    of_class: EnumProperty(name="Class", items=_choices(*CLASS_NAMES, "ground"), update=_changed, **_FIXED)
    mask: PointerProperty(type=Mask, name="Mask", update=_changed)
    images: StringProperty(name="Images", subtype="FILE_PATH", update=_changed, **_PATH)
    subject: IntProperty(
        name="Subject",
        description="Its number, as Analysis shows it",
        default=1,
        min=1,
        update=_changed,
        **_FIXED,
    )
    clicked_frames: StringProperty(**_FIXED)  # on which its images were selected or corrected
    token: StringProperty(**_FIXED)  # by which a job finds it again
    invert: BoolProperty(name="Invert", description="All but the mask", update=_changed, **_FIXED)
    treat_as: EnumProperty(
        name="Treat As",
        description="What it really is, where the shot has it wrong",
        items=[("NONE", "What It Is", ""), *_choices(*CLASS_NAMES)],
        update=_changed,
        **_FIXED,
    )
    distance: FloatProperty(
        name="Distance",
        description="How far away it is. 0: as the shot has it",
        min=0,
        max=10_000,
        unit="LENGTH",
        update=_changed,
        **_FIXED,
    )


def _multiplier_properties(name: str, tooltip: str) -> dict[str, Any]:
    def dragged(self: PropertyGroup, context: Context) -> None:
        setattr(self, f"use_{name}", True)

    limits = {"default": 1, "min": 0, "max": MOST_MULTIPLIER, "soft_max": 2, "subtype": "FACTOR"}
    return {
        name: FloatProperty(name=name.title(), description=tooltip, update=dragged, **limits),
        f"use_{name}": BoolProperty(
            name=f"Set {name.title()}",
            description="Off: it stays as the weather and the regions above have it",
            update=_changed,
            **_FIXED,
        ),
    }


for _each in MULTIPLIERS.items():
    WCrafterRegion.__annotations__.update(_multiplier_properties(*_each))


class WCrafterLook(PropertyGroup):
    """Named as the fields of protocol.DiffusionOptions."""

    models: StringProperty(
        name="Models",
        description="A model set's name or file. auto takes the best that fits the GPU",
        default="auto",
        search=_model_sets,
        **_FIXED,
    )
    quality: EnumProperty(
        name="Quality",
        items=[
            ("final", "Final", "The paper's sampling"),
            ("draft", "Draft", "Four distilled steps: much quicker, for a first look"),
        ],
        **_FIXED,
    )
    finish: EnumProperty(
        name="Finish",
        items=[
            ("full", "Full", "Carry the generated video onto the footage's own pixels"),
            (
                "look",
                "Look Only",
                "Draw the particles afterwards, so that a note on the wind reruns no model",
            ),
            ("raw", "Raw", "Only scale the generated video up"),
        ],
        **_FIXED,
    )
    step_cache: BoolProperty(name="Step Cache", description="Skip steps that change little", **_FIXED)
    exact: BoolProperty(
        name="Exact", description="The stock arithmetic, without compiled blocks or SageAttention", **_FIXED
    )
    guide: FloatProperty(
        name="Guide",
        description="0 is the paper's path. More starts the video model nearer to the physical take",
        min=0,
        max=1,
        subtype="FACTOR",
        **_FIXED,
    )
    keep_people: BoolProperty(
        name="Keep People",
        description="People and animals keep the footage's own pixels, in the generated light",
        default=True,
        **_FIXED,
    )
    describe: BoolProperty(
        name="Describer",
        description="A language model looks at the frame and writes the prompts. Off: they come from the "
        "shot's classes. The sets paper, small and open always have it",
        **_FIXED,
    )
    anchor_from: EnumProperty(
        name="Made From",
        items=[
            ("footage", "The Footage", "The image model puts the weather on the footage's frame"),
            ("refined", "Physical, Refined", "The image model starts from the physical still"),
            ("physical", "Physical", "The physical still is the anchor, and no image model runs"),
        ],
        **_FIXED,
    )
    note: StringProperty(name="Note", description="Your own words, for the prompt writer", **_FIXED)
    edit_prompt: StringProperty(
        name="Edit Prompt",
        description="Tells the image model how to change the frame. Empty: written for you",
    )
    video_prompt: StringProperty(
        name="Video Prompt", description="Describes the shot to the video model. Empty: written for you"
    )
    anchor: StringProperty(
        name="Approved",
        description="The anchor that sets the look, made here or painted. Empty: each take makes one",
        subtype="FILE_PATH",
        **_PATH,
    )


class WCrafterOutput(PropertyGroup):
    engine: EnumProperty(
        name="Engine",
        items=[
            (
                "auto",
                "Auto",
                "Diffusion where there are a GPU, the models and good depth; otherwise physical",
            ),
            ("physical", "Physical", "Composite the weather by depth. Needs no GPU and no download"),
            ("diffusion", "Diffusion", "Generate the weather with a video model. Needs a GPU and the models"),
        ],
        **_FIXED,
    )
    format: EnumProperty(
        name="Format",
        items=[
            ("auto", "Like the Footage", "A movie for a movie, EXR frames for EXR, otherwise PNG frames"),
            ("mp4", "H.264", "A small movie, for review"),
            ("mov", "ProRes", "A movie, for editing"),
            ("png", "PNG Frames", "A file a frame"),
            ("exr", "EXR Frames", "A float file a frame"),
        ],
        **_FIXED,
    )
    layers: BoolProperty(
        name="Compositing Layers",
        description="Also write particles, haze, surfaces, depth and mattes as multilayer EXR",
        **_FIXED,
    )
    folder: StringProperty(
        name="Folder",
        description="Where the takes go. Empty: beside the .blend, or beside the shot until that is saved",
        subtype="DIR_PATH",
        update=_changed,
        **_PATH,
    )


class WCrafterScene(PropertyGroup):
    format_version: IntProperty(**_FIXED)  # 0 until WCrafter first writes to the scene
    shot: PointerProperty(type=WCrafterShot)
    matte: PointerProperty(type=WCrafterMatte)
    look: PointerProperty(type=WCrafterLook)
    output: PointerProperty(type=WCrafterOutput)

    seed: IntProperty(
        name="Seed",
        description="Another number gives other drops and flakes",
        min=0,
        update=_changed,
        **_FIXED,
    )
    sky_image: StringProperty(
        name="Sky Image", description=SKY_IMAGE_TOOLTIP, subtype="FILE_PATH", update=_changed, **_PATH
    )
    regions: CollectionProperty(type=WCrafterRegion)
    region_index: IntProperty(name="Region", update=_changed, **_FIXED)
    stack: CollectionProperty(type=WCrafterStep)
    stack_index: IntProperty(name="Operator", **_FIXED)
    wind_object: PointerProperty(
        type=Object,
        name="Aim With",
        description="The wind blows where this object's Z axis points, seen from above",
        update=_changed,
    )
    shelters: PointerProperty(
        type=Collection,
        name="Shelters",
        description="Nothing falls or settles below these objects",
        update=_changed,
    )
    holdouts: PointerProperty(
        type=Collection,
        name="Holdouts",
        description="These objects hide the particles behind them",
        update=_changed,
    )
    cg: PointerProperty(
        type=Collection,
        name="Rendered",
        description="These objects go into the footage and get the weather. Lamps light the particles too",
        update=_changed,
    )
    shapes: PointerProperty(
        type=Collection,
        name="Shapes",
        description="These objects are not seen. They give things in the footage their depth and their tops",
        update=_changed,
    )
    cg_light: EnumProperty(
        name="Light",
        description="What lights the rendered objects, besides their lamps",
        items=[
            ("OVERCAST", "Overcast", "A cloudy sky, about as bright as the footage"),
            ("WORLD", "Scene's World", "Your own world, such as an HDRI from the set"),
        ],
        update=_changed,
        **_FIXED,
    )
    match: StringProperty(
        name="Take",
        description="Another shot's take, whose light, sky and particle scale this one gets",
        subtype="FILE_PATH",
        update=_changed,
        **_PATH,
    )
    viewport_density: FloatProperty(
        name="In Viewport",
        description="The share of the particles that the viewport shows. Renders have them all",
        default=0.25,
        min=0,
        max=1,
        subtype="FACTOR",
        update=_changed,
        **_FIXED,
    )

    view: EnumProperty(
        name="View",
        description="What the camera view shows",
        items=[
            ("LIVE", "Live", "The footage, with the particles and the 3D scene over it"),
            ("PREVIEW", "Preview", "This frame on the physical engine, made again after every change"),
            ("CONTROL", "Control", "This frame's control pass: all that the video model sees of the shot"),
            ("ANCHOR", "Anchor", "The selected anchor"),
            ("TAKE", "Take", "The selected take"),
            (
                "ANALYSIS",
                "Analysis",
                "What WCrafter takes this frame for, with a horizon that can be dragged",
            ),
            ("MASK", "Mask", "The footage, with the selected region's mask"),
        ],
        update=_show,
        **_FIXED,
    )
    analysis: EnumProperty(name="Analysis", items=_choices("classes", "depth"), update=_changed, **_FIXED)
    takes: CollectionProperty(type=WCrafterListed)
    take_index: IntProperty(name="Take", update=_show, **_FIXED)
    anchors: CollectionProperty(type=WCrafterListed)
    anchor_index: IntProperty(name="Anchor", update=_show, **_FIXED)
    # What the prompt writer last wrote. Apart from the look's, or a later change of weather would not count.
    written_edit_prompt: StringProperty(**_FIXED)
    written_video_prompt: StringProperty(**_FIXED)


WCrafterScene.__annotations__.update({name: control_property(name, each) for name, each in CONTROLS.items()})


def reading_of(scene: bpy.types.Scene, **given: Any) -> dict[str, Any]:
    """`given`, over the ReadingOptions that the Shot panel has. Nothing is fetched without online access."""
    shown = {each.name: getattr(scene.wcrafter.shot, each.name, "") for each in fields(ReadingOptions)}
    reading = {name: value for name, value in shown.items() if value != ""} | given
    return reading | {"fetch": reading.get("fetch", True) and bpy.app.online_access}


CLASSES = (
    WCrafterStep,
    WCrafterListed,
    WCrafterShot,
    WCrafterMatte,
    WCrafterRegion,
    WCrafterLook,
    WCrafterOutput,
    WCrafterScene,
)
