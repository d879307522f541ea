"""Listening."""

import ipaddress
import secrets
import socket
from collections.abc import Callable
from contextlib import closing, suppress
from pathlib import Path

import uvicorn

from croplens.core.errors import OptionError
from croplens.web.app import make_app
from croplens.web.guard import OWN_NAMES, Access
from croplens.workspace.home import Workspace

DEFAULT_PORT = 8765


def _listen(host: str, port: int | None) -> socket.socket:
    """Without a port, the usual one, or any if that is taken."""
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        if port is None:
            with suppress(OSError):
                return socket.create_server((host, DEFAULT_PORT), family=family)
        return socket.create_server((host, port or 0), family=family)
    except OSError as error:
        cause = (error.strerror or str(error)).partition(" (")[0].lower()
        raise OptionError(
            f"cannot listen on {host}, port {port or DEFAULT_PORT}: {cause}"
        ) from error


def _name_for_others() -> str:
    """This computer's address on its network, or else the name that it announces there."""
    name = socket.gethostname()
    with suppress(OSError):
        for address in socket.gethostbyname_ex(name)[2]:
            if not ipaddress.ip_address(address).is_loopback:
                return address
    return f"{name.removesuffix('.local')}.local"


def _address(host: str, port: int) -> str:
    return f"http://{f'[{host}]' if ':' in host else host}:{port}/"


def access_to(host: str, port: int) -> tuple[Access, str]:
    """The rules for this address, and the link for this computer's own browser."""
    if host in OWN_NAMES:
        return Access(host, port), _address(host, port)
    token, everywhere = secrets.token_urlsafe(24), host in ("0.0.0.0", "::", "")
    names = (_name_for_others(), "localhost") if everywhere else (host, host)
    for_others, own = (f"{_address(name, port)}?token={token}" for name in names)
    return Access(host, port, token, for_others), own


def serve(
    folder: Path, host: str, port: int | None, ready: Callable[[Access, str], object]
) -> None:
    """Until Ctrl-C. `ready` is given the rules and the link, once requests are taken."""
    with _listen(host, port) as listener, closing(Workspace(folder)) as home:
        access, link = access_to(host, listener.getsockname()[1])
        # Answers are written in two parts, and the second must not wait for an acknowledgement.
        listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        settings = uvicorn.Config(
            make_app(home, access), log_level="critical", lifespan="off", ws="none",
            proxy_headers=False, server_header=False, timeout_graceful_shutdown=3,
        )  # fmt: skip
        with suppress(KeyboardInterrupt):
            ready(access, link)
            uvicorn.Server(settings).run([listener])
