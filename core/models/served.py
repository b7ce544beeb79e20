"""A language model at a DSPy provider or an OpenAI-compatible server."""

import logging
import os
import queue
import random
import re
import threading
import time
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import dspy
from dspy import lm15
from dspy.clients.backend_selection import resolve
from dspy.clients.engines.lm15_engine import LM15Engine, timeouts_for
from dspy.utils import exceptions

from ..errors import PairsmithError
from ..ledger import ModelRecord
from ..terminal import clip, tell
from .calls import Call, Deliver, Reply, estimate_tokens
from .throttle import Throttle

# Without this, DSPy's first call downloads a price list.
os.environ.setdefault("LITELLM_LOCAL_MODEL_COST_MAP", "true")

LITELLM = "litellm/"
_DIALECTS = {"hosted_vllm": "vllm", "openai": "openai-chat"}
_TRIES = 5
_CONNECTIONS = 100
"""As many as one DSPy client holds."""
_FIRST_WAIT, _LONGEST_WAIT = 0.25, 30.0
_SECRET_NAME = re.compile("KEY|TOKEN|SECRET|PASSWORD")
_FATAL = {
    exceptions.LMAuthError: "Check the key in the provider's variable, such as OPENAI_API_KEY.",
    exceptions.LMBillingError: "Add credit, then run the same command again.",
    exceptions.LMUnsupportedModelError: "Check --lm and --api-base.",
    exceptions.LMConfigurationError: "Keys are read from the environment only.",
    exceptions.LMUnsupportedFeatureError: "Check --lm.",
}
_FAILURES = {
    exceptions.LMRateLimitError: "rate limited",
    exceptions.LMInvalidRequestError: "request refused",
    exceptions.LMTimeoutError: "timed out",
    exceptions.LMTransportError: "connection lost",
    exceptions.LMServerError: "server error",
}


@dataclass(frozen=True)
class Endpoint:
    name: str
    api_base: str | None
    concurrency: int
    timeout: float
    patience: float = 900
    """Seconds to wait for a server that has stopped answering anything."""


class _Stopped(Exception):
    """The run no longer wants this reply."""


def names_provider(name: str) -> bool:
    """Whether DSPy routes this name, as it does `openai/gpt-4o-mini`."""
    try:
        return name.startswith(LITELLM) or bool(resolve(dspy.LM(name)))
    except lm15.LM15Error, ValueError:
        return False


class Served:
    batched = False

    def __init__(self, endpoint: Endpoint) -> None:
        self._endpoint, name = endpoint, endpoint.name
        self.record = ModelRecord(
            Path(name).name if Path(name).is_absolute() else name, "language model"
        )
        prefix = name.partition("/")[0].upper()
        address = os.getenv(f"{prefix}_API_BASE") or os.getenv(f"{prefix}_BASE_URL")
        self.identity: dict[str, object] = {
            "replies of": name,
            "at": (endpoint.api_base or address or "").rstrip("/"),
        }
        self.window = 4 * endpoint.concurrency
        self._throttle = Throttle(endpoint.concurrency)
        self._jobs: queue.SimpleQueue[tuple[Call, Deliver] | None] = queue.SimpleQueue()
        self._stopped = threading.Event()
        self._threads = 0
        self._clients: list[Any] = []
        self._checking = threading.Lock()
        try:
            self._connect(temperature=0.5)
            self._reasons = False
        except exceptions.LMConfigurationError:  # takes no temperature, and thinks at length
            self._reasons = True
        # DSPy warns of every cut reply; here they are counted and retried.
        logging.getLogger("dspy.clients.lm").setLevel(logging.ERROR)

    def as_sent(self, call: Call) -> Call:
        return replace(call, steering=None)

    def start(self, calls: Sequence[Call], deliver: Deliver) -> None:
        for call in calls:
            self._jobs.put((call, deliver))
            if self._threads < self._endpoint.concurrency:
                if (share := self._threads // _CONNECTIONS) == len(self._clients):
                    self._clients.append(self._connect())
                self._threads += 1
                # Not a pool, whose threads would hold up Ctrl-C until their calls time out.
                arguments = (self._clients[share], self._jobs, self._stopped)
                threading.Thread(target=self._work, args=arguments, daemon=True).start()

    def stop(self) -> None:
        self._stopped.set()
        for _ in range(self._threads):
            self._jobs.put(None)
        self._jobs, self._stopped, self._threads = queue.SimpleQueue(), threading.Event(), 0

    def _connect(self, **options: object) -> Any:
        name, api_base, timeout = (
            self._endpoint.name,
            self._endpoint.api_base,
            self._endpoint.timeout,
        )
        if api_base and not ("/" in name and names_provider(name)):
            name = f"hosted_vllm/{name}"  # DSPy's plainest dialect of the OpenAI protocol
        if api_base and (dialect := _DIALECTS.get(name.partition("/")[0])):
            # Left to choose its own engine, DSPy searches its price list after every call.
            routing = lm15.RouterConfig(
                api_keys={dialect: os.getenv("OPENAI_API_KEY") or "none"},
                base_urls={dialect: api_base},
                timeouts=timeouts_for(timeout),
            )
            options["engine"] = LM15Engine(routing, model_type="chat")
        else:
            options |= {"timeout": timeout} | ({"api_base": api_base} if api_base else {})
        return dspy.LM(name.removeprefix(LITELLM), cache=False, num_retries=0, **options)

    def _work(
        self,
        client: Any,
        jobs: queue.SimpleQueue[tuple[Call, Deliver] | None],
        stopped: threading.Event,
    ) -> None:
        with dspy.context(disable_history=True):
            while job := jobs.get():
                call, deliver = job
                try:
                    deliver(call, self._answer(client, call, stopped))
                except _Stopped:
                    break
                except Exception as error:
                    stopped.set()
                    deliver(call, error)

    def _answer(self, client: Any, call: Call, stopped: threading.Event) -> Reply:
        """Try until there is a reply, or it is clear that this call alone gets none."""
        failures = 0
        while True:
            with self._throttle.slot():
                if stopped.is_set():
                    raise _Stopped
                mark, answered = self._throttle.mark(), self._throttle.answered
                try:
                    return self._ask(client, call)
                except exceptions.LMError as error:
                    failures += 1
                    limited = isinstance(error, exceptions.LMRateLimitError)
                    if limited:
                        self._throttle.refused(mark)
                    refused = isinstance(error, exceptions.LMInvalidRequestError)
                    if refused or failures >= _TRIES * (4 if limited else 1):
                        if not self._await_server(client, call, answered, stopped):
                            return Reply(failure=_by_type(_FAILURES, error) or "malformed reply")
                        failures = 0
                    # The slot is kept meanwhile, or another call would be sent in its place.
                    stopped.wait(_pause(error, failures))

    def _ask(self, client: Any, call: Call) -> Reply:
        config = lm15.Config(
            temperature=call.temperature, max_tokens=call.max_tokens, seed=call.seed
        )
        request = lm15.Request(
            model=client.model,
            system=f"{call.system}\n{call.advice}".strip() or None,
            messages=tuple(
                (lm15.Message.assistant if position % 2 else lm15.Message.user)(text)
                for position, text in enumerate(call.turns)
            ),
            config=lm15.Config() if self._reasons else config,
        )
        try:
            response = client(request)
        except ImportError as error:
            raise PairsmithError(f"--lm {self.record.name}: {error}") from None
        except exceptions.LMError as error:
            if fix := _by_type(_FATAL, error):
                raise PairsmithError(f"{self._described(error)} {fix}") from None
            raise
        text = "".join(p.text for p in response.message.parts if isinstance(p, lm15.TextPart))
        if not text and not response.usage.input_tokens:
            raise exceptions.LMUnexpectedError("the response holds no completion")
        self._throttle.succeeded()
        return Reply(
            text,
            response.finish_reason == "stop",
            response.usage.input_tokens or call.prompt_tokens,
            response.usage.output_tokens or estimate_tokens(text),
        )

    def _await_server(
        self, client: Any, call: Call, answered: int, stopped: threading.Event
    ) -> bool:
        """Whether the server was down, and not the call at fault. Returns once it is up."""
        trivial = replace(call, system="", turns=("Say OK.",), advice="", max_tokens=16)
        down = self._checking.locked()
        with self._checking:
            deadline, failures = time.monotonic() + self._endpoint.patience, 0
            while self._throttle.answered == answered:
                if stopped.is_set():
                    raise _Stopped
                try:
                    self._ask(client, trivial)
                except exceptions.LMError as error:
                    if not answered or time.monotonic() > deadline:
                        stopped.set()
                        raise PairsmithError(
                            f"{self._described(error)} Check --lm, --api-base and the server. "
                            "Replies so far are in the work cache, so the same command resumes."
                        ) from None
                    if not failures:
                        tell(f"{self._described(error)} Waiting for it to come back.")
                    down, failures = True, failures + 1
                    stopped.wait(_pause(error, failures))
        return down

    def _described(self, error: Exception) -> str:
        """Servers echo keys, and an address may hold a password."""
        text = re.sub(r"(?<=://)[^/\s]*@|\?\S+=\S+", "", str(error))
        for name, value in os.environ.items():
            if _SECRET_NAME.search(name) and len(value) >= 6:
                text = text.replace(value, f"${name}")
        return (
            f"The language model {self.record.name} did not answer: {clip(text, 400).rstrip('.')}."
        )


def _by_type(table: dict[Any, str], error: Exception) -> str | None:
    return next((text for kind, text in table.items() if isinstance(error, kind)), None)


def _pause(error: Any, failures: int) -> float:
    backoff = min(_FIRST_WAIT * 2 ** min(failures, 16), _LONGEST_WAIT) * random.uniform(0.5, 1)
    return min(float(error.retry_after), 3600) if error.retry_after else backoff
