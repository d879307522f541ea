"""Which labels each learning task reads."""

from collections.abc import Callable
from functools import partial
from pathlib import Path

from croplens.core.errors import OptionError
from croplens.core.files import PathLike
from croplens.imagery.image import Overrides
from croplens.labels.dataset import read_set
from croplens.labels.photos import read_photos


def reader(task: str, images: PathLike | None, overrides: Overrides) -> Callable[[Path], list]:
    """Reads a folder or a label file as photos to classify, or else as examples."""
    folder = Path(images) if images else None
    if task != "classify":
        return partial(read_set, images=folder, overrides=overrides, outlines=task == "segment")
    if overrides != Overrides():
        raise OptionError("bands and gsd do not apply to labelled photos")
    return partial(read_photos, images=folder)
