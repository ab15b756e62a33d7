import json
import traceback

import pytest

from memonaut.envs import BrowserEnv, InputError
from memonaut.envs.browser.saved_login import read_saved_login

COOKIE_VALUE = "sess" + "ion-4471"
LOGIN = {"cookies": [{"name": "Zürich", "value": COOKIE_VALUE, "domain": "shop.example", "path": "/"}], "origins": []}


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_saved_login_is_read_in_each_encoding(tmp_path, encoding):
    path = tmp_path / "login.json"
    path.write_text(json.dumps(LOGIN, ensure_ascii=False), encoding)
    assert read_saved_login(path) == LOGIN


@pytest.mark.parametrize(
    "content",
    [
        json.dumps(LOGIN)[:-9].encode(),
        json.dumps(LOGIN["cookies"]).encode(),
        json.dumps({"cookies": [COOKIE_VALUE]}).encode(),
        json.dumps(LOGIN).encode() + b"\x81\x00\xff",
        COOKIE_VALUE.encode(),
        b"[" * 100_000,
    ],
    ids=["truncated", "list", "cookie", "binary", "text", "nested"],
)
def test_malformed_saved_login_is_refused_without_its_content(tmp_path, content):
    path = tmp_path / "login.json"
    path.write_bytes(content)
    with pytest.raises(InputError, match=r"login\.json") as error:
        BrowserEnv(storage_state=path)
    assert COOKIE_VALUE not in "".join(traceback.format_exception(error.value))
