"""The HTTP API, and what its routes share."""

from typing import Annotated

from fastapi import Depends, Path, Request
from pydantic import BaseModel, ConfigDict, Field, StringConstraints

from croplens.workspace.home import Workspace
from croplens.workspace.results import Standing, standing

_LARGEST = 2**31


async def _home(request: Request) -> Workspace:
    return request.app.state.home


Home = Annotated[Workspace, Depends(_home)]
Number = Annotated[int, Path(ge=0, lt=_LARGEST)]
Whole = Annotated[int, Field(ge=0, lt=_LARGEST)]
Words = Annotated[
    str, StringConstraints(strip_whitespace=True, max_length=100, pattern=r"^[^\x00-\x1f]*$")
]
Name = Annotated[Words, StringConstraints(min_length=1)]


def _now(home: Home, survey: Number) -> Standing:
    return standing(home, survey)


Now = Annotated[Standing, Depends(_now)]


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid", allow_inf_nan=False)
