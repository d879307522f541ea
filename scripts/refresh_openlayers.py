"""Fetch the pinned OpenLayers build with npm, and put it where the web app serves it from.

python scripts/refresh_openlayers.py
"""

import re
import shutil
import subprocess
import tarfile
import tempfile
from pathlib import Path

VERSION = "10.11.0"
TARGET = Path(__file__).parents[1] / "src/croplens/web/static/openlayers"
BUILT_IN = {"rbush": "4.0.1", "quickselect": "3.0.0", "earcut": "3.0.2", "pbf": "5.1.2"}
"""Libraries inside that build, whose licences must go with it."""


def files_of(package: str, *patterns: str) -> list[str]:
    """The text of the first file that fits each pattern."""
    with tempfile.TemporaryDirectory() as scratch:
        npm = shutil.which("npm") or "npm"
        subprocess.run([npm, "pack", "--silent", package], cwd=scratch, check=True)
        with tarfile.open(next(Path(scratch).iterdir())) as archive:
            names = archive.getnames()
            chosen = [next(n for n in names if re.fullmatch(f"package/{p}", n)) for p in patterns]
            return [archive.extractfile(name).read().decode() for name in chosen]


def main() -> None:
    script, styles, licence = files_of(f"ol@{VERSION}", "dist/ol.js", "ol.css", "LICENSE.*")
    licences = [f"# OpenLayers {VERSION}\n\n{licence}"]
    for name, version in BUILT_IN.items():
        licences.append(f"# {name}\n\n{files_of(f'{name}@{version}', 'LICENSE.*')[0]}")
    texts = {
        "ol.js": script.rpartition("//# sourceMappingURL")[0],
        "ol.css": styles,
        "LICENSE.md": "\n".join(licences),
    }
    TARGET.mkdir(exist_ok=True)
    for name, text in texts.items():
        (TARGET / name).write_text(text, "utf-8", newline="\n")


if __name__ == "__main__":
    main()
