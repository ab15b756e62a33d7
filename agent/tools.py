"""The user's functions as tools: their descriptions for a policy, and the execution of its calls."""

import asyncio
import inspect
import json
from collections.abc import Callable, Coroutine, Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from pydantic import PydanticUserError, TypeAdapter, ValidationError
from pydantic_core import to_json

from memonaut.agent.cancellation import caller_event_loop
from memonaut.agent.types import ToolSpec
from memonaut.core.errors import ActionError, InputError

MAX_RESULT_CHARACTERS = 20_000
MAX_ERROR_CHARACTERS = 500
CALL_FORMAT = '{"name": NAME, "arguments": {...}}'
KEYWORD_KINDS = (inspect.Parameter.POSITIONAL_OR_KEYWORD, inspect.Parameter.KEYWORD_ONLY)


class Toolbox:
    """Describes `functions` by their names, docstrings and annotations, and calls them with validated arguments.

    Raises `InputError` for a function that can't be described, and for two functions with the same name.
    """

    def __init__(self, functions: Sequence[Callable[..., object]] = ()) -> None:
        if not isinstance(functions, Sequence) or isinstance(functions, str):
            raise InputError(f"tools must be a list of functions, got {functions!r}.")
        self.specs: list[ToolSpec] = []
        self._adapters: dict[str, TypeAdapter[Any]] = {}
        for function in functions:
            spec, adapter = _describe_function(function)
            if spec.name in self._adapters:
                raise InputError(f"tools has two functions named {spec.name!r}. Rename one.")
            self.specs.append(spec)
            self._adapters[spec.name] = adapter

    def call_tool(self, call: str) -> str:
        """Run the JSON text `call`, and return the function's result as text.

        Raises `ActionError`, with a message for the policy, if the call is invalid or the function raises.
        """
        name, arguments = self._parse_call(call)
        try:
            result = self._adapters[name].validate_json(json.dumps(arguments))  # validating a function calls it
            if inspect.iscoroutine(result):
                result = _await_result(result)
        except ValidationError as error:
            details = [f"{'.'.join(map(str, detail['loc']))}: {detail['msg']}" for detail in error.errors()]
            raise ActionError(f"Invalid arguments for {name}. {'; '.join(details)[:MAX_ERROR_CHARACTERS]}.") from None
        except Exception as error:
            raise ActionError(f"{name} raised {type(error).__name__}: {str(error)[:MAX_ERROR_CHARACTERS]}") from error
        return _format_result(result)

    def _parse_call(self, call: str) -> tuple[str, dict[str, Any]]:
        try:
            fields = json.loads(call)
        except ValueError, RecursionError:
            fields = None
        if not isinstance(fields, dict) or not isinstance(fields.get("arguments", {}), dict):
            raise ActionError(f"A tool call must be {CALL_FORMAT}.")
        name = fields.get("name")
        if not isinstance(name, str) or name not in self._adapters:
            raise ActionError(f"There is no tool {name!r}. The tools are: {', '.join(self._adapters) or 'none'}.")
        return name, fields.get("arguments", {})


def _describe_function(function: Callable[..., object]) -> tuple[ToolSpec, TypeAdapter[Any]]:
    if not (inspect.isfunction(function) or inspect.ismethod(function)) or not function.__name__.isidentifier():
        raise InputError(f"Each of tools must be a function or method that was defined with def, got {function!r}.")
    name = function.__name__
    try:
        for parameter in inspect.signature(function).parameters.values():
            if parameter.kind not in KEYWORD_KINDS:
                raise InputError(f"The tool {name} must take named parameters only, but it has {parameter}.")
        adapter: TypeAdapter[Any] = TypeAdapter(function)  # type: ignore[arg-type]  # it accepts functions
        parameters = adapter.json_schema()
    except (PydanticUserError, NameError) as error:
        reason = str(error).partition("\n")[0]
        raise InputError(f"The tool {name} has a parameter whose type has no JSON Schema: {reason}") from None
    return ToolSpec(name, inspect.getdoc(function) or "", parameters), adapter


def _await_result(coroutine: Coroutine[Any, Any, object]) -> object:
    """Run an async tool on the event loop that called `Agent.arun`, or else on a new one."""
    if event_loop := caller_event_loop.get():
        return asyncio.run_coroutine_threadsafe(coroutine, event_loop).result()
    with ThreadPoolExecutor(1) as pool:  # this thread may have a running loop, as in Jupyter
        return pool.submit(asyncio.run, coroutine).result()


def _format_result(result: object) -> str:
    text = result if isinstance(result, str) else to_json(result, fallback=str, bytes_mode="base64").decode()
    text = text.encode(errors="replace").decode()  # a lone surrogate can't be stored
    if len(text) > MAX_RESULT_CHARACTERS:
        return f"{text[:MAX_RESULT_CHARACTERS]}\n[Truncated: the result has {len(text):,} characters.]"
    return text
