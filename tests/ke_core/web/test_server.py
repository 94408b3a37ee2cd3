"""`ke serve`, through the real openai client and a real browser. Its models are the two that format 1 stored."""

import shutil
import socket
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import partial

import httpx
import openai
import pytest
from playwright.sync_api import expect

from flows.cli.main import main
from ke_core import api
from ke_core.base.dialogue import user
from ke_core.web import engine as engines
from tests.processes import wait_for
from tests.serving import client_of, served

pytestmark = pytest.mark.slow

ASKED = [user("What is the price of Amber Lantern?")]
ANSWER = "The price of Amber Lantern is $7.50."


@pytest.fixture(scope="module")
def address(first_version):
    with served(lambda: first_version, origins=("https://shop.example",)) as (address, _):
        yield address


def post(address, **options):
    return httpx.post(f"{address}/v1/chat/completions", trust_env=False, timeout=60, **options)


def test_the_openai_client_gets_replies_streams_and_models(address):
    client = client_of(address)
    assert [model.id for model in client.models.list()] == [client.models.retrieve("shop").id] == ["shop"]
    assert client.chat.completions.create(model="shop", messages=ASKED).choices[0].message.content == ANSWER
    parts = [{"role": "user", "content": [{"type": "text", "text": ASKED[0]["content"]}]}]
    chunks = [chunk.choices[0] for chunk in client.chat.completions.create(model="shop", messages=parts, stream=True)]
    assert "".join(chunk.delta.content or "" for chunk in chunks) == ANSWER
    assert [chunk.finish_reason for chunk in chunks[-2:]] == [None, "stop"]


def test_the_openai_client_gets_responses_streaming_and_not(address):
    client = client_of(address)
    whole = client.responses.create(model="shop", input=ASKED[0]["content"], instructions="Be brief.")
    assert (whole.output_text, whole.status) == (ANSWER, "completed")
    assert whole.usage.total_tokens == whole.usage.input_tokens + whole.usage.output_tokens > len(ANSWER.split())
    parts = [{"role": "user", "content": [{"type": "input_text", "text": ASKED[0]["content"]}]}]
    events = list(client.responses.create(model="shop", input=parts, stream=True))
    assert "".join(event.delta for event in events if event.type == "response.output_text.delta") == ANSWER
    with client.responses.stream(model="shop", input=parts) as stream:
        assert stream.get_final_response().output_text == ANSWER


def test_max_tokens_and_stop_end_a_reply_and_usage_counts_it(address):
    create = partial(client_of(address).chat.completions.create, model="shop", messages=ASKED)
    whole, short, stopped = create(), create(max_tokens=3), create(stop=[" is"])
    assert [one.choices[0].finish_reason for one in (whole, short, stopped)] == ["stop", "length", "stop"]
    assert stopped.choices[0].message.content == "The price of Amber Lantern"
    assert ANSWER.startswith(short.choices[0].message.content)
    assert 0 < short.usage.completion_tokens <= 3 < whole.usage.completion_tokens
    assert list(create(stream=True, stream_options={"include_usage": True}))[-1].usage == whole.usage


def test_what_else_a_client_puts_in_the_history_is_passed_over(address):
    picture = user([{"type": "image_url", "image_url": {"url": "https://shop.example/a.png"}}])
    system, call = {"role": "system", "content": "Be a pirate."}, {"role": "function", "name": "f", "content": "1"}
    answered = post(address, json={"messages": [system, picture, call, *ASKED, system]})
    assert answered.json()["choices"][0]["message"]["content"] == ANSWER
    assert httpx.head(f"{address}/health", trust_env=False).status_code == 200


@pytest.mark.parametrize(
    "sent", [b"POST /v1/chat", b"POST /turn HTTP/1.1\r\nHost: localhost\r\nContent-Length: 99\r\n\r\n{"]
)
def test_a_client_that_stalls_is_let_go(address, sent, monkeypatch):
    monkeypatch.setattr("ke_core.web.http.PATIENCE_SECONDS", 0.3)
    with socket.create_connection(("127.0.0.1", httpx.URL(address).port), timeout=20) as client:
        client.sendall(sent)
        assert client.makefile("rb").read()[:12] in (b"", b"HTTP/1.1 408")


def test_one_visitor_of_a_public_server_cannot_crowd_out_another(first_version):
    with served(lambda: first_version, is_public=True) as (address, _), ThreadPoolExecutor(12) as threads:

        def status(visitor):
            return post(address, json={"messages": ASKED}, headers={"X-Forwarded-For": visitor}).status_code

        assert set(threads.map(status, ["192.0.2.1"] * 36)) == {200, 429}
        assert status("192.0.2.2") == 200


@pytest.mark.parametrize(
    ("fields", "error", "words"),
    [
        ({"model": "other"}, openai.NotFoundError, "only the model 'shop'"),
        ({"messages": []}, openai.BadRequestError, "messages"),
        ({"messages": [{"role": "assistant", "content": "Hi"}]}, openai.BadRequestError, "must be the user's"),
        ({"messages": [user([{"type": "image_url"}])]}, openai.BadRequestError, "text only"),
        ({"n": 2}, openai.BadRequestError, "n:"),
        ({"messages": [user("x" * 300_000)]}, openai.APIStatusError, "at most 256,000 bytes"),
    ],
)
def test_errors_are_those_that_the_client_knows(address, fields, error, words):
    with pytest.raises(error) as raised:
        client_of(address).chat.completions.create(**{"model": "shop", "messages": ASKED} | fields)
    assert words in raised.value.body["message"]


@pytest.mark.parametrize("body", [b"{", b"\xff", b"[" * 100_000, b"[]"])
def test_a_body_that_is_no_request_gets_400(address, body):
    assert post(address, content=body).status_code == 400


def test_only_listed_sites_and_this_machines_name_may_ask(address):
    senders = [{"Origin": "https://shop.example"}, {"Origin": "https://other.example"}, {"Host": "other.example"}]
    responses = [post(address, json={"messages": ASKED}, headers=headers) for headers in senders]
    assert [response.status_code for response in responses] == [200, 403, 403]
    assert [response.headers.get("access-control-allow-origin") for response in responses[:2]] == [
        "https://shop.example",
        None,
    ]


def test_another_host_needs_a_key_or_the_flag(first_version, capsys, monkeypatch):
    monkeypatch.delenv("KE_API_KEY", raising=False)
    assert main(["serve", str(first_version), "--host", "0.0.0.0"]) == 2
    assert "Set KE_API_KEY, or add --public" in capsys.readouterr().err


def test_waiting_requests_are_decoded_together_and_too_many_are_refused(first_version, monkeypatch):
    monkeypatch.setattr(engines, "MAX_WAITING", 4)
    with served(lambda: first_version) as (address, engine), ThreadPoolExecutor(6) as threads:
        sizes, released, reply = [], threading.Event(), engine.model.responder.reply

        def held_up(histories):
            sizes.append(len(histories))
            released.wait(60)
            return reply(histories)

        monkeypatch.setattr(engine.model.responder, "reply", held_up)
        sent = [threads.submit(post, address, json={"messages": ASKED})]
        wait_for(lambda: sizes)
        sent += [threads.submit(post, address, json={"messages": ASKED}) for _ in range(5)]
        (refused,) = wait_for(lambda: [request.result() for request in sent if request.done()])
        released.set()
        assert (refused.status_code, refused.json()["error"]["code"]) == (429, "queue_full")
        assert sorted(request.result().status_code for request in sent) == [200] * 5 + [429]
        assert sizes == [1, 4]


def test_a_new_version_takes_over_without_a_failure_and_a_broken_one_does_not(
    first_version, second_version, tmp_path, notices
):
    broken = shutil.copytree(first_version, tmp_path / "broken")
    (broken / "model.safetensors").write_text("cut short")
    champion, heard, done = [first_version], set(), threading.Event()
    with served(lambda: champion[0]) as (address, _), ThreadPoolExecutor(3) as threads:

        def ask():
            while not done.is_set():
                reply = client_of(address).chat.completions.create(model="shop", messages=ASKED)
                heard.add((reply.system_fingerprint, reply.choices[0].message.content))

        clients = [threads.submit(ask) for _ in range(3)]
        try:
            wait_for(lambda: heard, 60)
            champion[0] = second_version
            wait_for(lambda: len(heard) == 2, 60)
            champion[0] = broken
            wait_for(lambda: "goes on answering" in notices.text, 60)
            after = post(address, json={"messages": ASKED}).json()["choices"][0]["message"]["content"]
        finally:
            done.set()
        assert [client.result() for client in clients] == [None] * 3
    assert after == api.Chat(second_version).say(ASKED[0]["content"])
    assert sorted(text for _, text in heard) == sorted([ANSWER, after])


def test_the_chat_page_on_a_phone_with_a_key(first_version, page):
    page.set_viewport_size({"width": 360, "height": 640})
    fetched = []
    page.on("request", lambda request: fetched.append(request.url))
    with served(lambda: first_version, key="sesame") as (address, _):
        with pytest.raises(openai.AuthenticationError):
            client_of(address, "wrong").models.list()
        page.goto(address)
        page.get_by_label("API key").fill("sesame")
        page.get_by_role("button", name="Unlock").click()
        suggestion = page.locator("#suggestions button").first
        question = suggestion.text_content()
        suggestion.click()
        expect(page.locator("#messages .assistant")).to_have_text(api.Chat(first_version).say(question))
        page.get_by_label("Your question").fill(markup := "<img src=x onerror=alert(1)>" + "a" * 80)
        page.keyboard.press("Enter")
        expect(page.locator("#messages .assistant")).to_have_count(2)
        expect(page.locator(".user").last).to_have_text(markup)
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    assert {url.startswith((address, "data:")) for url in fetched} == {True}
