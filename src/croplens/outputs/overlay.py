"""The images with their results drawn on them."""

import math
from pathlib import Path

import cv2
import numpy as np
from PIL import Image as Pillow
from PIL import ImageColor
from PIL.PngImagePlugin import PngInfo

from croplens.core.threads import ordered_map
from croplens.imagery.image import Image
from croplens.imagery.inputs import OVERLAY_MARK
from croplens.imagery.tiles import tile_rows
from croplens.outputs.findings import Findings, boxes_of
from croplens.outputs.lettering import PAPER, caption

MAX_SIDE_PX = 6000
PALETTE = ("#ffe119", "#ff4fd8", "#35e0ff", "#ff8a1f", "#ffffff", "#ff3b3b", "#a98bff", "#6dff8a")


def colours(findings: Findings) -> dict[str, str]:
    return {name: PALETTE[i % len(PALETTE)] for i, name in enumerate(findings.card.classes)}


def backdrop(image: Image, side_px: float) -> tuple[np.ndarray, np.ndarray]:
    """The whole image within `side_px`, and the factors that take x and y there."""
    scale = min(1.0, side_px / max(image.extent(1)[2:]))
    extent, scaling = image.extent(scale), image.scaling(scale)
    rgb = np.empty((extent.height, extent.width, 3), np.uint8)
    windows = [tile.core for row in tile_rows(extent, 512, 0) for tile in row]
    for window, part in zip(
        windows, ordered_map(lambda w: image.read(w, scale), windows), strict=True
    ):
        rgb[window.slices()] = part
    image.pyramid.release()
    return rgb, np.array([scaling.a, scaling.e])


def _drawn(findings: Findings, image: Image, side_px: int) -> np.ndarray:
    rgb, factors = backdrop(image, side_px)
    for batch in findings.rows.of(image):
        boxes = boxes_of(batch) * np.tile(factors, 2)
        rings = boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]].astype(np.int32)
        width = int(np.clip(np.median(boxes[:, 2] - boxes[:, 0]) / 30, 1, 6))
        labels = batch["label"].to_numpy(zero_copy_only=False)
        for name, colour in colours(findings).items():
            cv2.polylines(rgb, list(rings[labels == name]), True, ImageColor.getrgb(colour), width)
    return rgb


def _stacked(parts: list[Pillow.Image], across: bool, gap: int = 0) -> Pillow.Image:
    sizes = np.array([part.size for part in parts])
    axis = 0 if across else 1
    ends = (sizes[:, axis] + gap).cumsum() - gap
    size = sizes.max(axis=0).tolist()
    size[axis] = int(ends[-1])
    sheet = Pillow.new("RGB", tuple(size), PAPER)
    for part, start in zip(parts, (ends - sizes[:, axis]).tolist(), strict=True):
        sheet.paste(part, (start, 0) if across else (0, start))
    return sheet


def draw(findings: Findings) -> Pillow.Image:
    """One image as it is, or several side by side with their names. Classes get a legend."""
    images = findings.rows.images
    across = math.ceil(math.sqrt(len(images)))
    panels = []
    for image in images:
        panel = Pillow.fromarray(_drawn(findings, image, MAX_SIDE_PX // across))
        if len(images) > 1:
            name = "/".join(Path(image.name).parts[-2:])
            panel = _stacked([caption({name: "white"}, panel.width), panel], across=False)
        panels.append(panel)
    lines = [_stacked(panels[i : i + across], True, 6) for i in range(0, len(panels), across)]
    if len(findings.card.classes) > 1:
        lines.append(caption(colours(findings), lines[0].width))
    return _stacked(lines, across=False)


def write_png(findings: Findings, draft: Path) -> None:
    info = PngInfo()
    info.add_text("Comment", OVERLAY_MARK)
    draw(findings).save(draft, "PNG", pnginfo=info, compress_level=1)


def write_jpeg(findings: Findings, draft: Path) -> None:
    draw(findings).save(draft, "JPEG", comment=OVERLAY_MARK, quality=90, subsampling=0)
