"""Rasters on a web server, read by range."""

import re
from pathlib import PurePosixPath
from urllib.parse import unquote, urlsplit

GDAL_OPTIONS = {
    "GDAL_DISABLE_READDIR_ON_OPEN": "EMPTY_DIR",  # or each sidecar would cost a request
    "GDAL_HTTP_MAX_RETRY": 3,
    "GDAL_HTTP_RETRY_DELAY": 1,
    "GDAL_HTTP_CONNECTTIMEOUT": 15,
    "GDAL_HTTP_LOW_SPEED_LIMIT": 1,
    "GDAL_HTTP_LOW_SPEED_TIME": 60,
}


class Url(str):
    """An address that the user gave. Nothing else is ever fetched."""

    @staticmethod
    def of(given: object) -> "Url | None":
        is_one = isinstance(given, str) and re.match("https?://", given, re.IGNORECASE)
        return Url(given) if is_one else None

    @property
    def shown(self) -> str:
        """Without the password and the query, which may sign it: results are passed around."""
        return re.sub(r"(?<=//)[^/]*@|[?#].*", "", self)

    @property
    def file_name(self) -> str:
        return PurePosixPath(unquote(urlsplit(self.shown).path)).name or "remote"
