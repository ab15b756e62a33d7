"""One HTTP exchange through the `openai` package, bounded in time and size. Importing this module is slow."""

import asyncio
from collections.abc import AsyncIterator
from functools import partial
from typing import Any

import httpx2
import openai

from memonaut.core.errors import PolicyError
from memonaut.envs.browser.event_loop import EventLoopThread

MAX_RESPONSE_BYTES = 32_000_000
FORWARDED_HEADERS = ("host", "accept", "content-type", "content-length")
PLACEHOLDER_KEY = "unused"  # the client requires a key, and `_replace_headers` removes it


class _BoundedStream(httpx2.AsyncByteStream):
    def __init__(self, stream: httpx2.AsyncByteStream, url: str) -> None:
        self._stream = stream
        self._url = url

    async def __aiter__(self) -> AsyncIterator[bytes]:
        byte_count = 0
        async for chunk in self._stream:
            byte_count += len(chunk)
            if byte_count > MAX_RESPONSE_BYTES:
                raise PolicyError(f"{self._url} sent a response of more than {MAX_RESPONSE_BYTES:,} bytes.")
            yield chunk

    async def aclose(self) -> None:
        await self._stream.aclose()


def send_request(url: str, api_key: str, body: dict[str, Any] | None, timeout: float) -> httpx2.Response:
    """Return the response, with any status, to a chat completion of `body`, or to the model list if `body` is None.

    Raises `TimeoutError` if it is incomplete after `timeout` seconds, `ConnectionError` if the connection fails, and
    `PolicyError` if it is too large. Redirects are not followed.
    """
    worker = EventLoopThread()  # only the asynchronous client can be cancelled while bytes keep arriving
    try:
        return worker.run_coroutine(_exchange_messages(url, api_key, body, timeout))
    finally:
        worker.stop()


async def _exchange_messages(url: str, api_key: str, body: dict[str, Any] | None, timeout: float) -> httpx2.Response:
    hooks: dict[str, list[Any]] = {
        "request": [partial(_replace_headers, api_key)],
        "response": [partial(_bound_response, url)],
    }
    http_client = openai.DefaultAsyncHttpxClient(follow_redirects=False, event_hooks=hooks)
    client = openai.AsyncOpenAI(
        base_url=url, api_key=PLACEHOLDER_KEY, timeout=None, max_retries=0, http_client=http_client
    )
    try:
        async with client, asyncio.timeout(timeout):
            if body is None:
                return await client.get("/models", cast_to=httpx2.Response)
            return await client.post("/chat/completions", body=body, cast_to=httpx2.Response)
    except openai.APIStatusError as error:
        return error.response
    except openai.APIConnectionError:
        raise ConnectionError(url) from None


async def _replace_headers(api_key: str, request: httpx2.Request) -> None:
    """Remove the headers that the client derives from OPENAI_* variables and from the platform."""
    headers = {name: value for name, value in request.headers.items() if name in FORWARDED_HEADERS}
    headers["user-agent"] = "memonaut"
    headers["accept-encoding"] = "identity"
    if api_key:
        headers["authorization"] = f"Bearer {api_key}"
    request.headers = httpx2.Headers(headers)


async def _bound_response(url: str, response: httpx2.Response) -> None:
    if response.headers.get("content-encoding", "identity").lower() != "identity":  # its decoded size has no bound
        raise PolicyError(f"{url} sent a compressed response to a request with Accept-Encoding: identity.")
    assert isinstance(response.stream, httpx2.AsyncByteStream)
    response.stream = _BoundedStream(response.stream, url)
