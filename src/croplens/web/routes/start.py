"""What the start page needs."""

import io
from importlib.util import find_spec
from typing import Any

import segno
from fastapi import APIRouter, Request, Response

import croplens
from croplens.outputs.rate_map import UNITS
from croplens.web.guard import BACKGROUND_MAP
from croplens.web.routes import Home
from croplens.workspace import files
from croplens.workspace.catalogue import JOBS
from croplens.workspace.errors import MissingError

router = APIRouter(tags=["start"])


@router.get("/about")
def about(home: Home, request: Request) -> dict[str, Any]:
    """The jobs with their options, and how this server is set up."""
    return {
        "version": croplens.__version__,
        "workspace": str(home.fence.root),
        "jobs": {
            name: {**job._asdict(), "options": [option._asdict() for option in job.options]}
            for name, job in JOBS.items()
        },
        "suffixes": files.CHOICES,
        "companions": files.COMPANIONS,
        "units": [unit.name for unit in UNITS],
        "has_torch": all(map(find_spec, ("torch", "timm"))),
        "background_map": BACKGROUND_MAP,
        "phone_link": request.app.state.access.link,
    }


@router.get("/phone.svg")
def phone(request: Request) -> Response:
    """The link for a phone, as a QR code."""
    if not (link := request.app.state.access.link):
        raise MissingError("this server takes no requests from other devices")
    segno.make_qr(link).save(picture := io.BytesIO(), "svg", omitsize=True, light="white")
    return Response(picture.getvalue(), media_type="image/svg+xml")
