"""Drawing boxes, outlines and heat on an image."""

from collections.abc import Sequence
from itertools import compress

import cv2
import numpy as np
import shapely
from PIL import ImageColor

from croplens.core.threads import ordered_map
from croplens.imagery.image import Image
from croplens.imagery.tiles import tile_rows
from croplens.models.segmenter import enlarged
from croplens.outputs.findings import Findings, boxes_of
from croplens.outputs.rows import Rows

PALETTE = ("#ffe119", "#ff4fd8", "#35e0ff", "#ff8a1f", "#ffffff", "#ff3b3b", "#a98bff", "#6dff8a")


def _colour(index: int) -> str:
    """Beyond the palette, hues a golden angle apart."""
    if index < len(PALETTE):
        return PALETTE[index]
    rgb = ImageColor.getrgb(f"hsl({index * 137.5 % 360}, 60%, {(42, 75)[index % 2]}%)")
    return f"#{bytes(rgb).hex()}"


def colours(names: Sequence[str]) -> dict[str, str]:
    return {name: _colour(index) for index, name in enumerate(names)}


def legend(findings: Findings) -> dict[str, str]:
    return findings.legend or colours(findings.classes)


def full_legend(findings: Findings) -> dict[str, str]:
    return legend(findings) | {
        k: v for each in findings.marks.values() for k, v in each.legend.items()
    }


def backdrop(image: Image, side_px: float, least_px: float = 0) -> tuple[np.ndarray, np.ndarray]:
    """The whole image within `side_px`, and the factors that take x and y there.

    A small image is enlarged to `least_px`, to leave room for a caption.
    """
    longest = max(image.extent(1)[2:])
    scale = min(max(longest, least_px), side_px) / longest
    extent, scaling = image.extent(scale), image.scaling(scale)
    rgb = np.empty((extent.height, extent.width, 3), np.uint8)
    windows = [tile.core for row in tile_rows(extent, 512, 0) for tile in row]
    parts = ordered_map(lambda window: image.read(window, scale), windows)
    for window, part in zip(windows, parts, strict=True):
        rgb[window.slices()] = part
    image.pyramid.release()
    return rgb, np.array([scaling.a, scaling.e])


def rings_of(shapes: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """All corners; where each ring ends among them; and the shape that each ring belongs to."""
    parts, owners = shapely.get_parts(shapes, return_index=True)
    rings, part = shapely.get_rings(parts, return_index=True)
    return shapely.get_coordinates(rings), shapely.get_num_coordinates(rings).cumsum(), owners[part]


def _trace(
    rgb: np.ndarray, factors: np.ndarray, rows: Rows, key: dict[str, str], image: Image
) -> None:
    """Each row's outline if it has one, or else its box."""
    batches = rows.with_outlines(image) if rows.outlined else ((b, None) for b in rows.of(image))
    for batch, shapes in batches:
        boxes, labels = boxes_of(batch) * np.tile(factors, 2), np.array(batch["label"])
        rings = list(boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]].astype(np.int32))
        if shapes is not None:
            corners, ends, owners = rings_of(shapes)
            rings, labels = (
                np.split((corners * factors).astype(np.int32), ends[:-1]),
                labels[owners],
            )
        width = int(np.clip(np.median(boxes[:, 2] - boxes[:, 0]) / 30, 1, 6))
        for name, colour in key.items():
            own = list(compress(rings, labels == name))
            cv2.polylines(rgb, own, True, ImageColor.getrgb(colour), width)


def with_boxes(rows: Rows, classes: Sequence[str], image: Image, side_px: int) -> np.ndarray:
    rgb, factors = backdrop(image, side_px)
    _trace(rgb, factors, rows, colours(classes), image)
    return rgb


def with_marks(layers: Sequence[Findings], image: Image, side_px: int) -> np.ndarray:
    rgb, factors = backdrop(image, side_px)
    for layer in layers:
        _trace(rgb, factors, layer.rows, legend(layer), image)
    return rgb


def with_shapes(
    rows: Rows, key: dict[str, str], tint: float, image: Image, side_px: int
) -> np.ndarray:
    """The rows' outlines in their labels' colours, filled to the degree `tint`."""
    rgb, factors = backdrop(image, side_px, least_px=256)
    paint, width = rgb.copy(), 1 + max(rgb.shape) // 1400
    for batch, shapes in rows.with_outlines(image):
        for label, shape in zip(batch["label"].to_pylist(), shapes, strict=True):
            rings = [
                (shapely.get_coordinates(ring) * factors).astype(np.int32)
                for ring in shapely.get_rings(shapely.get_parts(shape))
            ]
            colour = ImageColor.getrgb(key[label])
            cv2.fillPoly(paint, rings, colour)
            for canvas in (paint, rgb):
                cv2.polylines(canvas, rings, True, colour, width)
    return cv2.addWeighted(rgb, 1 - tint, paint, tint, 0, dst=rgb)


def outlined(rgb: np.ndarray, indices: np.ndarray) -> np.ndarray:
    """A copy with a line around each class but background."""
    rgb, indices = rgb.copy(), enlarged(indices, *rgb.shape[1::-1])
    for index in range(1, int(indices.max()) + 1):
        lines, _ = cv2.findContours(
            (indices == index).view(np.uint8), cv2.RETR_LIST, cv2.CHAIN_APPROX_SIMPLE
        )
        colour = ImageColor.getrgb(_colour(index - 1))
        cv2.polylines(rgb, lines, True, colour, 1 + max(rgb.shape) // 800)
    return rgb


def heated(rgb: np.ndarray, heat: np.ndarray) -> np.ndarray:
    """A dim grey copy that glows where `heat`, from 0 to 1, is high."""
    heat = cv2.resize(
        heat.astype(np.float32), rgb.shape[1::-1], interpolation=cv2.INTER_CUBIC
    ).clip(0, 1)
    glow = cv2.applyColorMap((255 * heat).astype(np.uint8), cv2.COLORMAP_INFERNO)[..., ::-1]
    grey = cv2.cvtColor(cv2.cvtColor(rgb, cv2.COLOR_RGB2GRAY), cv2.COLOR_GRAY2RGB)
    return cv2.addWeighted(grey, 0.55, np.ascontiguousarray(glow), 0.65, 0)
