"""A folder of mask images, one for each input."""

import os
import struct
import zlib
from collections import Counter
from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np

from croplens.core.errors import OutputError
from croplens.core.files import PathLike, check_writable, replacing
from croplens.imagery.image import Image
from croplens.imagery.inputs import OVERLAY_MARK, Item
from croplens.models.segmenter import enlarged


def distinct(items: Mapping[str, Item]) -> dict[str, Path]:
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


def _save_png(strips: Iterable[np.ndarray], size: tuple[int, int], draft: Path) -> None:
    """Grey strips, from top to bottom. Pillow would need them all in memory."""

    def chunk(kind: bytes, data: bytes) -> None:
        file.write(len(data).to_bytes(4) + kind + data + zlib.crc32(kind + data).to_bytes(4))

    packer = zlib.compressobj(1)
    with draft.open("wb") as file:
        file.write(b"\x89PNG\r\n\x1a\n")
        chunk(b"IHDR", struct.pack(">2I5B", *size, 8, 0, 0, 0, 0))
        chunk(b"tEXt", b"Comment\0" + OVERLAY_MARK.encode())
        for strip in strips:  # each row begins with its filter: none
            chunk(b"IDAT", packer.compress(np.pad(strip, ((0, 0), (1, 0))).tobytes()))
        chunk(b"IDAT", packer.flush())
        chunk(b"IEND", b"")


class MaskFolder:
    def __init__(
        self, folder: PathLike, items: Mapping[str, Item], spared: Iterable[Path] = ()
    ) -> None:
        self._paths = {name: Path(folder, path) for name, path in distinct(items).items()}
        inputs = {item.source.resolve() for item in items.values() if isinstance(item.source, Path)}
        inputs.update(path.resolve() for path in spared)
        if taken := [path for path in self._paths.values() if path.resolve() in inputs]:
            raise OutputError(f"cannot write {taken[0]}: it is one of the inputs")
        check_writable(Path(folder, "mask.png"))

    def write(self, image: Image, indices: np.ndarray) -> None:
        """Save class indices at the image's own size."""
        self.write_strips(image, [enlarged(indices, image.width, image.height)])

    def write_strips(self, image: Image, strips: Iterable[np.ndarray]) -> None:
        with replacing(self._paths[image.name]) as draft:
            _save_png(strips, (image.width, image.height), draft)
