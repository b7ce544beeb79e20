"""Writing replies with a transformers causal language model, many at a time."""

import threading
from collections import OrderedDict, deque
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn
from transformers import AutoModelForCausalLM, AutoTokenizer, GenerationConfig
from transformers.utils import logging

from ..arrays import spans
from ..errors import PairsmithError
from .attention import IMPLEMENTATION, MaskedStep, Segment, SeparateStep
from .calls import Call, Reply
from .chat import CANDIDATES, Chat, Draft
from .checkpoint import Checkpoint
from .device import changing_shapes, needing_room
from .hardware import Hardware
from .kernels import single_threaded
from .steady import SteadyLinear

_NEW_TOKENS = 256
"""A step takes in waiting prompts until it has about this many tokens."""
_SHARED_PROMPTS = 8


class Decoder:
    """Any causal model, in padded batches through `generate`."""

    attention: str | None = None

    def __init__(self, checkpoint: Checkpoint, hardware: Hardware, memory: int) -> None:
        logging.disable_progress_bar()
        try:
            tokenizer = AutoTokenizer.from_pretrained(checkpoint.folder, trust_remote_code=False)
            self._model: Any = AutoModelForCausalLM.from_pretrained(
                checkpoint.folder,
                dtype=hardware.dtype,
                attn_implementation=self.attention,
                trust_remote_code=False,
            )
        except (OSError, ValueError) as error:
            raise PairsmithError(
                f"{checkpoint.name} did not load as a causal language model: "
                f"{str(error).splitlines()[0]} Give --lm an instruction-tuned chat model."
            ) from error
        with needing_room():
            self._model.to(hardware.device)
        self._hardware, self._memory = hardware, memory
        self._slots = 64 if hardware.on_cpu else 128
        self._config = config = self._model.config.get_text_config()
        self._longest: int = getattr(config, "max_position_embeddings", None) or 1 << 20
        self.chat = Chat(tokenizer, self._model.generation_config.eos_token_id)

    def write(self, calls: Sequence[Call]) -> Iterator[dict[int, Reply]]:
        """After each step, the replies that it finished, by position in `calls`."""
        waiting = {position: Draft(call, self.chat) for position, call in enumerate(calls)}
        for position, draft in list(waiting.items()):
            if len(draft.shared) + draft.room > self._longest:
                del waiting[position]
                yield {position: Reply(failure="the prompt is too long for the model")}
        while waiting:
            try:
                for _ in self._steps(list(waiting.values())):
                    done = {at: draft.reply for at, draft in waiting.items() if draft.reply}
                    waiting = {at: draft for at, draft in waiting.items() if at not in done}
                    yield done
            except torch.OutOfMemoryError:
                if self._slots == 1:
                    raise PairsmithError(
                        "The device has too little memory to write even one reply. Use a smaller "
                        "--lm, or --device cpu."
                    ) from None
                self._slots //= 2
                waiting = {at: Draft(draft.call, self.chat) for at, draft in waiting.items()}

    def _steps(self, drafts: list[Draft]) -> Iterator[None]:
        # The model's own sampling settings would otherwise apply on top of ours.
        self._model.generation_config = GenerationConfig()
        for span in spans(len(drafts), max(1, self._slots // 4)):
            while unfinished := [draft for draft in drafts[span] if not draft.reply]:
                with changing_shapes():
                    self._generate(unfinished)
                yield

    def _generate(self, drafts: list[Draft]) -> None:
        """Write on until each reply ends, or takes back tokens and needs a fresh start."""
        prompts = [[*draft.shared, *draft.prompt, *draft.written] for draft in drafts]
        width = max(map(len, prompts))
        padded = [([0] * (width - len(each)), each) for each in prompts]
        device, active = self._hardware.device, [True] * len(drafts)

        def choose(_: Tensor, logits: Tensor) -> Tensor:
            rows = [at for at in range(len(drafts)) if active[at]]
            lengths = [drafts[at].length for at in rows]
            chosen = torch.zeros(len(drafts), dtype=torch.long, device=device)
            chosen[rows] = chosen.new_tensor(_extend([drafts[at] for at in rows], logits[rows]))
            for at, length in zip(rows, lengths, strict=True):
                active[at] = not drafts[at].reply and drafts[at].length > length
            return torch.full_like(logits, -torch.inf).scatter_(1, chosen[:, None], 0.0)

        def ended(*_: object, **__: object) -> Tensor:
            return ~torch.tensor(active, device=device)

        self._model.generate(
            torch.tensor([pad + prompt for pad, prompt in padded], device=device),
            attention_mask=torch.tensor([pad + [1] * len(p) for pad, p in padded], device=device),
            max_new_tokens=max(draft.call.max_tokens for draft in drafts),
            logits_processor=[choose],
            stopping_criteria=[ended],
        )


class PackedDecoder(Decoder):
    """Computes a shared prompt once, and gives a finished reply's place to the next call.

    On a CPU each caller's thread is one stream on one core, and a reply does not depend on
    what it is batched with.
    """

    attention = IMPLEMENTATION

    def __init__(self, checkpoint: Checkpoint, hardware: Hardware, memory: int) -> None:
        super().__init__(checkpoint, hardware, memory)
        config = self._config
        self._longest = min(self._longest, getattr(config, "sliding_window", None) or self._longest)
        width = (
            getattr(config, "head_dim", None) or config.hidden_size // config.num_attention_heads
        )
        self._shape = (config.num_hidden_layers, 2, 1, config.num_key_value_heads, width)
        self.step = SeparateStep if hardware.on_cpu else MaskedStep
        self._shared: OrderedDict[tuple[int, ...], tuple[threading.Lock, Any]] = OrderedDict()
        self._lock = threading.Lock()
        if hardware.on_cpu:
            with single_threaded():
                for parent in [each for each in self._model.modules() if any(each.children())]:
                    for name, child in parent.named_children():
                        if isinstance(child, nn.Linear):
                            setattr(parent, name, SteadyLinear(child, hardware.dtype))

    def _steps(self, drafts: list[Draft]) -> Iterator[None]:
        room = max(draft.room for draft in drafts)
        slots = min(self._slots, len(drafts))
        if self._hardware.on_cpu:
            slots = min(slots, max(4, self._memory // (4 * room * torch.Size(self._shape).numel())))
        # Long replies start first, so that the last steps are not spent on a few of them.
        waiting = deque(sorted(drafts, key=lambda draft: (draft.shared, -draft.call.max_tokens)))
        free = [slot * room for slot in range(slots)]
        running: list[tuple[Draft, Segment]] = []
        with self._running():
            pool = self._pool(slots * room)
        while waiting or running:
            with self._running():
                tokens = len(running)
                while waiting and free and tokens < _NEW_TOKENS:
                    draft = waiting.popleft()
                    shared = self._shared_prompt(draft.shared)
                    running.append((draft, Segment(draft.prompt, shared, free.pop(), 0)))
                    tokens += len(draft.prompt)
                states = self._forward(pool, [segment for _, segment in running])
                chosen = _extend([draft for draft, _ in running], self._model.lm_head(states))
            free += [segment.start for draft, segment in running if draft.reply]
            running = [
                (draft, Segment([token], last.shared, last.start, draft.length - 1))
                for (draft, last), token in zip(running, chosen, strict=True)
                if not draft.reply
            ]
            yield

    def _running(self) -> AbstractContextManager[object]:
        return single_threaded() if self._hardware.on_cpu else changing_shapes()

    def _pool(self, tokens: int) -> Tensor:
        shape = (*self._shape[:-1], tokens, self._shape[-1])
        if self.step is SeparateStep:  # reads only what it wrote; small products suit fp32
            return torch.empty(shape, dtype=torch.float32)
        return torch.zeros(shape, dtype=self._hardware.dtype, device=self._hardware.device)

    def _forward(self, pool: Tensor, segments: list[Segment]) -> Tensor:
        """The state after each segment's last token."""
        step = self.step(pool, segments)
        output = self._model.model(
            step.tokens, position_ids=step.positions, use_cache=False, step=step
        )
        states: Tensor = output.last_hidden_state[0, step.lasts]
        return states

    def _shared_prompt(self, tokens: tuple[int, ...]) -> Tensor | None:
        """Streams wait for a prompt that another is computing, but not for other prompts."""
        with self._lock:
            entry = self._shared.pop(tokens, None)
            lock, compute = entry or (threading.Lock(), cache(partial(self._remember, tokens)))
            self._shared[tokens] = lock, compute
            if len(self._shared) > _SHARED_PROMPTS:
                self._shared.popitem(last=False)
        with lock:
            return compute() if tokens else None

    def _remember(self, tokens: tuple[int, ...]) -> Tensor:
        pool = self._pool(len(tokens))
        self._forward(pool, [Segment(tokens, None, 0, 0)])
        return pool


def _extend(drafts: list[Draft], logits: Tensor) -> list[int]:
    best = logits.float().topk(CANDIDATES)
    return [
        draft.extend(tokens, values)
        for draft, tokens, values in zip(
            drafts, best.indices.tolist(), best.values.tolist(), strict=True
        )
    ]
