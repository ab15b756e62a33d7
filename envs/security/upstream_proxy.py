"""Connecting through the proxy that the user has configured."""

import asyncio
import base64
import ipaddress
import re
from contextlib import suppress
from typing import NamedTuple
from urllib.parse import SplitResult, unquote, urlsplit

from memonaut.envs.security.urls import HTTP_PORT, HTTPS_PORT

HEADER_END = b"\r\n\r\n"
SOCKS_PORT = 1080


class Connection(NamedTuple):
    """Both directions of a TCP connection."""

    reader: asyncio.StreamReader
    writer: asyncio.StreamWriter


def find_upstream_proxy(url: str) -> SplitResult | None:
    """Return the user's proxy for `url`, from the environment or the system's settings. Loopback hosts have none."""
    from urllib.request import getproxies, proxy_bypass

    parts = urlsplit(url)
    proxies = getproxies()
    proxy_url = proxies.get(parts.scheme) or proxies.get("all")
    if not proxy_url or _is_exempt_host(parts.hostname or "", proxies.get("no", "")) or proxy_bypass(parts.netloc):
        return None
    return urlsplit(proxy_url if "://" in proxy_url else f"http://{proxy_url}")


def _is_exempt_host(host: str, no_proxy: str) -> bool:
    """Return whether `host` is loopback, or matches a wildcard or a network of `no_proxy`, which urllib ignores."""
    for rule in ["127.0.0.0/8", "::1", "*.localhost", *re.split(r"[\s,]+", no_proxy)]:
        if rule.startswith("*.") and f".{host}".endswith(rule[1:]):
            return True
        with suppress(ValueError):
            if ipaddress.ip_address(host) in ipaddress.ip_network(rule, strict=False):
                return True
    return False


async def connect_through_proxy(proxy: SplitResult, url: str, first_bytes: bytes) -> Connection:
    """Return a connection through `proxy` to the origin `url`, over which `first_bytes` have been sent.

    For plain HTTP, `first_bytes` must have the request's whole header. Raises `OSError` if the proxy refuses.
    """
    origin = urlsplit(url)
    if proxy.scheme.startswith("socks"):
        connection = await _connect_through_socks(proxy, origin)
        connection.writer.write(first_bytes)
        return connection
    is_secure = proxy.scheme == "https"
    port = proxy.port or (HTTPS_PORT if is_secure else HTTP_PORT)
    connection = Connection(*await asyncio.open_connection(proxy.hostname, port, ssl=is_secure or None))
    is_upgrade = re.search(rb"(?i)\r\nupgrade:", first_bytes.partition(HEADER_END)[0])
    if origin.scheme == "http" and not is_upgrade:
        connection.writer.write(_format_forwarded_request(first_bytes, origin, proxy))
        return connection
    try:
        await _open_tunnel(connection, origin, proxy)
    except BaseException:
        connection.writer.close()
        raise
    connection.writer.write(first_bytes)
    return connection


async def _connect_through_socks(proxy: SplitResult, origin: SplitResult) -> Connection:
    from python_socks import ProxyError, ProxyType
    from python_socks.async_.asyncio import Proxy

    proxy_type = ProxyType.SOCKS4 if proxy.scheme.startswith("socks4") else ProxyType.SOCKS5
    username = proxy.username and unquote(proxy.username)
    password = proxy.password and unquote(proxy.password)
    client = Proxy(proxy_type, proxy.hostname or "", proxy.port or SOCKS_PORT, username, password, rdns=True)
    try:
        connected_socket = await client.connect(origin.hostname or "", origin.port or 0)
    except ProxyError as error:
        raise ConnectionError(f"the proxy answered {error}") from error
    return Connection(*await asyncio.open_connection(sock=connected_socket))


def _list_authorization_headers(proxy: SplitResult) -> list[bytes]:
    if proxy.username is None:
        return []
    credentials = f"{unquote(proxy.username)}:{unquote(proxy.password or '')}"
    return [b"Proxy-Authorization: Basic " + base64.b64encode(credentials.encode())]


def _format_forwarded_request(request: bytes, origin: SplitResult, proxy: SplitResult) -> bytes:
    """Return `request` with an absolute URL. It closes the connection, so that no later request needs rewriting."""
    header, _, body = request.partition(HEADER_END)
    request_line, *fields = header.split(b"\r\n")
    authority = origin.netloc.removesuffix(f":{HTTP_PORT}")
    request_line = request_line.replace(b" ", f" http://{authority}".encode(), 1)
    fields = [field for field in fields if not field.lower().startswith(b"connection:")]
    lines = [request_line, *fields, b"Connection: close", *_list_authorization_headers(proxy)]
    return b"\r\n".join(lines) + HEADER_END + body


async def _open_tunnel(connection: Connection, origin: SplitResult, proxy: SplitResult) -> None:
    lines = [f"CONNECT {origin.netloc} HTTP/1.1".encode(), f"Host: {origin.netloc}".encode()]
    connection.writer.write(b"\r\n".join([*lines, *_list_authorization_headers(proxy)]) + HEADER_END)
    response = await connection.reader.readuntil(HEADER_END)
    status_line = response.partition(b"\r\n")[0].decode("latin-1")
    if not re.match(r"HTTP/\S+ 2\d\d", status_line):
        raise ConnectionError(f"the proxy answered {status_line!r}")
