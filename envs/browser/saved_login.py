"""Reading a saved login. No error quotes the file, since its cookies are credentials."""

from pathlib import Path
from typing import cast

from playwright.async_api import StorageState
from pydantic import BaseModel, ConfigDict, ValidationError

from memonaut.core.errors import InputError
from memonaut.core.files import read_text

MAX_FILE_MEGABYTES = 100


class _Cookie(BaseModel):
    model_config = ConfigDict(extra="allow")

    name: str
    value: str


class _Origin(BaseModel):
    model_config = ConfigDict(extra="allow")

    origin: str


class _SavedLogin(BaseModel):
    model_config = ConfigDict(extra="allow")

    cookies: list[_Cookie]
    origins: list[_Origin] = []


def create_invalid_login_error(path: str | Path, reason: str) -> InputError:
    """Return the error for the file at `path`, which is no saved login for `reason`."""
    return InputError(f"{path} is not a saved login ({reason}). Save one with `memonaut login` or `save_state`.")


def read_saved_login(path: str | Path) -> StorageState:
    """Return the cookies and storage in the file at `path`. Raises `InputError` if it is unreadable or malformed."""
    try:
        login = _SavedLogin.model_validate_json(read_text(Path(path), MAX_FILE_MEGABYTES))
    except ValidationError as error:
        detail = error.errors(include_input=False)[0]
        location = ".".join(map(str, detail["loc"]))
        reason = f"{location}: {detail['msg']}" if location else detail["msg"]
    else:
        return cast(StorageState, login.model_dump())
    raise create_invalid_login_error(path, reason)  # outside the handler: the ValidationError has the content
