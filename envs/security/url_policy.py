"""The policy on which URLs a run may reach, and on which addresses their hosts have."""

import ipaddress
import socket
from collections.abc import Callable, Iterable
from contextlib import suppress
from pathlib import Path
from urllib.parse import urlsplit

from memonaut.envs.security.urls import WEB_SCHEMES, Site

NAT64_NETWORK = ipaddress.ip_network("64:ff9b::/96")
NETWORK_SCHEMES = (*WEB_SCHEMES, "ws", "wss")
LOOPBACK_ADDRESSES = ("127.0.0.1", "::1")
Resolver = Callable[[str], list[str]]


def resolve_host(host: str) -> list[str]:
    """Return the IP addresses of `host` from the system's resolver, or an empty list if it has none."""
    try:
        return [str(info[4][0]) for info in socket.getaddrinfo(host, None, type=socket.SOCK_STREAM)]
    except socket.gaierror, UnicodeError:
        return []


def is_public_address(address: str) -> bool:
    """Return whether the IP `address`, or the IPv4 address that it embeds, is globally routable."""
    parsed = ipaddress.ip_address(address)
    if isinstance(parsed, ipaddress.IPv6Address):
        translated = ipaddress.IPv4Address(parsed.packed[-4:]) if parsed in NAT64_NETWORK else None
        parsed = parsed.ipv4_mapped or parsed.sixtofour or translated or parsed
    return parsed.is_global and not parsed.is_multicast


def _resolve_file_path(url_path: str) -> Path:
    from urllib.request import url2pathname

    return Path(url2pathname(url_path)).resolve()


class UrlPolicy:
    """The URLs that a run from `start_url` may reach: only the `allowed` sites, if given.

    A run from a public site can't reach a private address, and only a run from a local file can open files.
    `resolver` replaces `resolve_host`.
    """

    def __init__(self, start_url: str, allowed: Iterable[Site] | None = None, resolver: Resolver | None = None) -> None:
        start = urlsplit(start_url)
        self._resolver = resolver or resolve_host
        self._addresses_by_host: dict[str, list[str]] = {}
        self._allowed_sites = None if allowed is None else list(allowed)
        self._file_directory = _resolve_file_path(start.path).parent if start.scheme == "file" else None
        addresses = self.get_addresses(start.hostname) if start.hostname else []
        is_private_start = bool(addresses) and not any(map(is_public_address, addresses))
        self._is_public_only = self._file_directory is None and not is_private_start

    @property
    def restricts_network(self) -> bool:
        """Whether a connection to any host would be refused."""
        return self._is_public_only or self._allowed_sites is not None

    @property
    def restricts_requests(self) -> bool:
        """Whether any request that a page can make would be refused."""
        return self.restricts_network or self._file_directory is not None

    def get_addresses(self, host: str) -> list[str]:
        """Return the IP addresses of `host`. The first answer that has any holds for the whole run. It may block."""
        if f".{host}".rstrip(".").endswith(".localhost"):
            return list(LOOPBACK_ADDRESSES)  # as in Chromium, whatever a name server says
        with suppress(ValueError):
            return [str(ipaddress.ip_address(host))]
        if host not in self._addresses_by_host and (addresses := self._resolver(host)):
            self._addresses_by_host.setdefault(host, addresses)
        return self._addresses_by_host.get(host, [])

    def find_refusal(self, url: str) -> str | None:
        """Return why the browser may not request the normalised `url`, or None if it may. It may resolve a name."""
        parts = urlsplit(url)
        if parts.scheme == "file":
            is_inside = self._file_directory and _resolve_file_path(parts.path).is_relative_to(self._file_directory)
            return None if is_inside else "local files outside the start page's directory are closed to this run"
        if parts.scheme not in NETWORK_SCHEMES:
            return None  # data:, blob: and the browser's own resources reach no server
        host = parts.hostname or ""
        if self._allowed_sites is not None and not any(site.contains_url(url) for site in self._allowed_sites):
            return f"{host} is not among the allowed domains"
        return self._find_address_refusal(host, self.get_addresses(host)) if self._is_public_only else None

    def authorize_connection(self, url: str) -> list[str]:
        """Return the checked addresses to connect to for `url`. Raises `PermissionError` with the reason to refuse."""
        if reason := self.find_refusal(url):
            raise PermissionError(reason)
        host = urlsplit(url).hostname or ""
        addresses = self.get_addresses(host)  # a lookup that failed above may succeed now, so it is checked again
        if reason := self._find_address_refusal(host, addresses):
            raise PermissionError(reason)
        return addresses

    def _find_address_refusal(self, host: str, addresses: Iterable[str]) -> str | None:
        if self._is_public_only and not all(map(is_public_address, addresses)):
            return f"{host} is a private address, and this run started on a public site"
        return None
