"""A prescription as ISO 11783-10 task data, in version 3, which newer terminals also read."""

from importlib.metadata import version
from xml.etree.ElementTree import Element, SubElement, indent, tostring

import numpy as np
import shapely

from croplens.core.degrees import hectares
from croplens.core.errors import OptionError
from croplens.outputs.rate_map import Files, RateMap, Unit

FOLDER, TASK_FILE = "TASKDATA", "TASKDATA.XML"
MAKER = "CropLens"
_GRID = "GRD00000"
_NAME_LENGTH = 32
_TOLERANCE = 0.001
_ON_GRID, _NO_SPRAY = "1", "2"


def _steps(unit: Unit) -> float:
    """Stored steps to one of the unit. DDI 1 counts 0.01 mm³/m², and DDI 6 counts mg/m²."""
    return unit.factor * (10_000 if unit.liquid else 100)


def stored(rates: np.ndarray, unit: Unit) -> np.ndarray:
    """The rates as the file holds them. Refuses those that it would change noticeably."""
    steps = np.round(rates * _steps(unit))
    held = steps / _steps(unit)
    if (unfit := (abs(held - rates) > _TOLERANCE * rates) | (steps >= 2**31)).any():
        raise OptionError(
            f"ISOXML cannot hold the rate {unit.text(rates[unfit][0])}: it counts in steps of "
            f"{1 / _steps(unit):.3g}, up to {(2**31 - 1) / _steps(unit):,.0f}"
        )
    return held


def _add_field(root: Element, name: str, ground: shapely.Geometry) -> None:
    parts = shapely.get_parts(ground)
    area_m2 = str(round(10_000 * hectares(parts).sum()))
    field = SubElement(root, "PFD", A="PFD1", C=name, D=area_m2, E="CTR1", F="FRM1")
    for part in parts:
        polygon = SubElement(field, "PLN", A="1")
        for number, ring in enumerate(shapely.get_rings(part)):
            line = SubElement(polygon, "LSG", A="2" if number else "1")
            for lon, lat in ring.coords:
                SubElement(line, "PNT", A="2", C=f"{lat:.9f}", D=f"{lon:.9f}")


def files(plan: RateMap, name: str) -> Files:
    assert plan.grid
    (rates, to_lonlat), unit = plan.grid, plan.unit
    name = "".join(filter(str.isprintable, name))[:_NAME_LENGTH]
    cells = np.round(rates[::-1] * _steps(unit)).astype("<i4").tobytes()  # from south to north
    root = Element(
        "ISO11783_TaskData", VersionMajor="3", VersionMinor="3", DataTransferOrigin="1",
        ManagementSoftwareManufacturer=MAKER, ManagementSoftwareVersion=version("croplens"),
    )  # fmt: skip
    SubElement(root, "CTR", A="CTR1", B=MAKER)
    SubElement(root, "FRM", A="FRM1", B=MAKER, I="CTR1")
    _add_field(root, name, plan.ground)
    SubElement(root, "PDT", A="PDT1", B="Spray" if unit.liquid else "Product")
    SubElement(root, "VPN", A="VPN1", B="0", C=f"{1 / _steps(unit):.9f}", D="2", E=unit.name)
    # Off the grid, out of the field and without a position, a no-spray zone may be anywhere.
    task = SubElement(
        root, "TSK", A="TSK1", B=name, C="CTR1", D="FRM1", E="PFD1", G="1",
        H=_NO_SPRAY, I=_NO_SPRAY, J=_NO_SPRAY,
    )  # fmt: skip
    for code, title in ((_ON_GRID, "Rates"), (_NO_SPRAY, "Off the map")):
        zone = SubElement(task, "TZN", A=code, B=title)
        SubElement(zone, "PDV", A="0001" if unit.liquid else "0006", B="0", C="PDT1", E="VPN1")
    rows, columns = rates.shape
    west, south = to_lonlat @ (0, rows)
    SubElement(
        task, "GRD", A=f"{south:.9f}", B=f"{west:.9f}", C=f"{-to_lonlat.e:.9f}",
        D=f"{to_lonlat.a:.9f}", E=str(columns), F=str(rows), G=_GRID, H=str(len(cells)), I="2",
        J=_ON_GRID,
    )  # fmt: skip
    indent(root)
    text = tostring(root, "UTF-8", xml_declaration=True)
    return {f"{FOLDER}/{_GRID}.bin": cells, f"{FOLDER}/{TASK_FILE}": text}
