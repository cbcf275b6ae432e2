"""What each pixel of a frame is: subjects, in front of the sky, in front of the other surfaces."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from ..base.arrays import Array, Size, resize_linear, smoothstep
from ..base.class_names import CLASSES
from ..base.files import read_arrays, reading, write_arrays
from .camera import Camera
from .geometry import Geometry

SURFACES = CLASSES[1:]
GROUND = ("paved", "soil")
SUBJECT_CLASSES = ("vehicle", "person", "animal")
HINTS = ("far", "above_horizon")
FAR_M = 300
LOOSE = 128  # added to a subject's slot on what only hangs from it, such as a lead
_STORED = ("sky", "surfaces", "subject_alpha", "subject_slots", "subjects", "hints")
_FACING_UP = (0.55, 0.88)  # the upward part of a normal, from a wall's to the ground's


@dataclass(frozen=True, eq=False)
class Classes:
    """Soft mattes from 0 to 1 over the whole picture. Only the sky and the subjects need sharp ones."""

    stored: Mapping[str, Array]  # in 8 bits; docs/formats.md describes them

    @classmethod
    def of(
        cls,
        sky: Array,
        surfaces: Array,
        subject_alpha: Array,
        subject_slots: Array,
        subjects: Sequence[tuple[int, str]],
        hints: Array,
    ) -> "Classes":
        """`subject_slots` counts from 1 into `subjects`, which are each one's id and class."""
        soft = {"sky": sky, "surfaces": surfaces, "subject_alpha": subject_alpha, "hints": hints}
        listed = np.array([(number, CLASSES.index(kind)) for number, kind in subjects], np.uint32)
        stored = {name: np.rint(matte.clip(0, 1) * 255).astype(np.uint8) for name, matte in soft.items()}
        return cls(
            stored | {"subject_slots": subject_slots.astype(np.uint8), "subjects": listed.reshape(-1, 2)}
        )

    @property
    def size(self) -> Size:
        return self.stored["sky"].shape[1], self.stored["sky"].shape[0]

    @cached_property
    def subject_alpha(self) -> Array:
        return self.stored["subject_alpha"] / np.float32(255)

    @cached_property
    def sky(self) -> Array:
        """What of it no subject hides."""
        return self.stored["sky"] / np.float32(255) * (1 - self.subject_alpha)

    @property
    def subjects(self) -> list[tuple[int, str]]:
        """Each one's id, which it keeps through the shot, and its class."""
        return [(number, CLASSES[index]) for number, index in self.stored["subjects"].tolist()]

    def surface(self, *names: str) -> Array:
        """Smaller: these classes' share of what is neither sky nor subject, continued behind those two.

        People, animals and vehicles that are too small to be subjects are among the surfaces.
        """
        rows = [SURFACES.index(name) for name in names]
        return self.stored["surfaces"][rows].sum(axis=0, dtype=np.float32) / np.float32(255)

    def hint(self, name: str) -> Array:
        """A rough chance, for the solver."""
        return self.stored["hints"][HINTS.index(name)] / np.float32(255)

    def subject_matte(self, *which: int | str) -> Array:
        """Of the subjects with these ids or classes."""
        chosen = [False, *(number in which or kind in which for number, kind in self.subjects)]
        return self.subject_alpha * np.take(chosen, self.stored["subject_slots"] % LOOSE)

    def matte(self, *names: str) -> Array:
        """The share of each pixel that is of these classes. The mattes of all classes add up to 1."""
        behind = resize_linear(self.surface(*(name for name in names if name != "sky")), self.size)
        solid = np.maximum(1 - self.sky - self.subject_alpha, 0)
        return behind * solid + self.sky * ("sky" in names) + self.subject_matte(*names)

    def labels(self) -> Array:
        """Each pixel's likeliest class, as an index into CLASSES."""
        return np.argmax([self.matte(name) for name in CLASSES], axis=0)


def read_classes(file: Path) -> Classes:
    stored = read_arrays(file)
    with reading(file):
        return Classes({name: stored[name] for name in _STORED})


def write_classes(file: Path, classes: Classes) -> None:
    file.parent.mkdir(exist_ok=True)
    write_arrays(file, classes.stored)


def classes_from_geometry(camera: Camera, geometry: Geometry) -> Classes:
    """All that depth alone tells: sky, what faces up, and what moves, which counts as one vehicle."""
    points = camera.unproject(np.where(geometry.sky, 1, geometry.depth))
    normal = np.cross(np.gradient(points, axis=0), np.gradient(points, axis=1))
    level = smoothstep(*_FACING_UP, normal[..., 2] / (np.linalg.norm(normal, axis=-1) + 1e-20))
    surfaces = np.zeros((len(SURFACES), *level.shape), np.float32)
    surfaces[SURFACES.index("paved")], surfaces[SURFACES.index("structure")] = level, 1 - level
    sky, moving = geometry.sky.astype(np.float32), geometry.moving.astype(np.float32)
    return Classes.of(sky, surfaces, moving, moving, [(1, "vehicle")], np.zeros((len(HINTS), 1, 1)))
