"""The user's fields or blocks: polygons in a GIS file, named by an attribute or else numbered."""

from collections.abc import Iterator, Sequence
from pathlib import Path

import geopandas
import shapely

from croplens.core.errors import LabelError
from croplens.imagery.image import Image
from croplens.labels import fields, layers


class Boundaries:
    def __init__(self, path: Path, kind: str = "field") -> None:
        if not path.exists():
            raise LabelError(f"{path}: no such file")
        self.path, self._kind = path, kind
        self._layers: list[tuple[geopandas.GeoDataFrame, int]] = []
        self._names: list[str] = []
        for layer in layers.read_layers(path).values():
            layer = layer[layer.geom_type.str.contains("Polygon")]
            given = layers.column(layer, (kind, f"{kind}_name", f"{kind}_id"))
            given = given or fields.field_names(layer, ("name", "id"))
            names = [name or str(len(self._names) + n) for n, name in enumerate(given, 1)]
            self._layers += [(layer, len(self._names))] * bool(names)
            self._names += names
        if not self._names:
            raise LabelError(f"{path}: holds no polygons; {kind}s are given by their boundaries")

    def _numbered(self, image: Image) -> Iterator[tuple[int, shapely.Geometry]]:
        for layer, first in self._layers:
            yield from ((first + n, s) for n, s in fields.laid_over(layer, self.path, image))

    def on(self, image: Image) -> list[tuple[str, shapely.Geometry]]:
        """The part of each that lies on the image, in its pixels."""
        return [(self._names[number], shape) for number, shape in self._numbered(image)]

    def require_any(self, images: Sequence[Image]) -> list[str]:
        """The names of those that lie on none of the images. Raises if that is all of them."""
        if not (met := {number for image in images for number, _ in self._numbered(image)}):
            raise LabelError(
                f"{self.path}: no {self._kind} lies on an image; check the CRS of both"
            )
        return [name for number, name in enumerate(self._names) if number not in met]
