import json

import geopandas
import numpy as np
import pytest
import shapely
from helpers import TRANSFORM, UTM, write_boxes, write_raster

from croplens.core.errors import LabelError
from croplens.imagery.place import apply
from croplens.labels.dataset import read_examples

BOXES = [[10, 20, 40.5, 60], [100, 30, 150, 80]]
LABELS = ["柑橘", "olivé tree"]
OBJECTS = list(zip(BOXES, LABELS, strict=True))
GROUND = np.full((100, 200, 3), 90, np.uint8)


@pytest.fixture
def folder(tmp_path):
    write_raster(tmp_path / "plot é.tif", GROUND)
    return tmp_path


def save(path, text):
    path.parent.mkdir(exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return path


def as_csv(folder):
    return write_boxes(folder / "boxes.csv", [["plot é.tif", *b, name] for b, name in OBJECTS])


def as_voc(folder, factor=1, size=(200, 100)):
    corners = "<xmin>{}</xmin><ymin>{}</ymin><xmax>{}</xmax><ymax>{}</ymax>"
    objects = "".join(
        f"<object><name>{name}</name><bndbox>{corners.format(*np.multiply(box, factor))}"
        "</bndbox></object>"
        for box, name in OBJECTS
    )
    stated = "<size><width>{}</width><height>{}</height></size>".format(*size)
    text = f"<annotation><filename>old.jpg</filename>{stated}{objects}</annotation>"
    return save(folder / "Annotations/plot é.xml", text)


def as_voc_of_a_larger_copy(folder):
    return as_voc(folder, 2, (400, 200))


def as_yolo(folder):
    save(folder / "data.yaml", f"names: {json.dumps(LABELS, ensure_ascii=False)}")
    save(folder / "README.txt", "exported by some tool")
    lines = "0 0.12625 0.4 0.1525 0.4\n\n1 0.5 0.3 0.75 0.3 0.75 0.8 0.6 0.8\n"
    return save(folder / "labels/plot é.txt", lines)


def as_coco(folder):
    content = {
        "images": [{"id": "a", "file_name": "C:\\data\\plot é.tif", "width": 200, "height": 100}],
        "categories": [{"id": 7 + i, "name": name} for i, name in enumerate(LABELS)],
        "annotations": [
            {"image_id": "a", "category_id": 7, "bbox": [10, 20, 30.5, 40]},
            {"image_id": "a", "category_id": 8, "segmentation": [[100, 30, 150, 30, 150, 80]]},
        ],
    }
    return save(folder / "coco.json", json.dumps(content))


def as_labelme(folder):
    shapes = [
        {"label": LABELS[0], "shape_type": "rectangle", "points": [[40.5, 60], [10, 20]]},
        {"label": LABELS[1], "shape_type": "circle", "points": [[125, 55], [150, 55]]},
    ]
    return save(folder / "plot é.json", json.dumps({"shapes": shapes, "imagePath": "plot é.tif"}))


def layer(path, shapes, labels, crs=UTM):
    on_map = shapely.transform(shapes, lambda points: apply(TRANSFORM, points))
    geopandas.GeoDataFrame({"Class": labels}, geometry=on_map, crs=UTM).to_crs(crs).to_file(path)
    return path


def as_geopackage_in_degrees(folder):
    return layer(folder / "a.gpkg", [shapely.box(*box) for box in BOXES], LABELS, "EPSG:4326")


def as_shapefile_with_strays(folder):
    shapes = [*(shapely.box(*box) for box in BOXES), None, shapely.box(900, 0, 950, 50)]
    return layer(folder / "a.shp", shapes, [*LABELS, "none", "elsewhere"])


FORMATS = [
    as_csv, as_voc, as_voc_of_a_larger_copy, as_yolo, as_coco, as_labelme,
    as_geopackage_in_degrees, as_shapefile_with_strays,
]  # fmt: skip


@pytest.mark.parametrize("write", FORMATS)
def test_each_format_gives_the_same_example_and_is_not_rewritten(folder, write):
    path = write(folder)
    before = path.read_bytes()
    for data in (folder, path):
        (example,) = read_examples(data)
        assert example.boxes == pytest.approx(np.array(BOXES), abs=0.01)
        assert example.labels.tolist() == LABELS
        assert example.count == 2
    assert path.read_bytes() == before


def test_labels_in_two_formats_are_not_doubled(folder):
    as_csv(folder), as_labelme(folder)
    assert read_examples(folder)[0].count == 2


def test_points_get_a_size_from_their_spacing(folder):
    layer(folder / "a.geojson", shapely.points([[20, 50], [60, 50], [100, 50]]), ["a"] * 3)
    (example,) = read_examples(folder)
    assert example.is_point.all()
    assert example.boxes[0] == pytest.approx([6, 36, 34, 64], abs=0.01)


def test_an_empty_file_means_no_objects_and_no_file_means_unlabelled(folder):
    write_raster(folder / "unlabelled.tif", GROUND)
    save(folder / "plot é.txt", "")
    (example,) = read_examples(folder)
    assert (example.count, example.area.area) == (0, 200 * 100)


def test_a_box_slightly_outside_is_clipped_and_one_far_outside_is_named(folder):
    rows = [["plot é.tif", -3, 80, 20, 104, "a"]]
    assert read_examples(write_boxes(folder / "a.csv", rows))[0].boxes.tolist() == [
        [0, 80, 20, 100]
    ]
    write_boxes(folder / "a.csv", [*rows, ["plot é.tif", 500, 0, 520, 20, "a"]])
    with pytest.raises(LabelError, match=r"a\.csv, line 3: lies outside"):
        read_examples(folder)


def test_ignored_and_checked_ground(folder):
    rows = [[10, 10, 30, 30, "a"], [60, 10, 80, 30, "a"], [150, 10, 170, 30, "a"]]
    rows += [[50, 0, 100, 100, "Ignore"], [0, 0, 120, 100, "checked"]]
    (example,) = read_examples(write_boxes(folder / "a.csv", [["plot é.tif", *r] for r in rows]))
    assert example.counted.tolist() == [True, False, False]
    assert example.area.area == 70 * 100


def test_a_layer_speaks_only_for_the_ground_among_its_marks(tmp_path):
    write_raster(tmp_path / "big.tif", np.tile(GROUND, (10, 5, 1)))
    corners = [(x + far, y + far) for x in (0, 40) for y in (0, 40) for far in (50, 850)]
    layer(tmp_path / "a.gpkg", [shapely.box(x, y, x + 20, y + 20) for x, y in corners], ["a"] * 8)
    (example,) = read_examples(tmp_path)
    assert example.covers(np.array([[80, 80], [880, 880], [480, 480]])).tolist() == [1, 1, 0]


def test_images_of_one_name_go_with_their_own_labels_and_test_is_scored(tmp_path):
    for split, lines in (("train", "0 .5 .5 .1 .1\n0 .2 .2 .1 .1"), ("test", "0 .5 .5 .1 .1")):
        write_raster(tmp_path / "images" / split / "a.tif", GROUND)
        (tmp_path / "labels").mkdir(exist_ok=True)
        save(tmp_path / "labels" / split / "a.txt", lines)
    (example,) = read_examples(tmp_path)
    assert (example.image.name, example.count) == (str(tmp_path / "images/test/a.tif"), 1)


XML_BOMB = '<!DOCTYPE a [<!ENTITY b "bb"><!ENTITY c "&b;&b;">]><annotation>&c;</annotation>'


@pytest.mark.parametrize(
    ("name", "text", "message"),
    [
        ("plot é.xml", XML_BOMB, "declares XML entities"),
        ("plot é.xml", "<annotation><object>", "not valid XML"),
        ("plot é.xml", "<annotation><object/></annotation>", "object 1: lacks 'xmin'"),
        ("plot é.txt", "0 .5 .5 .1 .1\n0 50 50 10 10", "line 2: coordinates must be shares"),
        ("plot é.txt", "tree .5 .5 .1 .1", "line 1: cannot be understood"),
        ("a.json", '{"images": [', "a.json: cannot be understood"),
        ("a.csv", "image_path,x,y\nother.tif,1,2", "line 2: the image other.tif is not in"),
        ("a.csv", "name,height\noak,3", "holds no labels"),
        ("a.gpkg", "not a database", "not a readable GIS layer"),
    ],
)
def test_a_bad_file_is_named_with_its_place(folder, name, text, message):
    save(folder / name, text)
    with pytest.raises(LabelError, match=message):
        read_examples(folder)


def test_labels_made_on_a_turned_copy_are_refused(folder):
    with pytest.raises(LabelError, match="was made on 100 × 200 pixels"):
        read_examples(as_voc(folder, size=(100, 200)))


@pytest.mark.parametrize(
    ("folder_name", "count"),
    [
        ("trees/citrus_colombia/formats", 197),
        ("trees/neon/formats", 61),
        ("trees/trees_argentina/formats", 49),
        ("formats/geotiff_samples/coco", 6),
    ],
)
def test_real_label_files(data, folder_name, count):
    assert sum(len(example.boxes) for example in read_examples(data / folder_name)) == count


def test_a_table_may_give_whole_paths_to_images_elsewhere(folder, tmp_path_factory):
    rows = [[folder / "plot é.tif", *BOXES[0], "a"]]
    (example,) = read_examples(write_boxes(tmp_path_factory.mktemp("apart") / "a.csv", rows))
    assert example.path == folder / "plot é.tif"
