"""Parsing URLs and sites."""

import re
from dataclasses import dataclass
from urllib.parse import urlsplit

from pydantic import AnyUrl, ValidationError

from memonaut.core.errors import InputError

BLANK_URL = "about:blank"
WEB_SCHEMES = ("http", "https")
HTTP_PORT = 80
HTTPS_PORT = 443


def _quote_url(url: str) -> str:
    """Return `url` quoted for a message, without any username and password."""
    return repr(re.sub(r"^(\w+://)?[^/@:]*:(?!//).*@", r"\1...@", url))


def parse_url(url: str, schemes: tuple[str, ...] = WEB_SCHEMES) -> str:
    """Return `url` normalised as a browser does it (WHATWG), so that the URL checked is the URL loaded.

    Raises `InputError` if it is malformed, or if its scheme is not among `schemes`.
    """
    try:
        parsed = AnyUrl(url)
    except ValidationError as error:
        reason = error.errors()[0]["msg"].split(", ")[-1]
        raise InputError(f"{_quote_url(url)} is not a URL ({reason}). Give one like https://example.com/.") from None
    if parsed.scheme not in schemes:
        prefixes = " or ".join(f"{scheme}://" for scheme in schemes)
        raise InputError(f"{_quote_url(url)} can't be opened. Give a URL that starts with {prefixes}.")
    return str(parsed)


def parse_start_url(url: str) -> str:
    """Return `url` as `parse_url` does, but also accept a local file and the blank page, which only a user may open."""
    return url if url == BLANK_URL else parse_url(url, (*WEB_SCHEMES, "file"))


def get_site(url: str) -> str:
    """Return the host of `url` with its port and without `www.`, or the directory of a local file."""
    parts = urlsplit(url)
    if parts.scheme in WEB_SCHEMES:
        return parts.netloc.rpartition("@")[2].lower().removeprefix("www.")
    if parts.scheme == "file":
        return f"file:{parts.path.rpartition('/')[0]}"
    return url


@dataclass(frozen=True)
class Site:
    """A host with its subdomains. If `port` or `https_only` is set, a URL must match it too."""

    host: str
    port: int | None = None
    https_only: bool = False

    @classmethod
    def parse(cls, text: str) -> Site:
        """Return the site for a domain, a `host:port` or a URL. Raises `InputError` if `text` is none of them."""
        url = text if "://" in text else f"http://{text}"
        url = url.strip().replace("://*.", "://")
        parts = urlsplit(parse_url(url))
        if "*" in parts.netloc:
            raise InputError(f"{text!r} is not a site. Give a domain like example.com; its subdomains are included.")
        host = (parts.hostname or "").rstrip(".")
        return cls(host, urlsplit(url).port, https_only=parts.scheme == "https")

    def contains_url(self, url: str) -> bool:
        """Return whether the normalised `url` is on this site."""
        parts = urlsplit(url)
        host = (parts.hostname or "").rstrip(".")
        is_secure = parts.scheme in ("https", "wss")
        port = parts.port or (HTTPS_PORT if is_secure else HTTP_PORT)
        is_same_host = host == self.host or host.endswith(f".{self.host}")
        return is_same_host and self.port in (None, port) and (is_secure or not self.https_only)
