"""A SOCKS5 proxy on loopback, through which every connection of an episode passes.

The browser gives it each host by name. It checks that name and its addresses against the run's policy, and connects to
those same addresses, so a name server can't answer the check and the connection differently.
"""

import asyncio
import ipaddress
import os
import re
from collections.abc import Sequence
from contextlib import suppress
from urllib.parse import urlsplit

from memonaut.envs.security.upstream_proxy import HEADER_END, Connection, connect_through_proxy, find_upstream_proxy
from memonaut.envs.security.url_policy import UrlPolicy
from memonaut.envs.security.urls import HTTP_PORT, HTTPS_PORT

NO_AUTHENTICATION_REPLY = b"\x05\x00"
SUCCESS_REPLY = b"\x05\x00\x00\x01" + bytes(6)
CONNECT_BY_NAME_REQUEST = b"\x05\x01\x00\x03"  # the only form that Chromium sends, also for an IP address
TLS_HANDSHAKE_BYTE = b"\x16"
CHUNK_BYTES = 256 * 1024
MAX_HEADER_BYTES = 1024 * 1024
ADDRESS_TIMEOUT_SECONDS = 2.0  # until the host's next address is tried; the last one has no limit of its own
MAX_RECORDED_FAILURES = 1000
NAVIGATION_ERROR = re.compile(r"Could not open (\S+) \(net::ERR_(?:CONNECTION_\w+|EMPTY_RESPONSE|SOCKET_\w+)\)\.")


class EgressProxy:
    """Relays the connections that `url_policy` allows, and closes the others."""

    def __init__(self, url_policy: UrlPolicy) -> None:
        self._url_policy = url_policy
        self._server: asyncio.Server | None = None
        self._handlers: set[asyncio.Task[None]] = set()
        self._failures: dict[tuple[str | None, int], str] = {}  # why the last connection to a host and port failed

    async def start(self) -> str:
        """Listen on a free port, and return the proxy's URL."""
        self._server = await asyncio.start_server(self._accept_client, "127.0.0.1", 0, limit=MAX_HEADER_BYTES)
        return f"socks5://127.0.0.1:{self._server.sockets[0].getsockname()[1]}"

    async def stop(self) -> None:
        """Stop listening, and close all connections."""
        if self._server:
            self._server.close()
            self._server.abort_clients()
        for handler in self._handlers:
            handler.cancel()
        await asyncio.gather(*self._handlers, return_exceptions=True)

    def explain_error(self, message: str) -> str:
        """Return the browser's error `message` with the cause of a failed connection, which only the proxy knows."""

        def format_cause(match: re.Match[str]) -> str:
            parts = urlsplit(match[1])
            port = parts.port or (HTTPS_PORT if parts.scheme == "https" else HTTP_PORT)
            cause = self._failures.get((parts.hostname, port))
            return f"Could not open {match[1]} ({cause})." if cause else match[0]

        return NAVIGATION_ERROR.sub(format_cause, message)

    def _accept_client(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        handler = asyncio.create_task(self._serve_client(Connection(reader, writer)))
        self._handlers.add(handler)
        handler.add_done_callback(self._handlers.discard)

    async def _serve_client(self, client: Connection) -> None:
        server = None
        try:
            with suppress(OSError, EOFError, ValueError, asyncio.LimitOverrunError):
                server = await self._open_server_connection(client)
                await _relay_connections(client, server)
        finally:
            client.writer.close()
            if server:
                server.writer.close()

    async def _open_server_connection(self, client: Connection) -> Connection:
        """Return a connection to the host that `client` asks for. Raises `OSError` if it is refused or fails."""
        host, port = await _read_destination(client)
        first_bytes = await client.reader.readexactly(1)  # SOCKS has no scheme, but a site may be HTTPS-only
        scheme = "https" if first_bytes == TLS_HANDSHAKE_BYTE else "http"
        url = f"{scheme}://[{host}]:{port}" if ":" in host else f"{scheme}://{host}:{port}"
        self._failures.pop((host, port), None)
        try:
            addresses = await asyncio.to_thread(self._url_policy.authorize_connection, url)
            if upstream_proxy := await asyncio.to_thread(find_upstream_proxy, url):
                if scheme == "http":
                    first_bytes += await client.reader.readuntil(HEADER_END)
                return await connect_through_proxy(upstream_proxy, url, first_bytes)
            server = await _connect_to_first_address(addresses, port)
        except OSError as error:
            if len(self._failures) < MAX_RECORDED_FAILURES:
                self._failures[host, port] = _describe_failure(error)
            raise
        server.writer.write(first_bytes)
        return server


def _describe_failure(error: OSError) -> str:
    if isinstance(error, ConnectionRefusedError):
        return "net::ERR_CONNECTION_REFUSED"
    return os.strerror(error.errno) if error.errno and error.errno > 0 else str(error)


async def _read_destination(client: Connection) -> tuple[str, int]:
    """Complete the SOCKS5 handshake, and return the host and port. Raises `ValueError` if it is malformed."""
    _, method_count = await client.reader.readexactly(2)
    await client.reader.readexactly(method_count)
    client.writer.write(NO_AUTHENTICATION_REPLY)
    request = await client.reader.readexactly(len(CONNECT_BY_NAME_REQUEST))
    if request != CONNECT_BY_NAME_REQUEST:
        raise ValueError(f"Unsupported SOCKS request {request!r}.")
    (host_length,) = await client.reader.readexactly(1)
    host = (await client.reader.readexactly(host_length)).decode("ascii").lower()
    port = int.from_bytes(await client.reader.readexactly(2))
    if not re.fullmatch(r"[\w.-]+", host):  # WebRTC passes on a host as the page wrote it
        host = str(ipaddress.IPv6Address(host.strip("[]")))
    client.writer.write(SUCCESS_REPLY)
    return host, port


async def _connect_to_first_address(addresses: Sequence[str], port: int) -> Connection:
    """Return a connection to the first of `addresses` that accepts one. Raises the first error if none does."""
    errors: list[OSError] = []
    for index, address in enumerate(addresses):
        is_last = index == len(addresses) - 1
        try:
            async with asyncio.timeout(None if is_last else ADDRESS_TIMEOUT_SECONDS):
                return Connection(*await asyncio.open_connection(address, port))
        except TimeoutError:
            errors.append(ConnectionError("net::ERR_CONNECTION_TIMED_OUT"))
        except OSError as error:
            errors.append(error)
    raise errors[0] if errors else ConnectionError("net::ERR_NAME_NOT_RESOLVED")


async def _copy_stream(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
    with suppress(OSError):
        while chunk := await reader.read(CHUNK_BYTES):
            writer.write(chunk)
            await writer.drain()


async def _relay_connections(client: Connection, server: Connection) -> None:
    """Copy bytes both ways until the server's stream ends, or the client closes its own."""

    async def copy_requests() -> None:
        await _copy_stream(client.reader, server.writer)
        if client.reader.at_eof() or client.reader.exception():  # otherwise the server's response is still to come
            server.writer.close()

    request_copy = asyncio.create_task(copy_requests())
    try:
        await _copy_stream(server.reader, client.writer)
    finally:
        request_copy.cancel()
