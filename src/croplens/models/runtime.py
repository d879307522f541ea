"""OpenVINO, imported so that it sends nothing."""

import sys
from typing import Any

_TELEMETRY = "openvino_telemetry"


def _import_openvino() -> Any:
    """OpenVINO reports each import to Intel, unless its telemetry module cannot be imported.

    Hiding that module for this one import changes no setting of the user's.
    """
    modules: dict[str, Any] = sys.modules
    hidden = {name: modules.pop(name) for name in list(modules) if name.startswith(_TELEMETRY)}
    modules[_TELEMETRY] = None
    try:
        import openvino
    finally:
        del modules[_TELEMETRY]
        modules.update(hidden)
    return openvino


ov = _import_openvino()
