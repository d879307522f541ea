"""Text on pictures, in any script that the computer has a font for."""

from contextlib import suppress
from functools import cache

from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont

HEIGHT_PX = 28
PAPER = (30, 30, 30)
_SIZE_PX = 15
# Windows, macOS and Linux fonts with Latin, Cyrillic and Chinese; then ones without Chinese.
_FONTS = (
    "msyh.ttc", "Arial Unicode.ttf", "Hiragino Sans GB.ttc", "NotoSansCJK-Regular.ttc",
    "wqy-microhei.ttc", "DejaVuSans.ttf", "arial.ttf",
)  # fmt: skip


@cache
def _font() -> ImageFont.FreeTypeFont | ImageFont.ImageFont:
    for name in _FONTS:
        with suppress(OSError):
            return ImageFont.truetype(name, _SIZE_PX)
    return ImageFont.load_default(_SIZE_PX)


def caption(texts: dict[str, str], width: int) -> Pillow.Image:
    """A strip with each text in its colour."""
    strip = Pillow.new("RGB", (width, HEIGHT_PX), PAPER)
    pen, x = ImageDraw.Draw(strip), 4.0
    for text, colour in texts.items():
        line = " ".join(text.split())
        pen.text((x, HEIGHT_PX / 2), line, colour, _font(), anchor="lm")
        x += pen.textlength(line, _font()) + _SIZE_PX
    return strip
