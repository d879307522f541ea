"""Arguments and options that several commands share."""

from pathlib import Path
from typing import Annotated

from typer import Argument, Option

Inputs = Annotated[list[Path], Argument(metavar="INPUT...", help="Images, or folders of them.")]
Data = Annotated[
    list[Path], Argument(metavar="DATA...", help="Labelled data: folders or label files.")
]
Model = Annotated[
    str, Argument(metavar="MODEL", help="A model file, or a bundled one, such as trees or leaves.")
]
Outputs = Annotated[
    list[Path] | None,
    Option(
        "-o",
        "--output",
        metavar="FILE",
        help="Write .csv .xlsx .gpkg .geojson .shp .kml .png .jpg or .html. May be repeated.",
    ),
]
MapOutputs = Annotated[
    list[Path] | None,
    Option(
        "-o",
        "--output",
        metavar="FILE",
        help="Write .tif .csv .xlsx .gpkg .geojson .shp .kml .png .jpg or .html. May be repeated.",
    ),
]
Taught = Annotated[
    str | None, Option("--model", metavar="FILE", help="A model that was taught before.")
]
SaveModel = Annotated[
    Path | None, Option(metavar="FILE", help="Keep the taught model, as .onnx, for next time.")
]
Minutes = Annotated[float | None, Option(help="The time for the whole command; 3 if not given.")]
Steps = Annotated[int | None, Option(help="Train for this many steps instead.")]
Json = Annotated[bool, Option("--json", help="Print the summary as JSON, and nothing else.")]
Gsd = Annotated[
    float | None, Option(metavar="CM", help="Centimetres a pixel, for images that do not say.")
]
Bands = Annotated[
    str | None, Option(metavar="R,G,B", help="The red, green and blue bands, such as 3,2,1.")
]
Crs = Annotated[
    str | None, Option(metavar="EPSG:N", help="The CRS, where a file lacks it or has it wrong.")
]
Threshold = Annotated[
    float | None, Option(help="The lowest score to keep, in place of the model's own.")
]
Scale = Annotated[
    float | None, Option(help="Resize images by this factor, in place of the one that is found.")
]
Masks = Annotated[
    Path | None, Option(metavar="FOLDER", help="Write each image's class indices there, as PNG.")
]
Images = Annotated[
    Path | None,
    Option(metavar="PATH", help="The labelled raster or image folder, if not beside the labels."),
]
