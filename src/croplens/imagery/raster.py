"""GeoTIFF, COG, VRT and other rasters that GDAL reads by window."""

import logging
import math
import os
import warnings
from collections import deque
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, ExitStack, contextmanager, suppress
from functools import cached_property, lru_cache
from pathlib import Path

import cv2
import numpy as np
import rasterio
from pyproj import CRS
from pyproj.exceptions import CRSError
from rasterio._err import CPLE_BaseError
from rasterio.enums import ColorInterp, MaskFlags
from rasterio.errors import NotGeoreferencedWarning, RasterioError
from rasterio.io import DatasetReader
from rasterio.transform import from_gcps
from rasterio.windows import Window as GdalWindow

from croplens.core.errors import ImageError
from croplens.core.files import stamp
from croplens.imagery.depth import to_8_bit, white_level
from croplens.imagery.place import Place
from croplens.imagery.references import odd_companions, parts_of
from croplens.imagery.remote import GDAL_OPTIONS, Url
from croplens.imagery.source import Grid, Shot, Window

log = logging.getLogger(__name__)

MAX_PIXELS = 200 * 10**9
MAX_SIDE = 2_000_000
MAX_BANDS = 2000
MAX_BLOCK_PIXELS = 500 * 10**6
# Other drivers, such as WMS, would take a local file as an order to fetch from the network.
_DRIVERS = ["GTiff", "VRT", "JP2OpenJPEG", "PNG", "JPEG", "BMP", "WEBP", "HFA"]
_VRT_USES = 24  # each use leaves its blocks in GDAL's cache until the handle is closed
_RGB = ("red", "green", "blue")

# A plain picture is a normal input, and `catch_warnings` is not safe on threads.
warnings.filterwarnings("ignore", category=NotGeoreferencedWarning, module="rasterio|croplens")


class _Handles:
    """Opens and closes a raster. A VRT of many parts is slow to open, so its handles are reused."""

    def __init__(self, uses: int = 1) -> None:
        self._uses = uses
        self._idle: deque[tuple[DatasetReader, int]] = deque()

    def __reduce__(self) -> tuple[type, tuple[int]]:
        return _Handles, (self._uses,)

    @contextmanager
    def one(self, name: str, drivers: list[str]) -> Iterator[DatasetReader]:
        idle = None
        with suppress(IndexError):
            idle = self._idle.pop()
        dataset, left = idle or (DatasetReader(name, driver=drivers), self._uses)
        with ExitStack() as closing:
            closing.callback(dataset.close)
            yield dataset
            if left > 1:
                closing.pop_all()
                self._idle.append((dataset, left - 1))

    def close(self) -> None:
        with suppress(IndexError):
            while True:
                self._idle.pop()[0].close()


@contextmanager
def _handle(path: Path | Url, handles: _Handles | None = None) -> Iterator[DatasetReader]:
    name, drivers, options = (
        (f"/vsicurl/{path}", ["GTiff"], GDAL_OPTIONS)
        if isinstance(path, Url)
        else (str(path.absolute()), _DRIVERS, {})
    )
    try:
        with rasterio.Env(**options), (handles or _Handles()).one(name, drivers) as dataset:
            yield dataset
    except (RasterioError, CPLE_BaseError, UnicodeError) as error:
        cause = str(error.__cause__ or error)
        if isinstance(path, Url):
            cause = cause.replace(name, path.shown).replace(path, path.shown).split("?")[0]
            raise ImageError(f"cannot be read by range as a GeoTIFF ({cause})") from None
        raise ImageError(f"damaged, cut short or not an image ({cause})") from error


def _refuse_far_overviews(dataset: DatasetReader) -> None:
    if "OVERVIEW_FILE" in map(str.upper, dataset.tags(ns="OVERVIEWS")):
        raise ImageError("names another file for its overviews; save it with overviews of its own")


def _require_local(path: Path, parents: tuple[Path, ...] = ()) -> None:
    """GDAL opens what a raster refers to with any driver, so each must first open with ours."""
    if (here := path.resolve()) in parents:
        raise ImageError("the VRT refers to itself")
    for other in (*parts_of(path), *odd_companions(path)):
        _require_local(other, (*parents, here))
        with _handle(other) as dataset:
            _refuse_far_overviews(dataset)


@lru_cache(1024)
def _require_local_once(path: Path, *stamps: object) -> None:
    _require_local(path)


def opened(
    path: Path | Url, handles: _Handles | None = None
) -> AbstractContextManager[DatasetReader]:
    """A handle for one thread. Closing it also frees its share of GDAL's block cache."""
    if isinstance(path, Path):
        try:
            _require_local_once(path.absolute(), stamp(path), *map(stamp, odd_companions(path)))
        except OSError as error:
            raise ImageError((error.strerror or str(error)).lower()) from error
    return _handle(path, handles)


def read_place(dataset: DatasetReader) -> Place | None:
    transform, crs = dataset.transform, dataset.crs
    if transform.is_identity and len(dataset.gcps[0]) >= 3:
        transform, crs = from_gcps(dataset.gcps[0]), dataset.gcps[1]
    if transform.is_identity or not 1e-30 < abs(transform.determinant) < 1e30:
        return None
    if not math.hypot(*transform[:6]) < 1e12:
        raise ImageError("its georeference lies on no map")
    prj = Path(dataset.name).with_suffix(".prj")  # GDAL reads this only for some formats
    try:
        if not crs:
            found = os.path.isfile(prj)  # noqa: PTH113  a signed address is too long for Path
            return Place(transform, CRS(prj.read_text("utf-8-sig")) if found else None)
        return Place(transform, CRS(crs.to_wkt(version="WKT2_2019")))
    except (CRSError, UnicodeDecodeError) as error:
        raise ImageError(f"its CRS cannot be understood ({error})") from error


def check_size(grid: Grid) -> None:
    if (
        grid.width * grid.height > MAX_PIXELS
        or max(grid.width, grid.height) > MAX_SIDE
        or math.prod(grid.block) > MAX_BLOCK_PIXELS
    ):
        raise ImageError(
            f"claims {grid.width:,} × {grid.height:,} pixels; the limit for a raster is "
            f"{MAX_PIXELS // 10**9} gigapixels, {MAX_SIDE:,} a side and "
            f"{MAX_BLOCK_PIXELS // 10**6} megapixels in one block"
        )


def check_bands(bands: Sequence[int], count: int) -> list[int]:
    if max(bands) > count:
        raise ImageError(f"band {max(bands)} was asked for, but the image has {count}")
    return list(bands)


def _colour_bands(dataset: DatasetReader) -> list[int]:
    """Red, green and blue by their tags or names, else the first three, else one grey band."""
    tags = [tag.name for tag in dataset.colorinterp]
    for names in (tags, [(text or "").strip().lower() for text in dataset.descriptions]):
        if all(colour in names for colour in _RGB):
            return [names.index(colour) + 1 for colour in _RGB]
    plain = [band for band, tag in enumerate(tags, 1) if tag != "alpha"] or [1]
    if len(plain) > 4:
        name = Url(dataset.name).shown if dataset.name.startswith("/vsi") else dataset.name
        log.warning("%s: no band is tagged with a colour; using 1,2,3 (see --bands)", name)
    return plain[:3] if len(plain) >= 3 else plain[:1]


def stored_block(dataset: DatasetReader) -> tuple[int, int]:
    """Block width and height; a VRT has those of its parts. Ask before anything is read."""
    _refuse_far_overviews(dataset)
    if not 0 < dataset.count <= MAX_BANDS:
        raise ImageError(f"claims {dataset.count:,} bands; a raster has from 1 to {MAX_BANDS:,}")
    if dataset.driver != "VRT":
        return dataset.block_shapes[0][::-1]
    blocks = []
    for part in parts_of(Path(dataset.name)):
        with _handle(part) as inner:
            blocks.append(stored_block(inner))
    return max(blocks, default=(128, 128))


def _stored_ends(dataset: DatasetReader) -> list[str | None]:
    """Where some blocks lie in the file, which moves when any before them changes."""
    height, width = dataset.block_shapes[0]
    x, y = (dataset.width - 1) // width, (dataset.height - 1) // height
    names = [f"BLOCK_{what}_{x // n}_{y // n}" for what in ("OFFSET", "SIZE") for n in (1, 2)]
    return [dataset.get_tag_item(name, "TIFF", 1) for name in names]


class RasterSource:
    shot: Shot | None = None

    def __init__(self, path: Path | Url, bands: Sequence[int] | None) -> None:
        self.path = path
        with opened(path) as dataset:
            self.width, self.height = dataset.width, dataset.height
            self.block = stored_block(dataset)
            check_size(self)
            self.handles = _Handles(_VRT_USES if dataset.driver == "VRT" else 1)
            self._bands = check_bands(bands, dataset.count) if bands else _colour_bands(dataset)
            first = self._bands[0]
            self._overviews: list[int] = dataset.overviews(first)
            self.place = read_place(dataset)
            if isinstance(path, Url):
                self.fingerprint: object = (path.shown, _stored_ends(dataset), self._bands)
            else:
                self.fingerprint = ([stamp(Path(file)) for file in dataset.files], self._bands)
            self._dtype = np.dtype(dataset.dtypes[first - 1].replace("complex_int16", "complex64"))
            self._nodata = dataset.nodatavals[first - 1]
            self._palette = _palette(dataset, first)
            tags = enumerate(dataset.colorinterp, 1)
            alpha = [b for b, tag in tags if tag == ColorInterp.alpha and b not in self._bands]
            self._alpha = alpha[:1]
            self._has_mask = dataset.mask_flag_enums[first - 1] == [MaskFlags.per_dataset]
        if self._dtype.kind == "c":
            raise ImageError("holds complex numbers, not colours")
        self.is_deep = self._dtype != np.uint8 and self._palette is None
        self.kind = (self._dtype.name, len(self._bands))

    def _read(
        self, dataset: DatasetReader, window: Window, overview: int
    ) -> tuple[np.ndarray, np.ndarray | None]:
        """Raw colour planes, and the flagged pixels if any can be."""
        shape = (math.ceil(window.height / overview), math.ceil(window.width / overview))
        bands, part = self._bands + self._alpha, GdalWindow(*window)
        # GDAL is twice as fast at filling separate planes as at interleaving them.
        planes = dataset.read(bands, window=part, out_shape=(len(bands), *shape))
        colours = planes[: len(self._bands)]
        flags = [planes[-1] == 0] if self._alpha else []
        if self._has_mask:
            flags.append(dataset.read_masks(bands[0], window=part, out_shape=shape) == 0)
        # 8-bit black or white is recognised later anyway, and a lone saturated pixel is data.
        plain = self._dtype == np.uint8 and self._palette is None and self._nodata in (0, 255)
        if self._nodata is not None and not plain:
            flags.append((colours == self._nodata).all(axis=0))
        return colours, np.logical_or.reduce(flags) if flags else None

    @cached_property
    def white(self) -> float:
        """From windows spread over the raster; from more of them where it is mostly empty."""
        whole, sample = Window(0, 0, self.width, self.height), []
        with opened(self.path) as dataset:
            for across in (4, 16, 64):
                for row, column in np.ndindex(across, across):
                    x, y = self.width * (column + 0.5) / across, self.height * (row + 0.5) / across
                    window = Window(int(x), int(y), 1, 1).grown(256 // across).meeting(whole)
                    planes, flagged = self._read(dataset, window, 1)
                    kept = np.isfinite(planes[0]) if flagged is None else ~flagged
                    sample.append(planes[:, kept].T)
                if sum(part.size > 0 and part.max() > part.min() for part in sample) >= 8:
                    break
        return white_level(np.concatenate(sample))

    def overview_for(self, reduction: int) -> int:
        # Overviews are often made by dropping pixels; averaging a finer one hides the aliasing.
        return max((n for n in self._overviews if reduction % (2 * n) == 0), default=1)

    def decode(self, window: Window, overview: int, white: float | None = None) -> np.ndarray:
        with opened(self.path, self.handles) as dataset:
            planes, flagged = self._read(dataset, window, overview)
        if self._palette is not None:
            rgb = self._palette[planes[0]]
        else:
            planes = to_8_bit(planes, white or self.white) if self.is_deep else planes
            rgb = cv2.merge(list(planes) * (3 // len(planes)))
        if flagged is not None and flagged.any():
            rgb = cv2.bitwise_and(rgb, rgb, mask=(~flagged).view(np.uint8))
        return rgb


def _palette(dataset: DatasetReader, band: int) -> np.ndarray | None:
    if dataset.colorinterp[band - 1] != ColorInterp.palette:
        return None
    table = np.zeros((2**16, 3), np.uint8)
    for index, (*colour, alpha) in dataset.colormap(band).items():
        table[index] = colour if alpha else 0
    return table
