"""An OpenAI-compatible chat server on loopback, with a set capacity and faults on request."""

import json
import threading
import time
import zlib
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

HEDGES = [
    "as it happens , and in plain and simple terms , so to speak",
    "in point of fact , by all accounts , and on the whole too",
    "as is well known , and is widely said by many of those around",
    "all in all , at any rate , when all is said and done",
    "to be sure , for what it is worth , as things stand",
]
KINDS = ["Rewrite", "Paraphrase", "Express", "Retell"]


@dataclass
class Request:
    body: dict
    key: str
    started: float = field(default_factory=time.monotonic)
    ended: float | None = None

    @property
    def system(self):
        first = self.body["messages"][0]
        return first["content"] if first["role"] == "system" else ""

    @property
    def text(self):
        """The text to be rewritten, or the passage to be asked about."""
        return self.body["messages"][-1]["content"].rpartition("Text: ")[2]

    @property
    def identity(self):
        return json.dumps(self.body, sort_keys=True)


@dataclass
class Raw:
    """A response sent as it is. With no status, the connection is dropped."""

    status: int | None
    body: bytes = b'{"error": {"message": "it went wrong"}}'
    headers: dict = field(default_factory=dict)


def completion(text, finish_reason="stop"):
    message = {"role": "assistant", "content": text}
    body = {
        "id": "chat",
        "object": "chat.completion",
        "model": "mock",
        "choices": [{"index": 0, "message": message, "finish_reason": finish_reason}],
        "usage": {"prompt_tokens": 100, "completion_tokens": 20, "total_tokens": 120},
    }
    return Raw(200, json.dumps(body).encode())


def hedged(request):
    """The text with idle words added, other ones for each kind: a sound variant."""
    opening = request.system.partition(" ")[0]
    hedge = HEDGES[KINDS.index(opening) if opening in KINDS else -1].replace(",", "").split()
    count = len(request.text.split()) // 4 + 1
    return f"{request.text[:-1]}, {' '.join(hedge[:count])}{request.text[-1:]}"


def chance(request, salt=""):
    """A number in [0, 1) that depends only on the request."""
    return zlib.crc32((salt + request.identity).encode()) / 2**32


class ChatServer(ThreadingHTTPServer):
    """`reply` maps a `Request` to a text or a `Raw`. Calls beyond `slots` wait their turn."""

    request_queue_size = 1024

    def __init__(self, reply=hedged, latency=0.0, slots=1024):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.reply, self.latency, self.slots = reply, latency, threading.Semaphore(slots)
        self.requests = []
        self.url = f"http://127.0.0.1:{self.server_port}/v1"

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, client_address):
        """A client that gave up or was killed is part of the tests."""
        with suppress(ConnectionError):
            raise


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        content = self.rfile.read(int(self.headers["Content-Length"]))
        request = Request(json.loads(content), self.headers.get("Authorization", ""))
        self.server.requests.append(request)
        with self.server.slots:
            time.sleep(self.server.latency)
            reply = self.server.reply(request)
        raw = reply if isinstance(reply, Raw) else completion(reply)
        request.ended = time.monotonic()
        if raw.status is None:
            self.close_connection = True
            return
        self.send_response(raw.status)
        for name, value in {"Content-Type": "application/json", **raw.headers}.items():
            self.send_header(name, value)
        self.send_header("Content-Length", str(len(raw.body)))
        self.end_headers()
        self.wfile.write(raw.body)

    def log_message(self, *_):
        pass
