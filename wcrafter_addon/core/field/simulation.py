"""The particles of any frame. A life is short, so a frame out of order replays only that much history."""

import numpy as np

from ..shot import Shot
from ..weather.timeline import Timeline
from .particles import Particles
from .population import fade, newborn, refuse_too_many
from .stack import operators_named
from .stage import Stage, Step


class ParticleField:
    def __init__(self, shot: Shot, timeline: Timeline) -> None:
        self.stage = Stage(shot, timeline)
        refuse_too_many(self.stage)
        self._operators = operators_named(timeline.stack)
        self._last: tuple[int, Particles] | None = None

    def at(self, frame: int) -> Particles:
        """The particles that are drawn at `frame`, in or near the view."""
        step = Step(self.stage, frame)
        everyone = self.state(frame)
        fades = fade(everyone, step)
        shown = Particles(**vars(everyone), fade=fades)
        del shown.acceleration, shown.air_grip
        shown = shown.select(fades > 0)
        shown.surface_z = np.full(len(shown), -np.inf, np.float32)
        shown.landed_fade = np.zeros(len(shown), np.float32)
        shown.is_splash = np.zeros(len(shown), bool)
        for operator in self._operators:
            if not operator.moves:
                operator.function(shown, step)
        return shown.select(shown.fade > 0)

    def state(self, frame: int) -> Particles:
        """Everything that is simulated, drawn or not. The next call changes it in place."""
        start = frame - self.stage.life_frames
        last, self._last = self._last, None  # a step that fails must not be built on
        if last and start <= last[0] <= frame:
            start, particles = last
        else:
            nobody = newborn(Step(self.stage, start))
            particles = nobody.select(np.zeros(len(nobody), bool))
        for number in range(start + 1, frame + 1):
            self._advance(particles, Step(self.stage, number))
        self._last = frame, particles
        return particles

    def _advance(self, particles: Particles, step: Step) -> None:
        particles.acceleration = np.zeros_like(particles.velocity)
        particles.air_grip = np.zeros_like(particles.response_s)
        for operator in self._operators:
            if operator.moves:
                operator.function(particles, step)
