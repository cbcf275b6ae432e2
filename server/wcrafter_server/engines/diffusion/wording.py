"""What is said to the language models, what is made of their replies, and the templates that stand in."""

import json
import re
from dataclasses import dataclass

from wcrafter_addon.core.weather.controls import Weather

Scene = dict[str, str]

SCENE_FIELDS = {
    "scene_type": "the kind of place",
    "subject": "what the picture is mainly of",
    "static_things": "the ground's material, buildings, plants and other fixed things",
    "moving_things": "people, animals and vehicles, or none",
    "lighting": "time of day, direction and hardness of the light",
    "present_weather": "the sky, and whether surfaces are dry",
    "camera_angle": "the camera's height and direction",
}
SCENE_QUESTION = (
    "Describe this frame from a film. Answer with one JSON object and nothing else. "
    "Each value is a short phrase about what can be seen. The keys are:\n"
    + "\n".join(f'"{name}": {meaning}' for name, meaning in SCENE_FIELDS.items())
)
VIDEO_PROMPT_WORDS = 30
_KEEP = "Keep the camera, the composition and the shape and position of every object exactly as they are."
_AVOID = (
    "cuts, scene transitions, a frozen still picture, subtitles, captions, a painting, an illustration, "
    "JPEG artefacts, low quality, deformed limbs, malformed hands, distorted faces"
)
# After a short, a medium and a long time.
_COVER = {
    "rain": (
        "damp, darkened ground",
        "wet, reflective ground with small puddles",
        "soaked ground with wide puddles",
    ),
    "sleet": (
        "damp ground with specks of slush",
        "wet ground with patches of slush",
        "thick grey slush on the ground",
    ),
    "snow": (
        "a thin dusting of snow on the ground",
        "a layer of snow over most of the ground and the roofs",
        "deep snow on the ground, the roofs and the branches",
    ),
}
_DENSITY = {"light": "sparse", "moderate": "steady", "heavy": "dense"}
_PARTICLES = {"rain": "rain streaks", "sleet": "rain streaks and wet snowflakes", "snow": "snowflakes"}
_NAMES_WEATHER = (
    r"\b(rain|drizzl|downpour|storm|wet|damp|puddle|sleet|slush|snow|blizzard|fog|mist|haz|overcast)"
)
_NAMES_PARTICLES = (
    r"\b(falling|falls?|snowfall|rainfall|downpour|pour\w*|streaks?|\w*drops|droplets|\w*flakes)\b"
)


@dataclass(frozen=True)
class Intent:
    """The artist's wish in coarse words, so that small changes and all of the wind leave the anchor alone."""

    kind: str  # rain, sleet or snow
    strength: str  # light, moderate or heavy; empty if nothing falls
    cover: str
    air: str
    note: str

    @classmethod
    def of(cls, weather: Weather, note: str) -> "Intent":
        kind = "rain" if weather.snow < 0.2 else "sleet" if weather.snow < 0.8 else "snow"
        strength = "light" if weather.severity < 0.45 else "moderate" if weather.severity < 0.7 else "heavy"
        fog = weather.fog * weather.severity
        air = ["a closed, overcast sky", "soft, even light without hard shadows"]
        if weather.overcast < 0.3 or weather.severity == 0:
            air = ["the same sky and light"]
        if fog > 0.05:
            air.append("thick fog that hides the distance" if fog > 0.4 else "mist in the distance")
        elif weather.haze * weather.severity >= 0.7:
            air.append("haze in the distance")
        duration = 0 if weather.accumulation < 0.34 else 1 if weather.accumulation < 0.67 else 2
        return cls(
            kind,
            strength if weather.severity > 0 and weather.density > 0 else "",
            _COVER[kind][duration] if weather.accumulation > 0 else "",
            ", ".join(air),
            " ".join(note.split()),
        )

    @property
    def look(self) -> str:
        return ", ".join(filter(None, (self.air, self.cover)))

    @property
    def particles(self) -> str:
        return f"{_DENSITY[self.strength]} {_PARTICLES[self.kind]} falling" if self.strength else ""


def negative_prompt(particles: bool) -> str:
    return _AVOID if particles else f"{_AVOID}, falling snowflakes, falling raindrops, rain streaks"


def parse_scene(reply: str) -> Scene | None:
    """Models wrap JSON in prose or fences, and give lists where phrases were asked for."""
    try:
        found, _ = json.JSONDecoder().raw_decode(reply[reply.index("{") :])
    except ValueError:
        return None
    values = {name: found.get(name) for name in SCENE_FIELDS}
    phrases = {
        name: ", ".join(map(str, each)) if isinstance(each, list) else each for name, each in values.items()
    }
    scene = {
        name: " ".join(phrase.split())
        for name, phrase in phrases.items()
        if isinstance(phrase, str) and phrase.strip() and phrase != SCENE_FIELDS[name]
    }
    return scene if "scene_type" in scene and len(scene) >= 4 else None


def edit_question(scene: Scene, intent: Intent) -> str:
    weather = f"{intent.strength} {intent.kind}" if intent.strength else "nothing falling"
    return (
        f"A photograph shows this scene: {json.dumps(scene, ensure_ascii=False)}\n"
        f"Its weather is to change to: {weather}; {intent.look}.{_asks(intent)}\n"
        "Write the instruction for an image editing model, in at most 90 words. Say how the sky, the light "
        "and each named surface change. Add, move and remove no object, and keep the time of day unless the "
        "artist asks otherwise. Put no drops or flakes in the air. Answer with the instruction alone."
    )


def video_question(scene: Scene, intent: Intent, particles: bool) -> str:
    falling = intent.particles if particles else ""
    air = f"It must name these particles and their density: {falling}" if falling else "Nothing falls in it"
    return (
        f"A film shot shows this scene: {json.dumps(scene, ensure_ascii=False)}\n"
        f"Its weather is now different: {intent.look}.{_asks(intent)}\n"
        f"Write its caption in the new weather, as one sentence of at most {VIDEO_PROMPT_WORDS} words. "
        f"{air}. Answer with the sentence alone."
    )


def edit_prompt(reply: str) -> str | None:
    text = _usable(reply, longest=160)
    return text and f"{text} {_KEEP}"


def video_prompt(reply: str, particles: bool) -> str | None:
    """The particles must be named if the model is to make them, and must not be if it is not."""
    text = _usable(reply, longest=2 * VIDEO_PROMPT_WORDS)
    return text if text and bool(re.search(_NAMES_PARTICLES, text, re.I)) == particles else None


def edit_template(scene: Scene, intent: Intent) -> str:
    weather = f" to {intent.strength} {intent.kind}" if intent.strength else ""
    things, surfaces = scene.get("static_things", "").rstrip("."), ""
    if things and intent.cover:
        lying = "Snow lies on" if intent.kind == "snow" else "Rain has wetted"
        surfaces = f"{lying} the {things.removeprefix('the ')}"
    return _sentences(f"Change the weather{weather}, with {intent.look}", surfaces, intent.note, _KEEP)


def video_template(scene: Scene, intent: Intent, particles: bool) -> str:
    place = scene.get("scene_type", "an outdoor scene").rstrip(".")
    details = filter(None, (intent.particles if particles else "", intent.look))
    return _sentences(f"Real footage of {place}, {', '.join(details)}", intent.note)


def listed(words: list[str]) -> str:
    return " and ".join(filter(None, (", ".join(words[:-1]), *words[-1:])))


def _asks(intent: Intent) -> str:
    return f"\nThe artist also asks for this: {intent.note}" if intent.note else ""


def _sentences(*parts: str) -> str:
    return " ".join(part if part[-1] in ".!?" else f"{part}." for part in parts if part)


def _usable(reply: str, longest: int) -> str | None:
    """The reply as a prompt, unless it is a fragment, a ramble, a refusal, an echo or beside the point."""
    text = " ".join(reply.rpartition("</think>")[2].split()).strip("\"'`* ")
    words = text.lower().split()
    sound = 6 <= len(words) <= longest and len(set(words)) > 0.4 * len(words)
    astray = re.search(r"[{}]|\b(sorry|cannot|can.t|unable to)\b|at most \d+ words", text, re.I)
    return _sentences(text) if sound and not astray and re.search(_NAMES_WEATHER, text, re.I) else None
