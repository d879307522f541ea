"""Make the guides' pictures, from the synthetic samples on which the tests run their commands.

python scripts/guide_pictures.py [GUIDE...]
"""

import contextlib
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

from PIL import Image

import croplens

ROOT = Path(__file__).resolve().parents[1]
sys.path.append(str(ROOT / "tests"))
import samples  # noqa: E402

MOST_PX = (900, 620)


def _spray() -> croplens.Result:
    trees = croplens.count_trees("orchard.tif")
    return croplens.check_spray("thermal.tif", trees=trees, cards="cards.csv", rate=15)


def _prescription() -> croplens.Result:
    return croplens.prescribe(
        "spray.gpkg", rates="missed=200,sprayed=0", unit="L/ha", elsewhere=0, boundary="field.kml",
        exclude="ditches.shp", buffer=5, swath=2,
    )  # fmt: skip


RESULTS: dict[str, Callable[[], croplens.Result]] = {
    "trees": lambda: croplens.count_trees("orchard.tif"),
    "inventory": lambda: croplens.count_trees("orchard.tif", inventory=True),
    "leaves": lambda: croplens.diagnose_leaves("photo.jpg"),
    "crops": lambda: croplens.map_crops("farm.tif", examples="known-fields.gpkg"),
    "heads": lambda: croplens.measure_heads("field.tif", masks_from="masks", size="10-14"),
    "cards": lambda: croplens.measure_cards("scans", rate=15),
    "spray": _spray,
    "prescriptions": _prescription,
    "labelling": lambda: croplens.propose_labels("tile.tif", examples="five.xml"),
}


def main(guides: list[str]) -> None:
    for guide in guides or RESULTS:
        with tempfile.TemporaryDirectory() as folder, contextlib.chdir(folder):
            getattr(samples, guide)()
            picture = RESULTS[guide]().plot()
        picture.thumbnail(MOST_PX, Image.Resampling.LANCZOS)
        picture.save(ROOT / f"docs/images/{guide}.jpg", quality=72, subsampling=0, optimize=True)


if __name__ == "__main__":
    main(sys.argv[1:])
