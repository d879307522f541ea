import json

import cv2
import numpy as np
import pytest
from drawn import save
from helpers import difference, pixels_of, run

import croplens


def test_a_row_of_photos_in_any_order_gives_back_the_ground(scene, tmp_path, capsys):
    for name, left in (("a", 400), ("b", 0), ("c", 200)):
        save(tmp_path / f"in/{name}.png", scene.rgb[:300, left : left + 300])
    assert (
        run(
            "stitch",
            tmp_path / "in",
            "-o",
            tmp_path / "out/a.tif",
            "-o",
            tmp_path / "out/b.png",
            "--json",
        )
        == 0
    )
    photos = json.loads(capsys.readouterr().out)["images"]
    assert [photo["x_px"] for photo in photos] == pytest.approx([400, 0, 200], abs=0.1)
    for name in ("a.tif", "b.png"):
        assert difference(pixels_of(tmp_path / "out" / name), scene.rgb[:300]) < 0.5
    assert len(croplens.count_trees(tmp_path / "out").summary["images"]) == 2


def test_a_turned_and_zoomed_photo_is_placed(scene):
    turn = cv2.getRotationMatrix2D((350, 310), 20, 1.2) - [[0, 0, 200], [0, 0, 160]]
    table = croplens.stitch(
        [scene.rgb[100:500, :400], cv2.warpAffine(scene.rgb, turn, (300, 300))]
    ).table
    assert (table.rotation_degrees[1], table.scale[1]) == pytest.approx((20, 1 / 1.2), rel=0.01)


def test_photos_of_like_ground_that_do_not_overlap_are_refused(scene, tmp_path, capsys):
    pair = [save(tmp_path / f"{left}.png", scene.rgb[:, left : left + 340]) for left in (0, 360)]
    assert run("stitch", *pair, "-o", tmp_path / "out.png") == 2
    assert "360.png: found no overlap" in capsys.readouterr().err
    assert not (tmp_path / "out.png").exists()


@pytest.mark.parametrize(("count", "cause"), [(1, "two or more"), (2, "no overlap")])
def test_too_little_to_join(count, cause):
    with pytest.raises(croplens.CropLensError, match=cause):
        croplens.stitch([np.full((50, 50, 3), 90, np.uint8)] * count)
