import asyncio
import socket

import pytest
from support.web_server import WebServer, chat

from signoff import models
from signoff.config.user import ModelSettings, Settings

MESSAGE = {"id": "1", "type": "message", "role": "assistant", "model": "m", "stop_reason": "end_turn"}
ANSWERS = {
    "openai": chat("Hello")[1],
    "anthropic": MESSAGE
    | {"content": [{"type": "text", "text": "Hello"}], "usage": {"input_tokens": 10, "output_tokens": 5}},
    "gemini": {
        "candidates": [{"content": {"role": "model", "parts": [{"text": "Hello"}]}, "finishReason": "STOP"}],
        "usageMetadata": {"promptTokenCount": 10, "candidatesTokenCount": 5, "totalTokenCount": 15},
    },
}


def ask(url, api="openai", timeout=20):
    return asyncio.run(models.ask(ModelSettings("m", api, url, "KEY"), "Say hello", {"KEY": "k-1"}, timeout=timeout))


@pytest.mark.parametrize("api", ANSWERS)
def test_each_api_answers_with_its_usage(api):
    with WebServer((200, ANSWERS[api])) as server:
        assert ask(server.url, api) == ("Hello", 10, 5, 0)
    assert "Say hello" in server.posts[0]["body"]
    assert "k-1" in str(server.posts[0]["headers"])


@pytest.mark.parametrize("api", ANSWERS)
@pytest.mark.parametrize(("status", "retryable"), [(429, True), (401, False)])
def test_error_is_classed_and_not_retried(api, status, retryable):
    answer = status, {"error": {"message": "bad key k-1"}}, {"Retry-After": "7"}
    with WebServer(answer) as server, pytest.raises(models.ModelFailed) as failure:
        ask(server.url, api)
    assert (failure.value.retryable, failure.value.wait, len(server.posts)) == (retryable, 7, 1)
    assert "k-1" not in str(failure.value)


def test_cut_off_answer_is_a_failure():
    with WebServer(chat('{"result": "approved"} but', "length")) as server, pytest.raises(models.ModelFailed):
        ask(server.url)


def test_timeout_holds_with_no_first_byte():
    with socket.create_server(("127.0.0.1", 0)) as silent, pytest.raises(models.ModelFailed, match="no answer"):
        ask(f"http://127.0.0.1:{silent.getsockname()[1]}", timeout=0.2)


def test_providers_key_is_not_sent_to_another_address():
    settings = Settings(models={"local": ModelSettings("m", base_url="http://localhost:1"), "gpt": ModelSettings("m")})
    assert [models.find(name, settings).key for name in ("local", "gpt")] == [None, "OPENAI_API_KEY"]
    assert models.find("deepseek:deepseek-chat", settings).model == "deepseek-chat"
    assert models.find("unknown", settings) is None


@pytest.mark.parametrize("api", ANSWERS)
def test_effort_reaches_a_model_that_the_library_does_not_know(api):
    with WebServer((200, ANSWERS[api])) as server:
        asyncio.run(models.ask(ModelSettings("big", api, server.url), "Hello", {}, timeout=20, effort="medium"))
    assert ("budget_tokens" if api == "anthropic" else '"medium"') in server.posts[0]["body"].lower()
