"""The examples' downloads, from a stand-in for the Hub on this machine."""

import hashlib
import http.server
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from support.tiny_tokenizers import answers, refusal, run_tokenize, trained

MODEL, PAGE = "some/tiny", b"<!DOCTYPE html><html>Please log in.</html>"


class Handler(http.server.BaseHTTPRequestHandler):
    def do_GET(self):
        hub = self.server
        hub.paths.append(self.path)
        if not self.path.endswith("/tokenizer.json"):
            return self.send(hub.status_of_others, b"")
        hub.requests.append(self.headers)
        (hub.script.pop(0) if hub.script else Handler.serve)(self)

    def send(self, status, body, headers=(), share=1):
        self.send_response(status)
        for name, value in ({"Content-Length": len(body)} | dict(headers)).items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body[: int(share * len(body))])

    def serve(self, share=1, content=None):
        content, headers = content or self.server.content, {"ETag": f'"{self.server.tag}"'}
        if "Range" not in self.headers or not self.server.has_ranges:
            return self.send(200, content, headers, share)
        start = int(self.headers["Range"].removeprefix("bytes=").removesuffix("-"))
        if start >= len(content):
            return self.send(416, b"")
        headers["Content-Range"] = f"bytes {start}-{len(content) - 1}/{len(content)}"
        self.send(206, content[start:], headers, share)

    def log_message(self, *_):
        pass


class Hub(http.server.ThreadingHTTPServer):
    """Has a tokenizer.json alone. The first requests for it get the answers in `script`."""

    def __init__(self, home):
        super().__init__(("127.0.0.1", 0), Handler)
        self.content = trained("qwen").encode()
        self.tag = hashlib.sha256(self.content).hexdigest()
        self.script, self.requests, self.paths = [], [], []
        self.has_ranges, self.status_of_others = True, 404
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.file = Path(home, "frit-examples/models--some--tiny/tokenizer.json")
        self.variables = {"HF_ENDPOINT": self.url + "/", "HF_HOME": str(home), "no_proxy": "*"}
        for name in ("HF_HUB_CACHE", "HF_HUB_OFFLINE", "HF_TOKEN", "HF_TOKEN_PATH"):
            self.variables[name] = ""
        threading.Thread(target=self.serve_forever, args=[0.01], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def fetch(self, **variables):
        answers(MODEL, [], **self.variables | variables)
        assert self.file.read_bytes() == self.content

    def fail(self, **variables):
        message = refusal(MODEL, [], **self.variables | variables)
        assert not self.file.exists()
        return message

    def leave(self, suffix, content):
        self.file.parent.mkdir(parents=True)
        Path(f"{self.file}{suffix}").write_bytes(content)


@pytest.fixture
def hub(tmp_path):
    with Hub(tmp_path) as server:
        yield server


def answer(status, body=b"", **headers):
    named = {name.replace("_", "-"): value for name, value in headers.items()}
    return lambda handler: handler.send(status, body, named)


def half(handler):
    handler.serve(share=0.5)


def test_a_second_run_asks_for_nothing_not_even_for_absent_files(hub):
    hub.fetch()
    assert hub.paths[0] == "/some/tiny/resolve/main/tokenizer.json"
    assert "/some/tiny/resolve/main/tokenizer_config.json" in hub.paths
    hub.paths.clear()
    hub.fetch()
    assert not hub.paths


def test_later_files_come_from_the_commit_of_the_first_even_in_a_later_run(hub):
    hub.script, hub.status_of_others = [answer(200, hub.content, X_Repo_Commit="ab" * 20)], 403
    refusal(MODEL, [], **hub.variables)
    hub.status_of_others = 404
    hub.fetch()
    assert {path.split("/")[4] for path in hub.paths[1:]} == {"ab" * 20}


def test_files_come_from_the_commit_that_the_hubs_own_client_has(hub, tmp_path):
    main = tmp_path / "hub/models--some--tiny/refs/main"
    main.parent.mkdir(parents=True)
    main.write_text("cd" * 20)
    hub.fetch()
    assert {path.split("/")[4] for path in hub.paths} == {"cd" * 20}


def test_a_failure_is_not_taken_for_the_absence_of_an_optional_file(hub):
    hub.status_of_others = 403
    for _ in range(2):
        assert "tokenizer_config.json cannot be downloaded" in refusal(MODEL, [], **hub.variables)
    hub.fetch(HF_HUB_OFFLINE="1")


def test_a_large_file_shows_its_progress(hub):
    hub.content, hub.tag = hub.content + b" " * 11_000_000, "none"
    report = run_tokenize(MODEL, [], **hub.variables).stderr
    assert report.startswith("downloading tokenizer.json of some/tiny 10% 20%")
    assert report.endswith("100%\n")


def test_passing_faults_are_retried_and_a_broken_transfer_is_resumed(hub):
    hub.script = [answer(503), half, answer(429), *[half] * 6]
    hub.fetch()
    assert hub.requests[2]["Range"] == hub.requests[3]["Range"] == f"bytes={len(hub.content) // 2}-"


def test_a_later_run_resumes_what_one_gave_up(hub):
    hub.script = [half, *[answer(500)] * 5]
    assert "status 500" in hub.fail()
    hub.fetch()
    assert hub.requests[-1]["Range"] == f"bytes={len(hub.content) // 2}-"


@pytest.mark.parametrize("case", ["no ranges", "no hash", "other version", "too long"])
def test_a_part_that_cannot_be_continued_is_dropped(hub, case):
    hub.has_ranges, hub.tag = case != "no ranges", "v2" if case == "no hash" else hub.tag
    hub.leave(".part", b"{" + b" " * (len(hub.content) if case == "too long" else 999))
    hub.fetch()


@pytest.mark.parametrize("kind", ["sha256", "git"])
def test_a_file_with_another_hash_is_not_kept(hub, kind):
    if kind == "git":
        hub.tag = hashlib.sha1(b"blob %d\0" % len(hub.content) + hub.content).hexdigest()
    hub.script = [lambda handler: handler.serve(content=hub.content.replace(b"1", b"2"))] * 2
    assert f"in place of {hub.tag}" in hub.fail()
    hub.fetch()


@pytest.mark.parametrize(
    ("wrong", "cause"),
    [
        (answer(200, PAGE), "not a .json file"),
        (answer(200, b'{"error": "busy"}'), "not a .json file"),
        (answer(200, PAGE, Content_Type="text/html"), "a web page"),
        (answer(200, b"{}", X_Linked_Size=1234), "2 bytes in place of 1234"),
    ],
)
def test_a_wrong_answer_with_status_200_is_not_kept(hub, wrong, cause):
    hub.script = [wrong] * 9
    assert cause in hub.fail()
    hub.script.clear()
    hub.fetch()


@pytest.mark.parametrize("content", [PAGE, b"", b'{"model": {"voc'])
def test_a_wrong_page_that_is_in_the_cache_already_is_replaced(hub, content):
    hub.leave("", content)
    hub.fetch()


def test_the_token_goes_to_the_hub_and_not_to_where_that_redirects(hub, tmp_path):
    with Hub(tmp_path) as store:
        store.tag = "0" * 64  # A store's own tags are not the file's hash.
        hub.script = [
            answer(307, Location="/moved/tokenizer.json"),
            answer(302, PAGE, Location=f"{store.url}/tokenizer.json", X_Linked_ETag=hub.tag),
        ]
        hub.fetch(HF_TOKEN="made-up\n")
        assert [request["Authorization"] for request in hub.requests] == ["Bearer made-up"] * 2
        assert [request["Authorization"] for request in store.requests] == [None]


@pytest.mark.parametrize(
    ("status", "code", "token", "advice"),
    [
        (401, "GatedRepo", "", "accept its terms on its page of the Hub, and set HF_TOKEN"),
        (403, "GatedRepo", "made-up", "check that your token may read it"),
        (401, "RepoNotFound", "", "Check the name's spelling"),
        (404, "EntryNotFound", "", "no such file"),
        (404, "RevisionNotFound", "", "To start afresh, delete"),
    ],
)
def test_a_refusal_is_explained_and_not_retried(hub, status, code, token, advice):
    hub.script = [answer(status, X_Error_Code=code)] * 9
    message = hub.fail(HF_TOKEN=token)
    assert advice in message
    assert "trying again" not in message


def test_of_two_processes_one_downloads_and_the_other_waits(hub):
    def slowly(handler):
        threading.Event().wait(1)
        handler.serve()

    hub.script = [slowly]
    with ThreadPoolExecutor() as pool:
        for run in [pool.submit(hub.fetch) for _ in range(2)]:
            run.result()
    assert len(hub.requests) == 1
