"""What the add-on knows while Blender runs and never saves. Panels read it; none of it needs a call."""

from dataclasses import dataclass, field
from typing import Any

Click = tuple[int, float, float, bool]  # a frame, shares of the picture, and whether it is on the thing
DOWNLOADING = "Downloading models"  # the title of that job


@dataclass(frozen=True)
class Problem:
    message: str
    operator: str = ""  # of a button that puts it right
    label: str = ""


@dataclass
class Session:
    jobs: list[Any] = field(default_factory=list)  # jobs.RunningJob
    problem: Problem | None = None  # of the last thing that the artist asked for
    notes: list[str] = field(default_factory=list)  # its warnings
    panel: str = ""  # that shows those two and the jobs; empty is the top of the sidebar
    scene_problems: dict[int, Problem] = field(default_factory=dict)  # by session_uid: why nothing is live
    server_state: str = "unknown"
    sidebar_drawn: bool = False  # since the server was last asked for its state
    changed: bool = False  # something happened that the particles or the preview may depend on
    sampling: bool = False  # frames are being stepped through to read them, not to show them
    fields: dict[int, Any] = field(default_factory=dict)  # live.Live, by the scene's session_uid
    written: dict[int, object] = field(default_factory=dict)  # what each particle mesh holds
    looked_at: object = None  # the scene, frame and view at the last beat
    previewed: object = None  # what the still preview shows, or soon will
    listed: object = None  # the scene and the folder whose takes were last listed
    recognised: set[str] = field(default_factory=set)  # the content of shots that a preview has recognised
    preview_due: bool = False
    shading_edits: int = 0  # counts changes of materials, lamps and worlds, after which CG is rendered again
    mask_edits: int = 0
    rendered_cg: tuple[object, Any] = (None, None)  # the last preview's, with all that decided it
    analysis: Any = None  # core's Analysis, of the picture that is shown
    horizon: tuple[float, float] | None = None  # its heights at this frame's edges
    hint: str = ""  # of the mouse tool that is in use
    dragging: bool = False  # nothing follows the edits meanwhile
    clicks: list[Click] | None = None  # while a thing is being selected
    outlines: dict[int, Any] = field(default_factory=dict)  # what they gave, by frame
    overlay_changed: bool = False
    preferences_due: bool = False  # a file was saved that a headless Blender may be asked to render
    asked_at: float = 0  # when the server was last asked, and the sidebar last redrawn for a job
    drawn_at: float = 0
    survey: dict[str, Any] | None = None  # what the server last said of the diffusion models
    report: str = ""  # the doctor's last
    hub_token: str = field(default="", repr=False)

    def model_set(self, scene: Any) -> dict[str, Any] | None:
        """Of the survey's, the one that the scene's takes would use."""
        if not self.survey:
            return None
        sets = {each["name"]: each for each in self.survey["sets"]}
        return sets.get(scene.wcrafter.look.models, sets[self.survey["chosen"]])


SESSION = Session()


def reset() -> None:
    vars(SESSION).update(vars(Session()))
