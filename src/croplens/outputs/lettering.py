"""Text on pictures, in any script that the computer has a font for."""

from contextlib import suppress
from functools import cache

from PIL import Image as Pillow
from PIL import ImageDraw, ImageFont

HEIGHT_PX = 28
PAPER = (30, 30, 30)
_SIZE_PX = 15
_INDENT_PX = 4.0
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
    """A strip with each text in its colour, on as many lines as they need."""
    placed: list[tuple[tuple[float, int], str, str]] = []
    x, y = _INDENT_PX, HEIGHT_PX // 2
    for text, colour in texts.items():
        words = " ".join(text.split())
        length = _font().getlength(words)
        if placed and x + length > width:
            x, y = _INDENT_PX, y + HEIGHT_PX
        placed.append(((x, y), words, colour))
        x += length + _SIZE_PX
    strip = Pillow.new("RGB", (width, y + HEIGHT_PX // 2), PAPER)
    for place, words, colour in placed:
        ImageDraw.Draw(strip).text(place, words, colour, _font(), anchor="lm")
    return strip
