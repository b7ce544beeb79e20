"""A language model in this process, or in the engine's workers."""

import threading
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from typing import TYPE_CHECKING, Any

from ..arrays import spans
from ..engine import Work
from ..ledger import ModelRecord
from ..runtime import Runtime
from .calls import Call, Deliver, Reply
from .checkpoint import Checkpoint, find_checkpoint
from .hardware import Hardware, choose_hardware

if TYPE_CHECKING:
    from .decoder import Decoder

PACKED_TYPES = ("llama", "mistral", "olmo2", "phi3", "qwen2", "qwen3", "smollm3")
"""Architectures with plain causal attention in every layer and a plain output layer."""

_DECODING = 1
"""Part of the cache's key: raise it when a change to sampling or steering alters replies."""
_TASK_CALLS = 256


class Embedded:
    """Weights load only when a reply is not in the cache."""

    window = 8192
    batched = True

    def __init__(self, name: str, runtime: Runtime) -> None:
        checkpoint, hardware = find_checkpoint(name), choose_hardware(runtime.machine)
        self.record = ModelRecord(
            checkpoint.name, "language model", checkpoint.revision, hardware.precision
        )
        self.identity = {
            "replies of": checkpoint.revision,
            **hardware.identity,
            "decoding": _DECODING,
        }
        self._runtime = runtime
        streams = hardware.on_cpu and _packs(checkpoint)
        self._work: Work = "native" if streams else hardware.whole
        self._streams = runtime.workers if streams else 1
        memory = runtime.memory * 3 // 4 // self._streams
        self._writer = Writer(partial(load_decoder, checkpoint, hardware, memory))
        self._thread: threading.Thread | None = None

    def as_sent(self, call: Call) -> Call:
        return replace(call, advice="")

    def start(self, calls: Sequence[Call], deliver: Deliver) -> None:
        if self._thread:
            self._thread.join()
        self._writer.stopped.clear()
        self._thread = threading.Thread(target=self._run, args=(calls, deliver))
        self._thread.start()

    def stop(self) -> None:
        self._writer.stopped.set()
        if self._thread:
            self._thread.join()

    def _run(self, calls: Sequence[Call], deliver: Deliver) -> None:
        ordered = sorted(calls, key=lambda call: (call.system, call.turns[:-1]))
        count = -(-len(ordered) // _TASK_CALLS)
        count += -count % self._streams
        tasks = [ordered[span] for span in spans(len(ordered), -(-len(ordered) // count))]
        self._writer.deliver = deliver
        try:
            for replies in self._runtime.engine.map(self._writer, tasks, self._work):
                for call, reply in replies:
                    deliver(call, reply)
                if self._writer.stopped.is_set():
                    return
        except BaseException as error:
            deliver(calls[0], error)


class Writer:
    """The stage. In this process it delivers each reply at once; elsewhere it returns them."""

    def __init__(self, load: Callable[[], Decoder]) -> None:
        self.deliver: Deliver | None = None
        self.stopped = threading.Event()
        self._load = load
        self._decoder: Decoder | None = None
        self._lock = threading.Lock()

    def __call__(self, calls: Sequence[Call]) -> list[tuple[Call, Reply]]:
        undelivered: list[tuple[Call, Reply]] = []
        with self._lock:
            if self.stopped.is_set():
                return undelivered
            self._decoder = self._decoder or self._load()
        for finished in self._decoder.write(calls):
            for position, reply in finished.items():
                if self.deliver:
                    self.deliver(calls[position], reply)
                else:
                    undelivered.append((calls[position], reply))
            if self.stopped.is_set():
                break
        return undelivered

    def __reduce__(self) -> tuple[Any, ...]:
        return Writer, (self._load,)


def load_decoder(checkpoint: Checkpoint, hardware: Hardware, memory: int) -> Decoder:
    from .decoder import Decoder, PackedDecoder

    checkpoint = checkpoint.here()
    return (PackedDecoder if _packs(checkpoint) else Decoder)(checkpoint, hardware, memory)


def _packs(checkpoint: Checkpoint) -> bool:
    config = checkpoint.config("config.json")
    return config.get("model_type") in PACKED_TYPES and "quantization_config" not in config
