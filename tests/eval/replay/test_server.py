import http.client
import json
from contextlib import closing
from urllib.parse import urlsplit

import pytest

from memonaut.eval.replay.repository import open_repository
from memonaut.eval.replay.server import serve_viewer

LINKED_HASH = "a" * 64


@pytest.fixture
def get_status(orders):
    """Returns the status of a request for `path`, in which {token} stands for the viewer's token."""
    with open_repository() as repository, serve_viewer(repository) as url:
        parts = urlsplit(url)

        def send_request(path, method="GET", body=None, **headers):
            with closing(http.client.HTTPConnection(parts.netloc)) as connection:
                connection.request(method, path.format(token=parts.path.strip("/")), body, headers)
                return connection.getresponse().status

        yield send_request


def test_request_needs_the_token(get_status):
    assert get_status("/{token}/episodes") == 200
    assert [get_status(path) for path in ("/", "/episodes", "/wrong/episodes")] == [403, 403, 403]


def test_request_from_another_host_or_origin_is_forbidden(get_status):
    assert get_status("/{token}/episodes", Host="other.test") == 403
    assert get_status("/{token}/episodes", Origin="http://127.0.0.1:1") == 403
    assert get_status("/{token}/whatif", "POST", json.dumps({"episode": "fail1", "step": 0}), Origin="null") == 403


def test_malformed_what_if_is_a_bad_request(get_status):
    assert get_status("/{token}/whatif", "POST", "[") == 400


def test_path_outside_the_store_is_not_found(get_status, home, tmp_path):
    (tmp_path / "outside.jpg").write_text("secret")
    (home / "images/aa").mkdir(exist_ok=True)
    (home / f"images/aa/{LINKED_HASH}.jpg").symlink_to(tmp_path / "outside.jpg")
    paths = [
        "image/../../outside",
        "image/..%2F..%2Foutside",
        f"image/{LINKED_HASH}",
        "episodes.db",
        "step/fail1/9",
        "restored/fail1/9",
    ]
    assert {path: get_status(f"/{{token}}/{path}") for path in paths} == dict.fromkeys(paths, 404)
