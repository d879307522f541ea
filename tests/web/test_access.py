"""Who is let in."""

import socket

import pytest
from helpers import run
from web.client import serving

from croplens.web.server import access_to


@pytest.mark.parametrize(
    "headers",
    [
        {"Host": "farm.example"},
        {"Host": "127.0.0.1.example"},
        {"Host": "farm.example@127.0.0.1"},
        {"Host": "["},
        {"Origin": "http://farm.example"},
        {"Origin": "null"},
        {"Origin": "http://127.0.0.1:1"},
        {"Sec-Fetch-Site": "cross-site"},
        {"Sec-Fetch-Site": "same-site", "Sec-Fetch-Mode": "navigate"},
    ],
)
def test_foreign_requests_are_refused(server, headers):
    assert server.request("GET", "/api/surveys", headers=headers).status == 403
    assert server.request("POST", "/api/demo", headers=headers).status == 403
    assert server.get("/surveys") == []


def test_its_own_pages_are_served_under_a_strict_policy(server):
    own = {"Host": f"localhost:{server.port}", "Origin": f"http://localhost:{server.port}"}
    page = server.request("GET", "/", headers=own)
    assert page.status == 200
    assert "default-src 'none'" in page.getheader("Content-Security-Policy")
    assert "unsafe" not in page.getheader("Content-Security-Policy")
    assert server.request("GET", "/static/../app.py").status == 404
    assert server.request("POST", "/api/surveys", headers={"Content-Length": 2**30}).status == 413


def test_any_other_address_gets_a_new_token():
    assert access_to("127.0.0.1", 80)[0].token is None
    (one, link), (other, _) = (access_to("127.0.0.2", 80) for _ in range(2))
    assert one.link == link == f"http://127.0.0.2:80/?token={one.token}"
    assert len(one.token) >= 32
    assert one.token != other.token


def test_the_token_is_needed_for_everything(tmp_path):
    with serving(tmp_path, token="sesame") as server:
        for path in ("/", "/?token=wrong", "/?token=%C3%A9", "/api/about", "/api/phone.svg"):
            assert server.request("GET", path).status == 401
        assert server.request("GET", "/api/about?token=sesame").status == 401
        entry = server.request("GET", "/?token=sesame")
        assert (entry.status, entry.getheader("Location")) == (303, "/")
        cookie = entry.getheader("Set-Cookie")
        assert "HttpOnly" in cookie
        for key in ({"Cookie": cookie.split(";")[0]}, {"Authorization": "Bearer sesame"}):
            assert b"<svg" in server.request("GET", "/api/phone.svg", headers=key).content
            foreign = key | {"Host": "farm.example"}
            assert server.request("GET", "/api/about", headers=foreign).status == 403


def test_a_port_or_a_workspace_in_use_is_explained(server, tmp_path, capsys):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        assert run("serve", tmp_path, "--port", taken.getsockname()[1]) == 2
    assert "cannot listen" in capsys.readouterr().err
    assert run("serve", server.root, "--port", 0) == 2
    assert "in use by another" in capsys.readouterr().err
