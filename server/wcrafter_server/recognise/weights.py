"""The networks' weights: which they are, and fetching them. Nothing here imports torch."""

from dataclasses import dataclass
from pathlib import Path

from wcrafter_addon.core.base.progress import Progress

from ..base.hub import CHECKPOINT_FILES, Revisions, download_checkpoints

HEAD_FILE = Path(__file__).with_name("head.safetensors")


@dataclass(frozen=True)
class Checkpoint:
    """All are under Apache-2.0. The revisions are fixed, since the head is fitted to these very features."""

    name: str
    revision: str
    megabytes: int

    @property
    def folder(self) -> Path | None:
        """Where it is on this machine."""
        from huggingface_hub import try_to_load_from_cache

        found = [try_to_load_from_cache(self.name, file, revision=self.revision) for file in CHECKPOINT_FILES]
        return Path(str(found[0])).parent if all(isinstance(path, str) for path in found) else None


FEATURES = Checkpoint("facebook/dinov2-base", "f9e44c814b77203eaa57a6bdbbd535f21ede1415", 346)
DETECTOR = Checkpoint("facebook/detr-resnet-50", "1d5f47bd3bdd2c4bbfa585418ffe6da5028b4c0b", 167)
OUTLINER = Checkpoint("facebook/sam2.1-hiera-tiny", "de431c4043854a71d8101e17995dfe596bf101a5", 156)
CHECKPOINTS = (FEATURES, DETECTOR, OUTLINER)


def missing_weights() -> Revisions:
    return {checkpoint.name: checkpoint.revision for checkpoint in CHECKPOINTS if not checkpoint.folder}


def fetch_weights(progress: Progress) -> None:
    download_checkpoints(missing_weights(), "the recognition weights", progress)
