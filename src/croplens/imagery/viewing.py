"""An image as map tiles at every zoom, in a file of their own. The image's file is only read."""

import math
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing
from functools import partial
from pathlib import Path

import cv2
import numpy as np

from croplens.core.errors import OutputError
from croplens.core.files import replacing, sqlite_uri
from croplens.core.threads import ordered_map
from croplens.imagery.image import Image
from croplens.imagery.mask import valid_pixels
from croplens.imagery.source import Window

TILE_PX = 512
_HALF = TILE_PX // 2
_AHEAD = 8

Tile = np.ndarray | None
"""BGR; BGRA if some of it shows no ground; None if none does."""


def level_count(width: int, height: int) -> int:
    """Level 0 is the full size, and the last is a single tile."""
    return 1 + max(0, math.ceil(math.log2(max(width, height) / TILE_PX)))


def _cut(image: Image, row: int, column: int) -> Tile:
    window = Window(column * TILE_PX, row * TILE_PX, TILE_PX, TILE_PX)
    rgb = image.pyramid.read(window, 1)
    # In a photo, flat white is sky or paper.
    shown = valid_pixels(rgb) if image.place else np.ones(rgb.shape[:2], bool)
    shown[image.height - window.y :] = shown[:, image.width - window.x :] = False
    if shown.all():
        return cv2.cvtColor(rgb, cv2.COLOR_RGB2BGR)
    return np.dstack([rgb[..., ::-1], shown * np.uint8(255)]) if shown.any() else None


def _joined(quarters: dict[tuple[int, int], np.ndarray], column: int) -> Tile:
    """One tile from the halved tiles under it, which are kept by row (0 or 1) and column."""
    parts = {(y, x): quarters.get((y, 2 * column + x)) for y, x in np.ndindex(2, 2)}
    if all(part is None for part in parts.values()):
        return None
    opaque = all(part is not None and part.shape[2] == 3 for part in parts.values())
    tile = np.zeros((TILE_PX, TILE_PX, 3 if opaque else 4), np.uint8)
    for (y, x), part in parts.items():
        if part is not None:
            fits = part.shape[2] == tile.shape[2]
            place = Window(x * _HALF, y * _HALF, _HALF, _HALF).slices()
            tile[place] = part if fits else cv2.cvtColor(part, cv2.COLOR_BGR2BGRA)
    return tile


def _finished(make: Callable[[int], Tile], column: int) -> tuple[bytes, np.ndarray] | None:
    """A tile as a file, and halved for the next level."""
    if (tile := make(column)) is None:
        return None
    if tile.shape[2] == 3:
        encoded = cv2.imencode(".jpg", tile, [cv2.IMWRITE_JPEG_QUALITY, 85])[1]
    else:
        encoded = cv2.imencode(".png", tile)[1]
    return encoded.tobytes(), cv2.resize(tile, (_HALF, _HALF), interpolation=cv2.INTER_AREA)


def _tiles(image: Image, report: Callable[[float], None]) -> Iterator[tuple[int, int, int, bytes]]:
    """One pass from top to bottom. Each level holds at most two rows, and those halved."""
    levels, rows = level_count(image.width, image.height), math.ceil(image.height / TILE_PX)
    waiting: list[dict[tuple[int, int], np.ndarray]] = [{} for _ in range(levels)]
    for top in range(rows):
        if image.source.block[1] <= TILE_PX:  # then the rows above are not needed again
            image.pyramid.release()
        make: Callable[[int], Tile] = partial(_cut, image, top)
        for level in range(levels):
            row, columns = top >> level, range(math.ceil(image.width / (TILE_PX << level)))
            for column, done in enumerate(ordered_map(partial(_finished, make), columns, _AHEAD)):
                report(top / rows)
                if done:
                    yield level, column, row, done[0]
                    waiting[level][row % 2, column] = done[1]
            if row % 2 == 0 and top < rows - 1:
                break
            make, waiting[level] = partial(_joined, waiting[level]), {}


def write_tiles(image: Image, path: Path, report: Callable[[float], None]) -> None:
    """`report` is told the share that is done."""
    try:
        with replacing(path) as draft, closing(sqlite3.connect(draft)) as store:
            store.executescript(
                "PRAGMA page_size = 16384; PRAGMA journal_mode = OFF; PRAGMA synchronous = OFF;"
                "CREATE TABLE tiles (level, x, y, picture, PRIMARY KEY (level, x, y))"
            )
            store.executemany("INSERT INTO tiles VALUES (?, ?, ?, ?)", _tiles(image, report))
            store.commit()
    except sqlite3.Error as error:
        raise OutputError(f"cannot keep the map of {image.name}: {error}") from error
    finally:
        image.pyramid.release()


def read_tile(path: Path, level: int, x: int, y: int) -> bytes | None:
    """JPEG or PNG; None where there is no ground."""
    with closing(sqlite3.connect(f"{sqlite_uri(path)}?immutable=1&mode=ro", uri=True)) as store:
        query = "SELECT picture FROM tiles WHERE level = ? AND x = ? AND y = ?"
        found = store.execute(query, (level, x, y)).fetchone()
    return found[0] if found else None
