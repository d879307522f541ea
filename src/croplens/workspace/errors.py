"""What a user of the web app can cause."""

from croplens.core.errors import CropLensError


class WorkspaceError(CropLensError):
    """The workspace cannot be opened or written."""


class MissingError(CropLensError):
    """There is no such survey, model or file."""


class RefusedError(CropLensError):
    """A name or a file leads out of the workspace, or could."""


class ConflictError(CropLensError):
    """It cannot be done in the present state."""
