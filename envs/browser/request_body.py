"""The names and values in a request's query string and body."""

import email.policy
import json
import re
from collections.abc import Iterator
from contextlib import suppress
from email.parser import BytesParser
from itertools import islice
from urllib.parse import parse_qsl, urlsplit

MAX_BODY_BYTES = 1_000_000  # the rest of a longer body is not parsed
MAX_PARAMETER_COUNT = 2000
JSON_WITH_PREFIX = re.compile(r"\d*(?:/[^,\[]*,\d*)?([\[{].*)", re.DOTALL)  # Socket.IO puts a packet type first

type Parameter = tuple[str, str]


def parse_parameters(url: str, content_type: str, body: bytes) -> tuple[Parameter, ...]:
    """Return the parameters of the query string of `url`, followed by those of `body`.

    Nested JSON keys are joined by dots, and a file's value is its name. A body of another format than JSON, multipart
    or URL encoding is one parameter with an empty name.
    """
    query_parameters = parse_qsl(urlsplit(url).query, keep_blank_values=True)
    body_parameters = _parse_body(content_type, body[:MAX_BODY_BYTES]) if body else []
    return tuple([*query_parameters, *body_parameters][:MAX_PARAMETER_COUNT])


def _parse_body(content_type: str, body: bytes) -> list[Parameter]:
    if content_type.lower().startswith("multipart/"):
        return list(islice(_iterate_parts(content_type, body), MAX_PARAMETER_COUNT))
    text = body.decode(errors="replace")
    if match := JSON_WITH_PREFIX.fullmatch(text.strip()):
        with suppress(ValueError, RecursionError):
            return list(islice(_flatten_json("", json.loads(match[1])), MAX_PARAMETER_COUNT))
    if re.match(r"[^\s=&]+=", text):
        return parse_qsl(text, keep_blank_values=True)
    return [("", text)]


def _iterate_parts(content_type: str, body: bytes) -> Iterator[Parameter]:
    header = f"Content-Type: {content_type}\r\n\r\n".encode(errors="replace")
    message = BytesParser(policy=email.policy.HTTP).parsebytes(header + body)
    for part in message.iter_parts():
        name = str(part.get_param("name", "", header="content-disposition"))
        content = part.get_payload(decode=True)
        text = content.decode(errors="replace") if isinstance(content, bytes) else ""
        yield name, part.get_filename() or text


def _flatten_json(name: str, value: object) -> Iterator[Parameter]:
    if isinstance(value, dict):
        for key, member in value.items():
            yield from _flatten_json(f"{name}.{key}" if name else key, member)
    elif isinstance(value, list):
        for member in value:
            yield from _flatten_json(name, member)
    else:
        yield name, value if isinstance(value, str) else json.dumps(value)
