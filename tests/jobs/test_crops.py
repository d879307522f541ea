import json

import cv2
import geopandas
import numpy as np
import pytest
import rasterio
import shapely
from affine import Affine
from drawn import farm, save
from helpers import PIXEL_M, TRANSFORM, UTM, run, warped, write_raster
from rasterio.features import rasterize
from shapely.affinity import affine_transform

import croplens
from croplens.imagery.image import Overrides
from croplens.labels.fields import read_fields
from croplens.models import ground_map
from croplens.training import field_tiles, ground

WIDTH, HEIGHT = 800, 430
NAMES = ["maize", "wheat", "beet", "pond", "wheat", "beet", "maize", "wheat"]
SHAPES = [
    shapely.Polygon(
        [(x + y / 20, y) for x, y in shapely.box(left, top, left + 190, top + 203).exterior.coords]
    )
    for top in (0, 203)
    for left in range(0, 760, 190)
]
FIELDS = list(zip(NAMES, SHAPES, strict=True))
TAUGHT = [field for field in FIELDS[:7] if field[0] != "pond"]
TRUE_HA = {
    name.replace("pond", "unknown"): NAMES.count(name) * 190 * 203 * PIXEL_M**2 / 10_000
    for name in NAMES
}


def write_layer(path, fields, column="label", crs=UTM):
    names, shapes = zip(*fields, strict=True)
    on_map = [affine_transform(shape, TRANSFORM.to_shapely()) for shape in shapes]
    geopandas.GeoDataFrame({column: names}, geometry=on_map, crs=UTM).to_crs(crs).to_file(path)
    return path


def hectares(result):
    return {name: each["area_ha"] for name, each in result.summary["classes"].items()}


@pytest.fixture(scope="module", autouse=True)
def few_views():
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(ground, "_MOST_VIEWS", 6)
        yield


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    folder = tmp_path_factory.mktemp("farm")
    write_raster(folder / "farm.tif", farm(FIELDS, WIDTH, HEIGHT))
    write_layer(
        folder / "examples.geojson", [(n, s.buffer(-10)) for n, s in TAUGHT], "Crop", "EPSG:4326"
    )
    return folder


@pytest.fixture(scope="module")
def mapped(home):
    return croplens.map_crops(
        home / "farm.tif", examples=home / "examples.geojson", save_model=home / "m.onnx"
    )


def test_hectares_are_right_and_strange_ground_is_unknown(mapped):
    assert hectares(mapped) == pytest.approx(TRUE_HA, rel=0.02)
    assert (mapped.summary["held_out_fields"], mapped.summary["held_out_field_accuracy"]) == (6, 1)
    table = mapped.table
    assert 6 <= len(table) <= 8  # fields of one crop that meet at a corner may join
    assert list(table.area / 10_000) == pytest.approx(list(table.area_ha), rel=0.02)
    assert table.union_all().area == pytest.approx(table.area.sum(), rel=1e-6)
    assert table.count_coordinates().max() < 60
    assert table.confidence[table.label != "unknown"].min() > 0.8
    assert table.confidence[table.label == "unknown"].max() < 0.5


def test_rasters_have_a_place_colours_and_names(mapped, home, tmp_path):
    assert mapped.save(tmp_path / "map.tif") == [
        tmp_path / "map.tif",
        tmp_path / "map_confidence.tif",
    ]
    with rasterio.open(tmp_path / "map.tif") as raster:
        codes, tags, colours = raster.read(1), raster.tags(), raster.colormap(1)
        assert (raster.transform, raster.crs, raster.nodata) == (TRANSFORM, UTM, 0)
    said = [codes[int(shape.centroid.y), int(shape.centroid.x)] for shape in SHAPES]
    assert [tags[f"CLASS_{code}"] for code in said] == [n.replace("pond", "unknown") for n in NAMES]
    assert len({colours[code] for code in said}) == 4
    with rasterio.open(tmp_path / "map_confidence.tif") as raster:
        assert (np.isnan(raster.read(1)) == (codes == 0)).all()
        assert raster.read(1)[100, 100] > 0.8
    assert not codes[410:].any()
    taught = read_fields(tmp_path / "map.tif", [home / "farm.tif"], None, Overrides(), None)
    assert {field.label for field in taught} == set(TRUE_HA)
    with pytest.raises(croplens.CropLensError, match="holds no images"):
        croplens.count_trees(tmp_path)  # our own maps are no inputs


def test_each_field_gets_one_label_and_its_purity(mapped, home, tmp_path, capsys):
    mixed, away = shapely.box(60, 20, 250, 180), shapely.box(5000, 0, 5100, 100)
    fields = write_layer(
        tmp_path / "f.gpkg",
        [("北", SHAPES[7]), ("=mixed", mixed), ("far", away)],
        "name",
        "EPSG:3857",
    )
    outputs = [
        word for name in ("gpkg", "html", "xlsx", "jpg") for word in ("-o", tmp_path / f"o.{name}")
    ]
    assert (
        run("crops", home / "farm.tif", "--model", home / "m.onnx", "--fields", fields, *outputs)
        == 0
    )
    assert "lie on no image: far" in capsys.readouterr().err
    table = geopandas.read_file(tmp_path / "o.gpkg")
    assert (list(table.field), list(table.label)) == (["北", "=mixed"], ["wheat", "maize"])
    assert list(table.purity) == pytest.approx([1, 135 / 190], abs=0.03)
    assert table.area_ha[1] == pytest.approx(mixed.area * PIXEL_M**2 / 10_000, rel=0.002)


def finer(home, path):
    rgb = cv2.resize(farm(FIELDS, WIDTH, HEIGHT), None, fx=2, fy=2, interpolation=cv2.INTER_NEAREST)
    return write_raster(path, rgb, transform=TRANSFORM @ Affine.scale(0.5))


@pytest.mark.parametrize(
    "copy", [finer, lambda home, path: warped(home / "farm.tif", path, "EPSG:3857")]
)
def test_a_saved_model_serves_another_resolution_and_crs(mapped, home, tmp_path, copy):
    result = croplens.map_crops(copy(home, tmp_path / "next.tif"), model=home / "m.onnx")
    assert hectares(result) == pytest.approx(TRUE_HA, rel=0.03)


@pytest.mark.parametrize("most_cells", [2**24, 3000])
def test_seams_and_a_coarser_grid_keep_the_hectares(mapped, home, monkeypatch, most_cells):
    monkeypatch.setattr(ground_map, "WINDOW_PX", 416)
    monkeypatch.setattr(ground_map, "MAX_CELLS", most_cells)
    result = croplens.map_crops(home / "farm.tif", model=home / "m.onnx")
    assert hectares(result) == pytest.approx(
        hectares(mapped), rel=0.03 if most_cells > 3000 else 0.07
    )
    assert len(result.table) <= 8


def test_overlapping_rasters_get_no_total_and_a_map_each(mapped, home, tmp_path):
    rgb = farm(FIELDS, WIDTH, HEIGHT)[:150, 20:170]
    result = croplens.map_crops(
        [write_raster(tmp_path / f"{n}/a.tif", rgb) for n in "xy"], model=home / "m.onnx"
    )
    assert (result.summary["area_ha"], "same ground" in result.summary["notes"][0]) == (None, True)
    assert {"m_1_a.tif", "m_2_a.tif"} < {path.name for path in result.save(tmp_path / "m.tif")}


def test_an_image_of_nodata_has_no_rows(mapped, home, tmp_path):
    result = croplens.map_crops(np.zeros((200, 200, 3), np.uint8), model=home / "m.onnx")
    result.save(tmp_path / "a.gpkg")
    assert (len(result.table), result.summary["label"]) == (0, "unknown")


def label_raster(home, folder):
    numbered = [(shape.buffer(-5), 1 + sorted(set(NAMES)).index(name)) for name, shape in TAUGHT]
    (folder / "classes.txt").write_text("0 unlabelled\n1 beet\n2 maize\n4 wheat\n")
    return save(folder / "labels.png", rasterize(numbered, (HEIGHT, WIDTH), dtype="uint8"))


def gps_table(home, folder):
    layer = geopandas.read_file(home / "examples.geojson")
    spots = zip(layer.Crop, layer.representative_point(), strict=True)
    lines = ["Walk", "", "Latitude;Longitude;Crop", *(f"{p.y:.7f};{p.x:.7f};{n}" for n, p in spots)]
    (folder / "walk.csv").write_text("\r\n".join(lines).replace(".", ","), "utf-8-sig")
    return folder / "walk.csv"


def labelme(home, folder):
    shapes = [{"label": n, "points": list(s.exterior.coords)} for n, s in TAUGHT]
    (folder / "farm.json").write_text(json.dumps({"shapes": shapes}))
    return folder


def other_spellings(home, folder):
    fields = [(name.upper() if n > 2 else name, s.centroid) for n, (name, s) in enumerate(TAUGHT)]
    return write_layer(folder / "a.shp", [*fields, ("", SHAPES[3].centroid)])


@pytest.mark.parametrize("write", [label_raster, gps_table, labelme, other_spellings])
def test_every_kind_of_example_marks_the_same_fields(home, tmp_path, write):
    fields = read_fields(write(home, tmp_path), [home / "farm.tif"], None, Overrides(), None)
    marked = [next(n for n, s in FIELDS if s.contains(f.shape.centroid)) for f in fields]
    assert [field.label for field in fields] == marked
    assert len(fields) == 6


def test_points_teach_and_those_of_one_field_are_held_out_together(home, tmp_path):
    spots = [
        (n, shapely.Point(s.centroid.x + dx, s.centroid.y))
        for n, s in FIELDS[:2]
        for dx in (-30, 30)
    ]
    result = croplens.map_crops(
        farm([("wheat", shapely.box(0, 0, 200, 200))], 200, 200, seed=4),
        examples=write_layer(tmp_path / "a.gpkg", spots),
        images=home / "farm.tif",
    )
    assert result.summary["validation"]["not_validated"] == ["maize", "wheat"]
    assert (result.summary["held_out_accuracy"], list(result.table.best_guess)) == (None, ["wheat"])


@pytest.fixture(scope="module")
def tiles(tmp_path_factory):
    folder = tmp_path_factory.mktemp("tiles")
    for seed, name in enumerate(["maize", "wheat"] * 3):
        rgb = farm([(name, shapely.box(0, 0, 128, 64))], 128, 64, seed)
        for x in (0, 64):
            save(folder / name / f"plot{seed}_{x}_0.png", rgb[:, x : x + 64])
    return folder


def test_tiles_teach_and_a_photo_gets_its_crop_and_shares(tiles, tmp_path):
    photo = farm(
        [("maize", shapely.box(0, 0, 300, 200)), ("wheat", shapely.box(300, 0, 400, 200))],
        400,
        200,
        8,
    )
    inputs = [photo, photo[:64, -64:]]
    result = croplens.map_crops(inputs, examples=tiles, save_model=tmp_path / "m.onnx")
    assert (result.summary["held_out_fields"], result.summary["notes"]) == (6, [])
    assert [each["label"] for each in result.summary["images"]] == ["maize", "wheat"]
    assert list(result.table.share_percent) == pytest.approx([75, 25, 100], abs=1.5)
    assert result.table.area_ha.isna().all()
    scored = croplens.evaluate(tmp_path / "m.onnx", tiles)
    assert scored.summary["accuracy"] == 1
    assert croplens.predict(tmp_path / "m.onnx", photo).plot().size[0] == 400


def test_any_classifier_maps_by_tiles_of_its_examples_size(tiles):
    model = croplens.train("classify", tiles)
    rgb = np.hstack([cv2.imread(str(p))[..., ::-1] for p in sorted(tiles.glob("*/*"))[3:7]])
    table = croplens.map_crops(rgb, model=model, gsd=100).table
    assert dict(zip(table.label, table.area_ha, strict=True)) == {"maize": 1.2288, "wheat": 0.4096}


@pytest.mark.parametrize(
    ("widths_px", "gsd_cm", "tile_px"),
    [
        ([2000], 5, 128),
        ([2000], 1, 512),
        ([100], 5, 96),
        ([64], 1000, 64),
        ([16], None, 16),
        ([3078], None, 256),
        ([], 5, 128),
    ],
)
def test_the_tile_follows_from_the_resolution_and_the_examples(widths_px, gsd_cm, tile_px):
    scale, side = field_tiles.framing(widths_px, gsd_cm, None)
    assert side / scale == tile_px


@pytest.mark.parametrize(
    ("fields", "column", "cause"),
    [
        (TAUGHT[:1], "label", "examples of 1 crop .maize."),
        (TAUGHT, "kultur", "--label-column .it has: kultur."),
        ([("maize", shapely.box(-900, 0, -800, 100))], "label", "no labelled feature lies on"),
        ([*TAUGHT[:2], ("rye", shapely.box(100, 415, 300, 430))], "label", "no example of rye"),
    ],
)
def test_examples_that_cannot_teach_are_refused(home, tmp_path, fields, column, cause):
    with pytest.raises(croplens.CropLensError, match=cause):
        croplens.map_crops(
            home / "farm.tif", examples=write_layer(tmp_path / "a.gpkg", fields, column)
        )


def test_a_confidence_raster_never_replaces_an_input(mapped, home, tmp_path):
    source = write_raster(tmp_path / "a_confidence.tif", farm(FIELDS, WIDTH, HEIGHT)[:64, 20:84])
    before = source.read_bytes()
    assert run("crops", source, "--model", home / "m.onnx", "-o", tmp_path / "a.tif") == 2
    assert source.read_bytes() == before
