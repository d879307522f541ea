"""A folder of mask images, one for each input."""

import os
from collections import Counter
from collections.abc import Mapping
from pathlib import Path

import numpy as np
from PIL import Image as Pillow

from croplens.core.errors import OutputError
from croplens.core.files import PathLike, check_writable, replacing
from croplens.imagery.image import Image
from croplens.imagery.inputs import Item
from croplens.models.segmenter import enlarged
from croplens.outputs.overlay import save_png


def _distinct(items: Mapping[str, Item]) -> dict[str, Path]:
    """`<stem>.png` under the input's own subfolders; with more of the path where that clashes."""
    files = {n: i.source.resolve() for n, i in items.items() if isinstance(i.source, Path)}
    paths = {name: item.within.with_suffix(".png") for name, item in items.items()}

    def clashing() -> list[str]:
        uses = Counter(str(path).casefold() for path in paths.values())
        return [name for name in files if uses[str(paths[name]).casefold()] > 1]

    if names := clashing():
        drives = {files[name].anchor for name in names}
        root = (
            os.path.commonpath([files[name].parent for name in names]) if len(drives) == 1 else ""
        )
        for name in names:
            paths[name] = files[name].relative_to(root or files[name].anchor).with_suffix(".png")
    for name in clashing():
        paths[name] = paths[name].with_name(f"{files[name].name}.png")
    if names := clashing():
        raise OutputError(f"{names[0]} and {names[1]} would get the same mask; rename one")
    return paths


class MaskFolder:
    def __init__(self, folder: PathLike, items: Mapping[str, Item]) -> None:
        self._paths = {name: Path(folder, path) for name, path in _distinct(items).items()}
        inputs = {item.source.resolve() for item in items.values() if isinstance(item.source, Path)}
        if taken := [path for path in self._paths.values() if path.resolve() in inputs]:
            raise OutputError(f"cannot write {taken[0]}: it is one of the inputs")
        check_writable(Path(folder, "mask.png"))

    def write(self, image: Image, indices: np.ndarray) -> None:
        """Save class indices at the image's own size."""
        with replacing(self._paths[image.name]) as draft:
            save_png(Pillow.fromarray(enlarged(indices, image.width, image.height)), draft)
