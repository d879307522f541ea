"""Arguments and options that several commands share."""

from collections.abc import Callable
from pathlib import Path
from typing import Annotated

from typer import Argument, Option

# Text, since a path would lose the double slash of an address.
Inputs = Annotated[list[str], Argument(metavar="INPUT...", help="Images, or folders of them.")]
Data = Annotated[
    list[Path], Argument(metavar="DATA...", help="Labelled data: folders or label files.")
]
Model = Annotated[
    str, Argument(metavar="MODEL", help="A model file, or a bundled one, such as trees or leaves.")
]
_FORMATS = ".csv .xlsx .gpkg .geojson .shp .kml .png .jpg .html or postgresql://. May be repeated."
Outputs = Annotated[
    list[str] | None, Option("-o", "--output", metavar="FILE", help=f"Write {_FORMATS}")
]
MapOutputs = Annotated[
    list[str] | None, Option("-o", "--output", metavar="FILE", help=f"Write .tif {_FORMATS}")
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
Cluster = Annotated[
    str | None, Option(metavar="ADDRESS", help="Work on the Dask cluster with this scheduler.")
]
Device = Annotated[
    str | None, Option(metavar="cpu|cuda", help="Run the network on an NVIDIA GPU with cuda.")
]
Masks = Annotated[
    Path | None, Option(metavar="FOLDER", help="Write each image's class indices there, as PNG.")
]
Images = Annotated[
    Path | None,
    Option(metavar="PATH", help="The labelled raster or image folder, if not beside the labels."),
]


def parted(outputs: list[str] | None, test: Callable[[str], bool]) -> tuple[list[str], list[str]]:
    """Those that pass, and the others."""
    return [o for o in outputs or [] if test(o)], [o for o in outputs or [] if not test(o)]
