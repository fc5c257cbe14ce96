import asyncio
import copy
import email.utils
import socket
import time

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


def ending(api, reason):
    answer = copy.deepcopy(ANSWERS[api])
    key = {"openai": "finish_reason", "anthropic": "stop_reason", "gemini": "finishReason"}[api]
    (answer.get("choices") or answer.get("candidates") or [answer])[0][key] = reason
    return 200, answer


@pytest.mark.parametrize(
    ("api", "reason"),
    [
        *(("openai", reason) for reason in ("length", "content_filter", "insufficient_system_resource", "tool_calls")),
        *(("anthropic", reason) for reason in ("max_tokens", "refusal", "pause_turn", "model_context_window_exceeded")),
        *(("gemini", reason) for reason in ("MAX_TOKENS", "SAFETY", "RECITATION", "OTHER")),
    ],
)
def test_answer_that_did_not_come_to_its_end_is_a_failure(api, reason):
    with WebServer(ending(api, reason)) as server, pytest.raises(models.ModelFailed, match=reason):
        ask(server.url, api)


@pytest.mark.parametrize("reason", ["eos", None])
def test_other_servers_words_for_a_whole_answer(reason):
    with WebServer(ending("openai", reason)) as server:
        assert ask(server.url).text == "Hello"


def test_answer_to_a_question_that_the_server_cut_is_a_failure():
    status, answer = chat("Hello")
    answer["usage"] |= {"prompt_tokens": 4096, "total_tokens": 4101}
    with WebServer((status, answer)) as server:
        model = ModelSettings("m", "openai", server.url)
        assert asyncio.run(models.ask(model, "word " * 4000, {}, timeout=20)).text == "Hello"
        with pytest.raises(models.ModelFailed, match="read only 4096 tokens"):
            asyncio.run(models.ask(model, "word " * 9000, {}, timeout=20))


@pytest.mark.parametrize("api", ANSWERS)
@pytest.mark.parametrize(("status", "is_limit"), [(503, True), (529, True), (400, False)])
def test_overload_is_a_limit_and_retry_after_may_be_a_date(api, status, is_limit):
    later = {"Retry-After": email.utils.formatdate(time.time() + 7200, usegmt=True)}
    with WebServer((status, {"error": {"message": "no"}}, later)) as server, pytest.raises(models.ModelFailed) as error:
        ask(server.url, api)
    assert (error.value.is_limit, error.value.retryable, round(error.value.wait / 3600)) == (is_limit, is_limit, 2)


def test_geminis_delay_is_in_the_body():
    details = [{"@type": "type.googleapis.com/google.rpc.RetryInfo", "retryDelay": "41s"}]
    answer = 429, {"error": {"code": 429, "message": "Quota", "status": "RESOURCE_EXHAUSTED", "details": details}}
    with WebServer(answer) as server, pytest.raises(models.ModelFailed) as failure:
        ask(server.url, "gemini")
    assert failure.value.wait == 41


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
