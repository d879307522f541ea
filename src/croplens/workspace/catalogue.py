"""The jobs in a grower's words, and the only options that a client may give them."""

import math
import re
from typing import Any, NamedTuple

from croplens.core.errors import OptionError
from croplens.jobs.cards.droplets import SPREADS, STAIN_TARGETS


class Option(NamedTuple):
    name: str
    """The keyword of the Python API."""
    kind: str
    """number, text, choice, layer, raster, rasters, table, labels or survey."""
    label: str
    hint: str = ""
    choices: tuple[str, ...] = ()
    pattern: str = ""
    common: bool = False
    """Whether it is shown without being asked for."""


class Job(NamedTuple):
    title: str
    about: str
    wants: str
    options: tuple[Option, ...] = ()
    teaching: str | None = None
    """Whether it `can` be taught, or `must` be since no model is bundled."""
    camera: bool = False
    """Whether it is for photos that are taken on the spot."""


_NUMBER = r"\d{1,4}(\.\d{1,3})?"
_READING = (
    Option("gsd", "number", "Centimetres a pixel", "Only for images that do not say"),
    Option("bands", "text", "Red, green and blue bands", "Such as 3,2,1", (), r"\d+(,\d+,\d+)?"),
    Option("crs", "text", "Coordinate system", "Such as EPSG:32618", (), r"EPSG:\d{4,6}"),
)
_RATE = Option("rate", "number", "Spray rate (L/ha)", "A card passes at two thirds", common=True)
_CARDS = (
    Option("threshold", "number", "Passing deposit (µL/cm²)", "In place of a rate"),
    Option("card_size", "text", "Card size (mm)", "Such as 76x26", (), f"{_NUMBER}x{_NUMBER}"),
    Option("dpi", "number", "Scanner resolution (DPI)", "Only for scans that do not say"),
    Option("spread", "choice", "Spread model", choices=tuple(SPREADS)),
)
_LABELS = "From QGIS, LabelMe, COCO, YOLO or a CSV. Or mark them on the map"

DRAWN_ON = ("trees", "crops", "heads")
"""The jobs whose corrections are shapes, and not only labels."""
JOBS = {
    "trees": Job(
        "Count my trees",
        "Every tree with its size and vigour, and the gaps to replant.",
        "An orthomosaic, a folder of map tiles, or photos from straight above",
        (
            Option("blocks", "layer", "Block boundaries", "For totals by block", common=True),
            Option("height", "raster", "Height model", "Of the canopy, or of the surface"),
            Option("multispectral", "rasters", "Multispectral mosaics", "For vigour from NDVI"),
            Option("since", "survey", "Compare with", "An earlier count of these trees"),
            Option("labels", "labels", "Trees that you have marked", _LABELS),
            *_READING,
        ),
        "can",
    ),
    "leaves": Job(
        "What is wrong with this leaf?",
        "The disease or pest, how bad it is, and what to do.",
        "Photos in which one leaf or pest fills the frame",
        (Option("crop", "text", "Crop", "Optional, such as apple", (), r"[\w\- ]{1,40}", True),),
        "can",
        camera=True,
    ),
    "crops": Job(
        "Map my crops",
        "Show it a few fields, and get the hectares of each crop.",
        "An orthomosaic, or photos from straight above",
        (
            Option("labels", "labels", "Fields that you know", _LABELS, common=True),
            Option("fields", "layer", "Field boundaries", "Each field then gets one name"),
            *_READING,
        ),
        "must",
    ),
    "heads": Job(
        "Which heads are ready?",
        "The size and freshness of broccoli, and a list to cut.",
        "An orthomosaic, or photos from straight above",
        (
            Option(
                "size", "text", "Diameters to harvest (cm)", "Such as 10-14", (),
                f"{_NUMBER}-({_NUMBER})?", True,
            ),
            Option("labels", "labels", "Heads that you have outlined", _LABELS),
            Option("camera_height", "number", "Camera height (m)", "Above the heads, for photos"),
            *_READING,
        ),
        "must",
    ),
    "cards": Job(
        "Read my spray cards",
        "Coverage, droplet size and deposit on water-sensitive paper.",
        "Scans or photos of water-sensitive cards",
        (
            _RATE,
            _CARDS[1]._replace(common=True, hint="Needed for photos, such as 76x26"),
            Option("product", "choice", "Kind of product", choices=tuple(STAIN_TARGETS)),
            _CARDS[0],
            *_CARDS[2:],
            Option("positions", "table", "Positions across the swath", "A CSV: image, position_m"),
        ),
        camera=True,
    ),
    "spray": Job(
        "Did the spray miss any trees?",
        "Find dry canopies in thermal images, to spray them again.",
        "Radiometric thermal frames, or a thermal mosaic",
        (
            Option("trees", "survey", "The trees", "Needed for a mosaic", common=True),
            Option(
                "cards", "table", "Card readings", "A CSV. Or mark canopies by hand", common=True
            ),
            _RATE,
            *_CARDS,
            Option("emissivity", "number", "Emissivity", "For FLIR JPEGs"),
            Option("distance", "number", "Distance (m)", "For FLIR JPEGs"),
        ),
        "must",
    ),
    "stitch": Job(
        "Join photos of a row",
        "One picture from overlapping photos, so that nothing counts twice.",
        "From 2 to 40 overlapping photos of flat ground",
    ),
}  # fmt: skip


def _fits(option: Option, value: Any) -> bool:
    match option.kind:
        case "number":
            return type(value) in (int, float) and 0 < value < math.inf and value < 1e9
        case "survey":
            return type(value) is int and 0 < value < 2**63
        case "choice":
            return value in option.choices
        case "text":
            return isinstance(value, str) and bool(re.fullmatch(option.pattern, value))
        case "rasters" | "labels":
            return isinstance(value, list) and all(isinstance(each, str) for each in value)
    return isinstance(value, str)


def checked_options(job: str, given: dict[str, Any]) -> dict[Option, Any]:
    """Empty values are left out."""
    if job not in JOBS:
        raise OptionError(f"there is no job {job!r}; choose from: {', '.join(JOBS)}")
    known, checked = {option.name: option for option in JOBS[job].options}, {}
    for name, value in given.items():
        if name not in known:
            raise OptionError(f"{job} has no option {name!r}")
        if value in (None, "", []):
            continue
        if not _fits(known[name], value):
            raise OptionError(f"{known[name].label} cannot be {value!r}")
        checked[known[name]] = value
    return checked
