import base64
import io
import json

import geopandas
import numpy as np
import pytest
import shapely
from affine import Affine
from drawn import save
from helpers import TRANSFORM, UTM, write_raster
from PIL import Image as Pillow
from pycocotools import mask as rle

from croplens.core.errors import LabelError
from croplens.imagery.place import apply
from croplens.labels.dataset import read_set
from croplens.labels.truth import UNLABELLED, pixel_classes, truth

CLASSES = ["background", "leaf", "lesion"]
SHAPES = {"lesion": shapely.box(30, 20, 50, 30), "leaf": shapely.box(10, 10, 90, 40)}
CORNERS = {name: shapely.get_coordinates(shape)[:4] for name, shape in SHAPES.items()}
MASK = np.zeros((50, 100), np.uint8)
MASK[10:40, 10:90], MASK[20:30, 30:50] = 1, 2


@pytest.fixture
def folder(tmp_path):
    write_raster(tmp_path / "images/a.tif", np.full((50, 100, 3), 90, np.uint8))
    return tmp_path


def drawn(folder, classes=CLASSES):
    (example,) = read_set(folder, outlines=True)
    return truth(example, classes or pixel_classes([example]), Affine.identity(), (100, 50))


def as_indices(folder):
    save(folder / "masks/a.png", MASK)


def as_larger_palette_image(folder):
    picture = Pillow.fromarray(MASK.repeat(2, 0).repeat(2, 1))
    picture.putpalette([0, 0, 0, 200, 0, 0, 0, 200, 0])
    picture.save(folder / "a_mask.png")


def as_labelme(folder):
    patch = io.BytesIO()
    Pillow.new("1", (20, 10), 1).save(patch, "PNG")
    packed = base64.b64encode(patch.getvalue()).decode()
    shapes = [
        {"label": "lesion", "shape_type": "mask", "points": [[30, 20], [49, 29]], "mask": packed},
        {"label": "leaf", "points": CORNERS["leaf"].tolist()},
    ]
    (folder / "a.json").write_text(json.dumps({"shapes": shapes}))


def as_coco(folder):
    code = rle.encode(np.asfortranarray(MASK == 2))
    outlines = [[CORNERS["leaf"].tolist()], {**code, "counts": code["counts"].decode()}]
    content = {
        "images": [{"id": 1, "file_name": "a.tif"}],
        "categories": [{"id": i, "name": name} for i, name in enumerate(CLASSES[1:])],
        "annotations": [
            {"image_id": 1, "category_id": i, "segmentation": s} for i, s in enumerate(outlines)
        ],
    }
    (folder / "coco.json").write_text(json.dumps(content))


def as_yolo(folder):
    (folder / "classes.txt").write_text("\n".join(CORNERS))
    lines = (
        " ".join(map(str, [i, *(c / (100, 50)).ravel()])) for i, c in enumerate(CORNERS.values())
    )
    (folder / "a.txt").write_text("\n".join(lines))


def as_layer(folder):
    shapes = {**SHAPES, "checked": shapely.box(0, 0, 100, 50)}
    on_map = shapely.transform(list(shapes.values()), lambda points: apply(TRANSFORM, points))
    geopandas.GeoDataFrame({"label": list(shapes)}, geometry=on_map, crs=UTM).to_file(
        folder / "a.gpkg"
    )


@pytest.mark.parametrize(
    "write", [as_indices, as_larger_palette_image, as_labelme, as_coco, as_yolo, as_layer]
)
def test_each_format_gives_the_same_mask(folder, write):
    write(folder)
    assert (drawn(folder) == MASK).all()


@pytest.mark.parametrize(
    ("stored", "meant"),
    [
        ([0, 255, 255], [0, 1, 1]),
        ([0, 255, 2], [0, UNLABELLED, 2]),
        ([0, 128, 255], [0, 1, 2]),
        ([[0, 0, 0], [0, 200, 0], [200, 0, 0]], [0, 1, 2]),
    ],
)
def test_masks_as_tools_save_them(folder, stored, meant):
    save(folder / "Masks/a.PNG", np.array(stored, np.uint8)[MASK])
    assert (drawn(folder, None) == np.array(meant)[MASK]).all()


def test_a_mask_that_is_a_photo_or_of_another_shape_is_refused(folder):
    save(folder / "masks/a.png", np.arange(5000).reshape(50, 100).astype(np.uint8))
    with pytest.raises(LabelError, match="has over 64 values"):
        drawn(folder)
    save(folder / "masks/a.png", MASK.T)
    with pytest.raises(LabelError, match="was made on 50 × 100 pixels"):
        drawn(folder)
