"""The settings of a browser environment."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from memonaut.core.errors import InputError
from memonaut.envs.requests import RequestReviewer
from memonaut.envs.security.secret_entry import Secret

DEFAULT_MAX_DOWNLOADS = 20  # files in one episode
DEFAULT_MAX_DOWNLOAD_MB = 200  # of one episode's files together


@dataclass(frozen=True)
class BrowserConfig:
    """The keywords of `BrowserEnv`. Raises `InputError` if a download limit is negative."""

    viewport: tuple[int, int] = (1280, 720)
    text_budget: int = 2000  # tokens of visible text in one observation
    allowed_domains: Sequence[str] | None = None  # None allows any
    secrets: Mapping[str, Secret] = field(default_factory=dict)
    upload_dir: str | Path | None = None  # None disables uploads
    download_dir: str | Path | None = None  # None is downloads/ in the home directory
    storage_state: str | Path | None = None  # a login saved by `save_state`
    headed: bool = False
    cdp_url: str | None = None  # attach to a running browser instead of launching one
    request_reviewer: RequestReviewer | None = None  # decides on each request before it is sent
    accept_invalid_certificates: bool = False
    max_downloads: int = DEFAULT_MAX_DOWNLOADS
    max_download_mb: float = DEFAULT_MAX_DOWNLOAD_MB

    def __post_init__(self) -> None:
        if self.max_downloads < 0:
            raise InputError(f"max_downloads must be at least 0, got {self.max_downloads}.")
        if not self.max_download_mb >= 0:
            raise InputError(f"max_download_mb must be at least 0, got {self.max_download_mb}.")
