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
        self._layers: list[tuple[geopandas.GeoDataFrame, list[str]]] = []
        self._unmet: set[tuple[int, int]] = set()
        for layer in layers.read_layers(path).values():
            layer = layer[layer.geom_type.str.contains("Polygon")]
            given = layers.column(layer, (kind, f"{kind}_name", f"{kind}_id"))
            given = given or fields.field_names(layer, ("name", "id"))
            names = [name or str(len(self._unmet) + n) for n, name in enumerate(given, 1)]
            self._unmet |= {(len(self._layers), n) for n in range(len(layer))}
            self._layers.append((layer, names))
        if not self._unmet:
            raise LabelError(f"{path}: holds no polygons; {kind}s are given by their boundaries")

    def on(self, image: Image) -> Iterator[tuple[str, shapely.Geometry]]:
        for number, (layer, names) in enumerate(self._layers):
            for index, shape in fields.laid_over(layer, self.path, image) if names else ():
                self._unmet.discard((number, index))
                yield names[index], shape

    def require_any(self, images: Sequence[Image]) -> list[str]:
        """The names of those that lie on none of the images. Raises if that is all of them."""
        if not sum(1 for image in images for _ in self.on(image)):
            raise LabelError(
                f"{self.path}: no {self._kind} lies on an image; check the CRS of both"
            )
        return [self._layers[number][1][index] for number, index in sorted(self._unmet)]
