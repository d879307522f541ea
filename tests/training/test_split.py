import numpy as np
import shapely
from affine import Affine
from helpers import TRANSFORM, write_raster

from croplens.imagery.image import open_image
from croplens.labels.example import Mark, Sheet, assemble
from croplens.training.split import hold_out

GROUND = np.full((100, 400, 3), 90, np.uint8)


def labelled(image):
    marks = [Mark("a", shapely.box(x, 40, x + 8, 48), "") for x in range(0, 400, 10)]
    return assemble([Sheet(image, marks)])


def test_many_images_are_held_out_whole_with_their_copies():
    names = [f"plot{n}_jpg.rf.{copy}0a.jpg" for n in range(20) for copy in range(3)]
    training, validation = hold_out([labelled(open_image(GROUND, name=n)) for n in names], 0)
    sources = [{e.image.name.split("_")[0] for e in part} for part in (training, validation)]
    assert (len(sources[0]), len(sources[1]), len(sources[0] & sources[1])) == (17, 3, 0)


def test_a_single_image_is_split_by_area():
    (training,), (validation,) = hold_out([labelled(open_image(GROUND))], 0)
    assert (training.count, validation.count) == (34, 6)
    assert training.area.intersection(validation.area).area == 0


def test_ground_that_two_rasters_share_stays_on_one_side(tmp_path):
    moved = [TRANSFORM @ Affine.translation(shift, 0) for shift in (0, 200)]
    paths = [write_raster(tmp_path / f"{i}.tif", GROUND, transform=t) for i, t in enumerate(moved)]
    for seed in range(4):
        training, validation = (
            shapely.union_all([shapely.transform(e.area, e.image.place.to_map) for e in part])
            for part in hold_out([labelled(open_image(path)) for path in paths], seed)
        )
        assert validation.area > 50
        assert training.intersection(validation).area < 1e-3
