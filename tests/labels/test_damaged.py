"""What `scripts/fuzz.py` found in the readers of labels."""

import base64
import json

import numpy as np
import pandas as pd
import pytest
from drawn import save
from helpers import write_raster

from croplens.core.errors import LabelError, OptionError
from croplens.imagery.image import open_image
from croplens.jobs.prescription.rates import assign
from croplens.labels.boundaries import Boundaries
from croplens.labels.dataset import read_set
from croplens.labels.photos import read_photos

NAN = float("nan")
CUT_PNG = base64.b64encode(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR").decode()


def coco(width=32, name="tree", **item):
    item = {"image_id": 1, "category_id": 1, "bbox": [1, 2, 8, 9], **item}
    image = {"id": 1, "file_name": "a.tif", "width": width, "height": 24}
    return {"images": [image], "annotations": [item], "categories": [{"id": 1, "name": name}]}


def labelme(kind, points, **more):
    return {"shapes": [{"label": "tree", "shape_type": kind, "points": points, **more}]}


def layer(*corners):
    shape = {"type": "Polygon", "coordinates": [[*corners, corners[0]]]}
    feature = {"type": "Feature", "properties": {"label": "é"}, "geometry": shape}
    return {"type": "FeatureCollection", "features": [feature]}


DAMAGED = [
    ("a.xml", '<?xml version="1.0" encoding="none"?><annotation/>', "unknown encoding"),
    ("a.txt", "inf 0.5 0.5 0.1 0.1", "line 1"),
    ("a.txt", "0.7 0.5 0.5 0.1 0.1", "whole number"),
    ("data.yaml", "names: tree", "must be a list"),
    ("classes.txt", f"{'9' * 5000} a\n1 b", "classes.txt"),
    ("a.json", coco(segmentation={"size": [2**31, 9], "counts": "b19?0nd0"}), "run lengths"),
    ("a.json", coco(segmentation={"size": [24, 32], "counts": [50, -9, 727]}), "run lengths"),
    ("a.json", coco(segmentation={"size": [24, 32], "counts": "b19"}), "run lengths"),
    ("a.json", coco(segmentation=[[NAN, 1, 9, 1, 9, 9]]), "annotation 1"),
    ("a.json", coco(bbox=[10**400, 1, 2, 2]), "annotation 1"),
    ("a.json", coco(width=NAN), "was made on"),
    ("a.json", coco(name="\ud800"), "not a name"),
    ("a.json", labelme("circle", [[1e308, 1], [2, 2]]), "shape 1"),
    ("a.json", labelme("mask", [[1, 1], [2, 2]], mask=CUT_PNG), "shape 1: its mask"),
    ("a.geojson", layer([1, 1], [NAN, 1], [2, 2]), "not a readable"),
    ("a.geojson", json.dumps(layer([1, 1], [2, 1], [2, 2])).replace("\\u00e9", "é"), "a.geojson"),
]


@pytest.fixture
def image(tmp_path):
    return write_raster(tmp_path / "a.tif", np.full((24, 32, 3), 90, np.uint8))


@pytest.mark.parametrize(("name", "content", "cause"), DAMAGED, ids=range(len(DAMAGED)))
def test_the_cause_is_named(image, name, content, cause):
    image.with_name("a.txt").write_text("0 0.5 0.5 0.1 0.1")
    text = content if isinstance(content, str) else json.dumps(content)
    image.with_name(name).write_text(text, "latin-1")
    with pytest.raises(LabelError, match=cause):
        read_set(image.parent)


def test_a_mask_of_another_shape_is_refused_before_it_is_decoded(image):
    mask = save(image.with_name("a_mask.png"), np.zeros((9000, 32), np.uint8))
    mask.write_bytes(mask.read_bytes()[:60])
    with pytest.raises(LabelError, match="was made on 32 × 9000"):
        read_set(image.parent, outlines=True)


@pytest.mark.parametrize(
    ("column", "rates"), [([[1], [2]], "a=1"), (["a"], " " * 50_000 + "a")], ids=["lists", "spaces"]
)
def test_odd_rates_and_classes_are_named(column, rates):
    with pytest.raises(OptionError, match="--rates"):
        assign(pd.Series(column, name="label"), rates, 0, "a.geojson")


def test_a_name_too_long_for_a_file_is_a_missing_image(image):
    image.with_name("a.csv").write_text(f"image,label\n{'a' * 300}.jpg,rust")
    with pytest.raises(LabelError, match="line 2: the image"):
        read_photos(image.parent)


def test_metres_in_a_layer_of_degrees_lie_on_no_image(image):
    metres = layer([423_501, 4_643_999], [423_503, 4_643_999], [423_503, 4_643_998])
    (path := image.with_name("a.geojson")).write_text(json.dumps(metres))
    with pytest.raises(LabelError, match="check the CRS"):
        read_set(path)
    with pytest.raises(LabelError, match="check the CRS"):
        Boundaries(path).require_any([open_image(image)])
