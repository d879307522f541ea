"""The leaf sets' photos with their masks, which are model-labelled for every set but coffee."""

from dataclasses import dataclass
from pathlib import Path

import cv2
import leaf_outlines as outlines
import numpy as np

from croplens.core.threads import ordered_map
from croplens.imagery.image import open_image
from croplens.models.card import TrainingSet

_COPIES = "ai-agriculture-circuits-and-systems"
_SOURCES = {
    "plantvillage": (
        "CC BY 4.0 (apple, citrus, strawberry); none stated (cherry, grape)",
        "spMohanty/PlantVillage-Dataset",
    ),
    "apple_field": ("none stated", "oafidi/leaf_disease_dataset"),
    "citrus_leaves": ("CC BY 4.0", f"{_COPIES}/citrus_leaves"),
    "pests": ("none stated", "TrentThompson1/Pest_ID"),
    "unknown": ("none stated (tomato); CC BY 4.0 (no leaf)", "MidounHamid/plant_disease_dataset"),
    "coffee_severity": ("MIT", "esgario/lara2018"),
}
SETS = {
    name: TrainingSet(name, licence, f"https://github.com/{where}")
    for name, (licence, where) in _SOURCES.items()
}
_NO_LESIONS = ("healthy", "greening", "mildew")


@dataclass(frozen=True, eq=False)
class LeafPhoto:
    path: Path
    set_name: str
    rgb: np.ndarray
    mask: np.ndarray | None

    @property
    def name(self) -> str:
        return "coffee" if self.set_name == "coffee_severity" else self.path.parent.name

    @property
    def is_picked(self) -> bool:
        """Whether it shows one leaf on a plain background, outlined well enough to cut out."""
        return self.mask is not None and self.set_name != "apple_field" and self.mask.mean() > 0.03


def _pixels(path: Path) -> np.ndarray:
    image = open_image(path)
    return image.read(image.extent(1))


def _model_labelled(name: str, paths: list[Path], photos: list[np.ndarray]) -> list[np.ndarray]:
    if name == "apple_field":
        leaves = outlines.leaves_on_trees(photos)
    else:
        outline = outlines.leaf_on_paper if name == "citrus_leaves" else outlines.leaf_on_card
        leaves = list(ordered_map(outline, photos))
    masks = []
    for path, rgb, leaf in zip(paths, photos, leaves, strict=True):
        plain = path.parent.name.endswith(_NO_LESIONS)
        mask = (outlines.without_lesions if plain else outlines.lesions)(rgb, leaf)
        masks.append(outlines.with_unsure_edge(mask, 9) if name == "apple_field" else mask)
    return masks


def read_set(data: Path, name: str, cache: Path, split: str = "train") -> list[LeafPhoto]:
    """Model-labelled masks are kept in `cache`, where they can be looked at."""
    folder = data / "leaves" / name / split
    paths = sorted(folder.glob("*/*.[jJ][pP][gG]"))
    photos = dict(zip(paths, ordered_map(_pixels, paths), strict=True))
    if name == "coffee_severity":
        files = {path: folder / "masks" / f"{path.stem}.png" for path in paths}
    else:
        leaves = [path for path in paths if name != "pests" and path.parent.name != "no_leaf"]
        files = {p: cache / name / split / p.parent.name / f"{p.stem}.png" for p in leaves}
        if not all(file.exists() for file in files.values()):
            masks = _model_labelled(name, leaves, [photos[path] for path in leaves])
            for file, mask in zip(files.values(), masks, strict=True):
                file.parent.mkdir(parents=True, exist_ok=True)
                cv2.imwrite(str(file), mask)
    masks = {path: cv2.imread(str(file), cv2.IMREAD_GRAYSCALE) for path, file in files.items()}
    return [LeafPhoto(path, name, rgb, masks.get(path)) for path, rgb in photos.items()]
