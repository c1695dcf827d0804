"""A stand-in for an OpenAI-compatible endpoint, on loopback."""

import base64
import io
import json
import threading
import time
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from PIL import Image


@dataclass
class Seen:
    path: str
    key: str | None
    body: dict
    at: float

    @property
    def text(self):
        return self.body["messages"][-1]["content"][1]["text"]

    @property
    def picture(self):
        url = self.body["messages"][-1]["content"][0]["image_url"]["url"]
        return Image.open(io.BytesIO(base64.b64decode(url.removeprefix("data:image/jpeg;base64,"))))


def completion(content, reason="stop", refusal=None):
    message = {"role": "assistant", "content": content, "refusal": refusal}
    return 200, {"choices": [{"message": message, "finish_reason": reason}]}, {}


class Endpoint:
    """The next requests meet `script`, and later ones `answer`.

    Each gives text, (status, body, headers), or None to say nothing until the server closes.
    """

    def __init__(self):
        self.url, self.seen, self.script = None, [], []
        self.answer = lambda seen: "It is blue."


@contextmanager
def serving():
    endpoint, closing = Endpoint(), threading.Event()

    class Handler(BaseHTTPRequestHandler):
        def do_POST(self):
            body = json.loads(self.rfile.read(int(self.headers["Content-Length"])))
            seen = Seen(self.path, self.headers["Authorization"], body, time.monotonic())
            endpoint.seen.append(seen)
            reply = endpoint.script.pop(0) if endpoint.script else endpoint.answer(seen)
            if reply is None:
                closing.wait()
                return
            status, content, headers = completion(reply) if isinstance(reply, str) else reply
            with suppress(ConnectionError):
                self.send_response(status)
                for header in headers.items():
                    self.send_header(*header)
                self.end_headers()
                self.wfile.write(json.dumps(content).encode())

        def log_message(self, *_):
            pass

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        endpoint.url = f"http://127.0.0.1:{server.server_port}/v1"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        try:
            yield endpoint
        finally:
            closing.set()
            server.shutdown()
