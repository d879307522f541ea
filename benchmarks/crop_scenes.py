"""Composed orthomosaics whose fields have known areas."""

from collections.abc import Sequence
from pathlib import Path

import cv2
import geopandas
import numpy as np
import rasterio
import shapely
import shapely.affinity
from affine import Affine
from rasterio.features import rasterize
from rasterio.windows import Window

CRS = "EPSG:32618"
_STRIP_PX = 512


def transform(gsd_m: float) -> Affine:
    """On the zone's central meridian, so a square metre of the map is 1.0008 on the ground."""
    return Affine(gsd_m, 0, 500_000, 0, -gsd_m, 4_644_000)


def boundaries(side: int, across: int, seed: int) -> list[shapely.Polygon]:
    """Irregular fields, `across` by `across`, that fill a square."""
    spots = np.indices((across, across)).reshape(2, -1).T + 0.5
    spots += np.random.default_rng(seed).uniform(-0.3, 0.3, spots.shape)
    frame = shapely.box(0, 0, side, side)
    cells = shapely.voronoi_polygons(
        shapely.multipoints(spots * side / across), extend_to=frame, ordered=True
    )
    return [cell.intersection(frame) for cell in cells.geoms]


def patchwork(folder: Path, seed: int, across: int = 8) -> np.ndarray:
    """A class's tiles side by side, in a random order."""
    tiles = [cv2.imread(str(path))[..., ::-1] for path in sorted(folder.iterdir())]
    chosen = np.random.default_rng(seed).integers(len(tiles), size=(across, across))
    return np.vstack([np.hstack([tiles[n] for n in row]) for row in chosen])


def write_mosaic(
    path: Path, side: int, gsd_m: float, shapes: Sequence, textures: Sequence[np.ndarray]
) -> None:
    """Each shape is filled with its texture, reflected as often as it takes."""
    layout = ("GTiff", side, side, 3, CRS, transform(gsd_m), "uint8")
    options = {"compress": "deflate", "predictor": 2, "zlevel": 1, "bigtiff": "yes"}
    with rasterio.open(path, "w", *layout, tiled=True, num_threads="all_cpus", **options) as raster:
        for top in range(0, side, _STRIP_PX):
            strip = np.zeros((min(_STRIP_PX, side - top), side, 3), np.uint8)
            frame = shapely.box(0, top, side, top + len(strip))
            for shape, texture in zip(shapes, textures, strict=True):
                if not (part := shape.intersection(frame)).area:
                    continue
                left, right = int(part.bounds[0]), int(np.ceil(part.bounds[2]))
                size = (right - left, len(strip))
                x, y = left % (2 * texture.shape[1]), top % (2 * texture.shape[0])
                filled = cv2.copyMakeBorder(
                    texture, 0, y + size[1], 0, x + size[0], cv2.BORDER_REFLECT
                )[y : y + size[1], x : x + size[0]]
                inside = rasterize(
                    [part], size[::-1], transform=Affine.translation(left, top), dtype="uint8"
                )
                strip[:, left:right] = cv2.copyTo(filled, inside, strip[:, left:right].copy())
            raster.write(strip.transpose(2, 0, 1), window=Window(0, top, side, len(strip)))


def write_layer(path: Path, gsd_m: float, shapes: Sequence, labels: Sequence[str]) -> Path:
    on_map = [shapely.affinity.affine_transform(s, transform(gsd_m).to_shapely()) for s in shapes]
    geopandas.GeoDataFrame({"label": labels}, geometry=on_map, crs=CRS).to_file(path)
    return path
