"""The viewer as one HTML page. Its content security policy lets only its own script run, and no request leave."""

import base64
import hashlib
import json
from dataclasses import asdict
from functools import cache
from importlib.resources import files
from typing import Any

SCRIPT_NAMES = (
    "dom",
    "data",
    "state",
    "list",
    "screenshot",
    "filmstrip",
    "step",
    "memory",
    "heat",
    "whatif",
    "diagnosis",
    "episode",
    "compare",
    "main",
)
DATA_START = '<script type="application/json" id="data">'
INLINE_SOURCES = "img-src data:"


def _read_asset(name: str) -> str:
    return (files(__package__) / "viewer" / name).read_text("utf-8")


def _hash_source(source: str) -> str:
    digest = hashlib.sha256(source.encode()).digest()
    return f"'sha256-{base64.b64encode(digest).decode()}'"


@cache
def _build_shell(allowed_sources: str) -> list[str]:
    """Return the page's text before and after its data."""
    script = '"use strict";\n' + "\n".join(_read_asset(f"{name}.js") for name in SCRIPT_NAMES)
    style = _read_asset("viewer.css")
    directives = [f"script-src {_hash_source(script)}", f"style-src {_hash_source(style)}", allowed_sources]
    policy = "; ".join(["default-src 'none'", "base-uri 'none'", *directives])
    page = _read_asset("index.html").replace("%POLICY%", policy).replace("%STYLE%", style).replace("%SCRIPT%", script)
    return page.split("%DATA%")


def encode_json(content: object) -> str:
    """Return `content`, which may contain dataclasses, as ASCII JSON that is safe inside a script element."""
    return json.dumps(content, separators=(",", ":"), default=asdict).replace("<", "\\u003c")


def render_page(data: object, allowed_sources: str = INLINE_SOURCES) -> bytes:
    """Return the viewer with `data` embedded. `allowed_sources` are the policy's directives on what it may load."""
    return encode_json(data).join(_build_shell(allowed_sources)).encode()


def parse_page_data(page: bytes) -> Any:
    """Return the data that `render_page` embedded in `page`. Raises `ValueError` if it has none."""
    after_start = page.decode().partition(DATA_START)[2]
    return json.loads(after_start.partition("</script>")[0])
