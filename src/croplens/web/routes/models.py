"""The workspace's models."""

from typing import Any, Literal

from fastapi import APIRouter, Response
from fastapi.responses import FileResponse

from croplens.web.routes import Body, Home, Name, Number
from croplens.workspace import models

router = APIRouter(prefix="/models", tags=["models"])


class ModelFile(Body):
    file: str


class ModelChange(Body):
    name: Name | None = None
    kept: Literal[True] | None = None


@router.get("")
def list_models(home: Home) -> list[dict[str, Any]]:
    """The newest first, those that wait for a decision among them."""
    return models.listed(home)


@router.post("", status_code=201)
def import_model(home: Home, new: ModelFile) -> dict[str, Any]:
    """Take a copy of a model file in the workspace."""
    return models.about(home, models.bring_in(home, new.file))


@router.patch("/{model}")
def change_model(home: Home, model: Number, change: ModelChange) -> dict[str, Any]:
    """Rename it, or keep it."""
    home.database.update("models", model, **change.model_dump(exclude_none=True))
    return models.about(home, model)


@router.delete("/{model}", status_code=204, response_class=Response)
def delete_model(home: Home, model: Number) -> None:
    models.delete(home, model)


@router.get("/{model}/file")
def download_model(home: Home, model: Number) -> FileResponse:
    """An ordinary model file, which the command line takes too."""
    name = f"{models.about(home, model)['job']}-{model}.onnx"
    return FileResponse(models.path_of(home, model), filename=name)
