"""What users are told, as a code with fields, so that a program can act on it and Blender can reword it."""

from collections.abc import Mapping
from typing import Any

# In the command line's words. A line that nothing acts on or rewords needs no entry: it has the code "plain".
WORDING = {
    "plain": "{text}",
    "about": "{subject}: {cause}",
    "cancelled": "Cancelled.",
    "fault": "WCrafter met a fault of its own ({error}).",
    "no_memory": "There is not enough memory. Close other programs, or use smaller footage.",
    "disk_full": "The disk is full{where}. Make room and run again.",
    # Files
    "exists": "{path} already exists. Choose another name, or pass --overwrite.",
    "busy": "{path} cannot be replaced while another program has it open.",
    "kept": "{cause} The finished render is kept in {kept}.",
    "holds_more": "{path} holds more than {what}, so it is not replaced. Choose another name.",
    "is_footage": "{path} is the footage itself, which is never overwritten.",
    "inside_cache": "{path} is inside the cache, where files get evicted. Choose another folder.",
    "damaged": "{path} is damaged: {cause}",
    # Footage and shots
    "unknown_primaries": "{path} has primaries that WCrafter does not know. Name them with --colour-space.",
    "has_cuts": "{footage} has cuts. Take one shot at a time, with --frames and one of: {ranges}.",
    "not_imported": "{path} is not a shot yet. Make it one with `wcrafter import`.",
    "not_solved": (
        "{path} is not a shot, which is a folder with a shot.json. Footage becomes one with `wcrafter solve`."
    ),
    "no_footage": "The shot {shot} has no footage. Give it some with `wcrafter adjust --footage`.",
    "footage_missing": (
        "The footage of the shot {shot} is not at {footage}. "
        "If it has moved, say where with `wcrafter adjust --footage`."
    ),
    "footage_changed": (
        "Frame {frame} of {footage} is not what its shot was made from. "
        "If it is only regraded, accept it with `wcrafter adjust --footage`. Otherwise solve it again."
    ),
    "level_unsure": "{doubt} Check the horizon, and correct it with `wcrafter adjust`.",
    "path_unsure": (
        "The camera's path may have drifted: {doubt}. If the camera did not do that, give --focal-mm, "
        "or solve a shorter range."
    ),
    "turns_too_much": (
        "The camera turns too much for its focal length to be changed afterwards. "
        "Solve again with --focal-mm {focal_mm}."
    ),
    "own_focal_length": "Depth Anything 3 finds its own focal length; change it with `wcrafter adjust`.",
    "no_cameras_found": "Depth Anything 3 found no cameras in this footage. Try --solver classical.",
    "da3_rejected": "The classical solver was used, since the footage contradicts Depth Anything 3: {doubt}.",
    "da3_doubted": "The footage contradicts Depth Anything 3: {doubt}. Try --solver classical.",
    # Recognition
    "no_networks": "torch and transformers are not installed",
    "downloads_off": "downloads are off",
    "no_weights": "its weights are not downloaded ({why}). Fetch them with `wcrafter models recognition`",
    "not_recognised": (
        "This works from geometry alone, so snow may lie on people, water and walls, and sky may be missed. "
        "Recognition cannot run: {cause}."
    ),
    "cannot_recognise": "Recognition cannot run: {cause}.",
    "would_not_match": (
        "This part of a larger job would not match the rest, since recognition cannot run: {cause}. "
        "To work from geometry alone, give every part --no-recognition."
    ),
    # Takes
    "keys_miss": (
        "The keys of {control} are at frames {keys} and the shot is {frames}, so it does not change."
    ),
    "no_extra": "the {extra} extra is not installed (pip install '.[{extra}]' in WCrafter's folder)",
    "no_prompt_model": "A prompt endpoint needs the name of its model too (--prompt-model).",
    "models_missing": (
        "The diffusion models are not downloaded: {offers}. To agree to these weights' licences, "
        "run `wcrafter models {arguments}` or pass --allow-download.{gpu}"
    ),
    "not_downloaded": "the diffusion engine lacks {models} (wcrafter models)",
    "gated": (
        '{source} is gated. Sign in at https://huggingface.co/{source}, click "Agree and access repository", '
        "make a read token at https://huggingface.co/settings/tokens, and give it to `hf auth login` or set "
        "HF_TOKEN. The model sets lite and standard need no account."
    ),
    "long_take": "Generating will take {duration} on this GPU.{draft}",
    # Processes
    "child_killed": "{name} was killed, perhaps for lack of memory.",
    "child_crashed": "{name} stopped with exit code {exit_code}.",
    "see_log": "{cause} See {log}.",
    "server_missing": (
        "The WCrafter server is not set up. Press Set Up Server in Blender, or put `wcrafter` on PATH."
    ),
    "server_outdated": "The server is WCrafter {found} and the add-on is {wanted}. Press Set Up Server.",
    "server_unreachable": "The WCrafter server does not answer. Its log is {log}.",
    # Blender
    "offline": "{what} needs the internet. Allow Online Access in Preferences > System > Network.",
    "no_shot": "The scene {scene!r} has no shot. Import footage or open a shot first.",
    "shot_missing": "The shot {shot} is not there. If it has moved, open it from its new place.",
    "shot_changed": "The shot {shot} has changed since the scene opened it. Open it again, with --shot.",
}


class Message(str):
    """As text it is in the command line's words. Any other string counts as a plain message."""

    code: str
    fields: dict[str, Any]

    @classmethod
    def coded(cls, code: str, **fields: Any) -> "Message":
        """Fields are kept as JSON can hold them. One may be a Message itself."""
        kept = {
            name: each if isinstance(each, str | int | float) else str(each) for name, each in fields.items()
        }
        return cls._made(WORDING[code].format(**kept), code, kept)

    @classmethod
    def of(cls, text: str) -> "Message":
        return text if isinstance(text, Message) else cls.coded("plain", text=text)

    def worded(self, wording: Mapping[str, str]) -> str:
        """In other words, for the codes that `wording` has."""
        fields = {
            name: each.worded(wording) if isinstance(each, Message) else each
            for name, each in self.fields.items()
        }
        template = wording.get(self.code) or WORDING.get(self.code)
        return template.format(**fields) if template else str(self)

    def to_json(self) -> dict[str, Any]:
        fields = {
            name: each.to_json() if isinstance(each, Message) else each for name, each in self.fields.items()
        }
        return {"text": str(self), "code": self.code, "fields": fields}

    @classmethod
    def from_json(cls, content: Mapping[str, Any]) -> "Message":
        fields = {
            name: cls.from_json(each) if isinstance(each, dict) else each
            for name, each in content["fields"].items()
        }
        return cls._made(content["text"], content["code"], fields)

    @classmethod
    def _made(cls, text: str, code: str, fields: dict[str, Any]) -> "Message":
        message = cls(" ".join(text.splitlines()))
        message.code, message.fields = code, fields
        return message
