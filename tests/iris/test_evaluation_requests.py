import threading

import pytest

from builders.core.errors import InputError
from builders.iris.evaluation import client
from builders.iris.evaluation.client import KEY, Client, Pace
from builders.iris.evaluation.replies import Request, ask_all
from tests.iris.endpoint import completion, serving

SECRET = "made-up-key-0123456789"


@pytest.fixture
def server(monkeypatch):
    monkeypatch.setattr(client, "_FIRST_WAIT_S", 0.001)
    monkeypatch.setenv(KEY, SECRET)
    with serving() as endpoint:
        yield endpoint


@pytest.fixture
def ask(server, tmp_path):
    def asking(*texts, jobs=1, timeout=30, retries=2, model="m"):
        requests = [
            Request(f"t{at}", lambda text=text: [{"role": "user", "content": text}])
            for at, text in enumerate(texts)
        ]
        pace = Pace(jobs, timeout, retries)
        return ask_all(Client(server.url, model, KEY, None, pace), requests, tmp_path)

    return asking


def test_a_429_a_5xx_and_a_time_out_are_retried(server, ask):
    server.script = [(429, {}, {"Retry-After": "1"}), (503, {}, {"Retry-After": "soon"}), None]
    assert ask("a", timeout=0.5, retries=6)[0].text == "It is blue."
    assert len(server.seen) >= 4
    assert server.seen[1].at - server.seen[0].at >= 0.95
    assert (server.seen[0].path, server.seen[0].key) == ("/v1/chat/completions", f"Bearer {SECRET}")


def test_replies_that_are_no_answers_are_kept_as_such_and_only_failures_asked_again(server, ask):
    cases = [
        (completion(" \n"), "empty", None),
        (completion(None, "length"), "empty", None),
        (completion(None, refusal="I will not."), "refused", None),
        (completion("It is", "content_filter"), "refused", None),
        ((400, {"error": {"code": "content_filter"}}, {}), "refused", None),
        (completion("It is", "length"), "cut short", "It is"),
        (completion([{"type": "text", "text": "Red."}]), "answered", "Red."),
        ((200, "a login page", {}), "failed", None),
        ((500, {}, {}), "failed", None),
    ]
    server.script = [reply for reply, *_ in cases]
    first = ask(*"abcdefghi", retries=0)
    assert [(reply.status, reply.text) for reply in first] == [case[1:] for case in cases]
    second = ask(*"abcdefghi")
    assert second[:7] == first[:7]
    assert [reply.text for reply in second[7:]] == ["It is blue."] * 2
    assert len(server.seen) == 11


def test_a_stopped_run_resumes(server, ask, tmp_path):
    server.script = ["one", "two", (401, {}, {})]
    with pytest.raises(InputError, match=f"HTTP 401. Set {KEY}"):
        ask(*"abcde")
    assert [reply.text for reply in ask(*"abcde")][:3] == ["one", "two", "It is blue."]
    assert len(server.seen) == 6
    next((tmp_path / "replies" / "t0").iterdir()).write_text("{")
    assert ask("a") == ask("a")
    assert len(server.seen) == 7
    ask("a", model="another")
    assert len(server.seen) == 8


def test_requests_overlap_but_equal_ones_are_sent_once(server, ask):
    together = threading.Barrier(3, timeout=20)
    server.answer = lambda seen: f"number {together.wait()}"
    texts = [reply.text for reply in ask(*"aabbcc", jobs=6)]
    assert len(server.seen) == len(set(texts)) == 3
    assert texts[::2] == texts[1::2]


def test_a_redirect_is_not_followed(server, ask):
    with serving() as other:
        server.script = [(307, {}, {"Location": f"{other.url}/chat/completions"})]
        with pytest.raises(InputError, match="redirects"):
            ask("a", "b")
        assert (len(server.seen), other.seen) == (1, [])


@pytest.mark.parametrize(
    ("reply", "message", "sent"),
    [
        ((503, {}, {}), "keeps failing", 15),
        ((429, {}, {"Retry-After": "3600"}), "wait of 3600 s", 1),
        ((400, {"error": "no pictures here"}, {}), "Every request .*no pictures here", 8),
    ],
)
def test_an_endpoint_that_cannot_work_stops_the_run(server, ask, reply, message, sent):
    server.answer = lambda seen: reply
    with pytest.raises(InputError, match=message):
        ask(*"abcdefgh")
    assert len(server.seen) == sent


def test_a_key_that_the_server_repeats_is_kept_nowhere(server, ask, tmp_path):
    server.script = [f"Hello {SECRET}", completion(None, refusal=SECRET), (400, f"\n{SECRET}", {})]
    replies = ask(*"abc")
    kept = "".join(path.read_text() for path in tmp_path.rglob("*.json"))
    assert "Hello" in kept
    assert SECRET not in kept + repr(replies)
    server.script = [(401, f"Wrong key: {SECRET[:12]}***", {})]
    with pytest.raises(InputError) as error:
        ask("d")
    assert SECRET[:12] not in str(error.value)


def test_an_address_with_a_key_in_it_is_refused_without_being_quoted(server):
    for url in (f"{server.url}?key={SECRET}", server.url.replace("//", f"//me:{SECRET}@")):
        with pytest.raises(InputError, match="no password or query") as error:
            Client(url, "m", KEY, None, Pace(1, 1, 0))
        assert SECRET not in str(error.value)
