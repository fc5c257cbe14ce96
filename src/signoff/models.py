"""One question to a model's API: OpenAI-compatible, Anthropic or Gemini. The libraries load on first use."""

import asyncio
import re
import warnings
from collections.abc import Mapping
from typing import TYPE_CHECKING, Any, NamedTuple, cast

from msgspec import structs

from signoff.config.user import ModelSettings, Settings
from signoff.errors import SignoffError, installing
from signoff.text import encodable

if TYPE_CHECKING:
    from pydantic_ai.models import Model

PROVIDERS = {
    "openai": ModelSettings("", "openai", "https://api.openai.com/v1", "OPENAI_API_KEY"),
    "deepseek": ModelSettings("", "openai", "https://api.deepseek.com", "DEEPSEEK_API_KEY"),
    "anthropic": ModelSettings("", "anthropic", "https://api.anthropic.com", "ANTHROPIC_API_KEY"),
    "gemini": ModelSettings("", "gemini", "https://generativelanguage.googleapis.com", "GEMINI_API_KEY"),
}
"""What `PROVIDER:MODEL` means, with no entry in config.toml."""
_PASSING = (408, 409, 429)
_LIMITS = (402, 429, 503, 529)
_WHOLE = ("stop", "eos", "eos_token", "end_turn", "stop_sequence")
"""Servers add reasons of their own for giving up, so any other counts as one of those."""
_SMALLEST_WINDOW = 1000


class Answer(NamedTuple):
    text: str
    input: int
    """Tokens, not counting `cached`."""
    output: int
    cached: int


class ModelFailed(Exception):
    def __init__(self, message: str, *, retryable: bool, status: int | None = None, wait: float | None = None) -> None:
        super().__init__(message)
        self.retryable, self.status = retryable, status
        self.wait = wait
        """What the provider's Retry-After asks for."""

    @property
    def is_limit(self) -> bool:
        """Out of credit, over a rate limit or overloaded: waiting can mend it."""
        return self.status in _LIMITS


def find(name: str, settings: Settings) -> ModelSettings | None:
    """The model that `[models.NAME]` or `PROVIDER:MODEL` names, with its address and key variable filled in."""
    provider, _, model = name.partition(":")
    if name not in settings.models:
        return structs.replace(PROVIDERS[provider], model=model) if model and provider in PROVIDERS else None
    own = settings.models[name]
    usual = PROVIDERS[own.api]
    # A provider's key is sent to another address only when the entry names it.
    return own if own.base_url else structs.replace(own, base_url=usual.base_url, key=own.key or usual.key)


def require_libraries() -> None:
    from importlib.util import find_spec

    if not find_spec("pydantic_ai"):
        raise SignoffError(f"Calling a model's API needs an extra: {installing('models')}")


async def ask(
    model: ModelSettings,
    prompt: str,
    env: Mapping[str, str],
    *,
    timeout: float,
    instructions: str | None = None,
    effort: str | None = None,
) -> Answer:
    """One attempt, with no retry. `timeout` covers all of it. A refused or cut-off answer is a failure."""
    require_libraries()
    if model.key and not env.get(model.key):
        raise ModelFailed(f"{model.key} is not set", retryable=False)
    target, client = await asyncio.to_thread(_connect, model, env[model.key] if model.key else "none", timeout)
    from pydantic_ai import ModelRequest, direct, exceptions

    # The library drops `thinking` for a name that it does not know, so there the API's own field is used.
    own = {} if target.profile.get("supports_thinking") else _effort_field(model, effort)
    options = cast(Any, {"thinking": effort, **own} if effort else {})
    request = ModelRequest.user_text_prompt(prompt, instructions=instructions)
    try:
        async with client, asyncio.timeout(timeout):
            response = await direct.model_request(target, [request], model_settings=options)
    except TimeoutError:
        raise ModelFailed(f"no answer in {timeout:g} s", retryable=True) from None
    except exceptions.ModelHTTPError as error:
        status = error.status_code
        message = f"HTTP {status}: {str(error.body)[:300]}"
        message = message.replace(env[model.key], "[key]") if model.key else message
        passing = status in _PASSING or status >= 500
        raise ModelFailed(message, retryable=passing, status=status, wait=error.retry_after) from None
    except Exception as error:  # Each vendor's client has errors of its own for a broken connection or body.
        passing = not isinstance(error, exceptions.UserError | exceptions.ContentFilterError)
        raise ModelFailed(str(error)[:300] or type(error).__name__, retryable=passing) from None
    reason = str((response.provider_details or {}).get("finish_reason") or response.finish_reason)
    if response.finish_reason == "content_filter":
        raise ModelFailed(f"the model or its filter refused ({reason})", retryable=False)
    if not response.text or (response.finish_reason != "stop" and reason.lower() not in _WHOLE):
        raise ModelFailed(f"the answer is empty or cut off ({reason[:50]})", retryable=False)
    used = response.usage
    # Some local servers drop what does not fit, and answer all the same. Hardly any token holds two words.
    if _SMALLEST_WINDOW <= used.input_tokens < 0.8 * len(re.findall(r"\w+", prompt)):
        raise ModelFailed(
            f"the server read only {used.input_tokens} tokens of the question. Raise its context length",
            retryable=False,
        )
    cached = used.cache_read_tokens + used.cache_write_tokens
    return Answer(encodable(response.text), used.input_tokens - cached, used.output_tokens, cached)


def _effort_field(model: ModelSettings, effort: str | None) -> dict[str, object]:
    """The library takes every model of Anthropic's API for one that thinks."""
    if model.api == "openai":
        return {"openai_reasoning_effort": effort}
    return {"google_thinking_config": {"thinking_level": "HIGH" if effort == "xhigh" else str(effort).upper()}}


def _connect(model: ModelSettings, key: str, timeout: float) -> "tuple[Model, Any]":
    """The model, and the HTTP client to close afterwards."""
    import httpx2
    from pydantic_ai.exceptions import DeprecatedModelWarning

    warnings.simplefilter("ignore", DeprecatedModelWarning)  # The person chose it; its provider has the last word.
    client = httpx2.AsyncClient(timeout=timeout + 1)
    if model.api == "anthropic":
        from anthropic import AsyncAnthropic
        from pydantic_ai.models.anthropic import AnthropicModel
        from pydantic_ai.providers.anthropic import AnthropicProvider

        anthropic = AsyncAnthropic(api_key=key, base_url=model.base_url, http_client=client, max_retries=0)
        return AnthropicModel(model.model, provider=AnthropicProvider(anthropic_client=anthropic)), client
    if model.api == "gemini":
        from pydantic_ai.models.google import GoogleModel
        from pydantic_ai.providers.google import GoogleProvider

        google = GoogleProvider(api_key=key, base_url=model.base_url, http_client=client)
        return GoogleModel(model.model, provider=google), client
    from openai import AsyncOpenAI
    from pydantic_ai.models.openai import OpenAIChatModel
    from pydantic_ai.providers.openai import OpenAIProvider

    openai = AsyncOpenAI(api_key=key, base_url=model.base_url, http_client=client, max_retries=0)
    return OpenAIChatModel(model.model, provider=OpenAIProvider(openai_client=openai)), client
