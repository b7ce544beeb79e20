"""Calls to tokens, and tokens to replies, for an embedded language model."""

import random
import re
from collections.abc import Sequence
from functools import cache, lru_cache, partial
from typing import Any

from jinja2 import TemplateError
from tokenizers import Tokenizer

from .calls import Call, Reply
from .steering import Guide, sample
from .swapping import Swapper

CANDIDATES = 24
"""How many of the likeliest tokens are weighed at each step."""

_SLOT = re.compile("\ue000(\\d+)\ue001")


class Chat:
    """A model's chat template. A control token typed in a message stays plain text."""

    def __init__(self, tokenizer: Any, end_tokens: int | Sequence[int] | None) -> None:
        self._template = tokenizer
        self._markup, self._plain = (
            Tokenizer.from_str(tokenizer.backend_tokenizer.to_str()) for _ in range(2)
        )
        self._plain.encode_special_tokens = True
        for copy in (self._markup, self._plain):
            copy.no_padding()
            copy.no_truncation()
        declared = [end_tokens] if isinstance(end_tokens, int) else end_tokens or []
        self._ends = {*declared, *tokenizer.all_special_ids} - {tokenizer.unk_token_id}
        self._ends.add(tokenizer.eos_token_id)
        self._anchor = self._plain.encode("a", add_special_tokens=False).ids
        self.piece = cache(self._piece)
        self._frame = lru_cache(64)(self._render)

    def tokens(self, call: Call) -> tuple[tuple[int, ...], list[int]]:
        """The prompt that calls share, and this call's own part."""
        shared, closing = self._frame(call.system, call.turns[:-1])
        return shared, self._plain.encode(call.turns[-1], add_special_tokens=False).ids + closing

    def as_reply(self, text: str) -> list[int]:
        """The tokens that would write this text and end."""
        return [
            *self._plain.encode(text, add_special_tokens=False).ids,
            self._template.eos_token_id,
        ]

    def text(self, tokens: list[int]) -> str:
        decoded: str = self._plain.decode(tokens)
        return decoded

    def _piece(self, token: int) -> str | None:
        """What a token adds to a text, or None if it ends the reply."""
        # Some tokenizers drop the space before a text's first word.
        piece = self.text([*self._anchor, token]).removeprefix(self.text(self._anchor))
        return None if token in self._ends else piece

    def _render(self, system: str, turns: tuple[str, ...]) -> tuple[tuple[int, ...], list[int]]:
        texts = [system, *turns]
        *parts, _, closing = _SLOT.split(self._outline(len(turns) + 1))
        shared: list[int] = []
        for position, part in enumerate(parts):
            tokenizer, text = (
                (self._plain, texts[int(part)]) if position % 2 else (self._markup, part)
            )
            shared += tokenizer.encode(text, add_special_tokens=False).ids
        return tuple(shared), self._markup.encode(closing, add_special_tokens=False).ids

    def _outline(self, turns: int) -> str:
        """The rendered template, with a numbered slot for each message."""
        system, *slots = (f"\ue000{number}\ue001" for number in range(turns + 1))
        if not self._template.chat_template:
            cues = [slot + ("\n\n" if at % 2 else "\nAnswer:") for at, slot in enumerate(slots)]
            return f"{self._template.bos_token or ''}{system}\n\n{''.join(cues)}"
        messages = [
            {"role": "assistant" if at % 2 else "user", "content": slot}
            for at, slot in enumerate(slots)
        ]
        try:
            return self._apply([{"role": "system", "content": system}, *messages])
        except TemplateError:  # the template has no system role
            messages[0]["content"] = f"{system}\n\n{slots[0]}"
            return self._apply(messages)

    def _apply(self, messages: list[dict[str, str]]) -> str:
        # Some templates print today's date, which would make replies differ from day to day.
        rendered: str = self._template.apply_chat_template(
            messages,
            tokenize=False,
            add_generation_prompt=True,
            enable_thinking=False,
            strftime_now=lambda _: "1 January 2025",
        )
        return rendered


class Draft:
    """One reply in the writing. Its random numbers are its own, whatever it is batched with."""

    def __init__(self, call: Call, chat: Chat) -> None:
        self.call, self._chat = call, chat
        self.shared, self.prompt = chat.tokens(call)
        self.written: list[int] = []
        self.reply: Reply | None = None
        self._pick = partial(sample, temperature=call.temperature, draws=random.Random(call.seed))
        self._guide: Guide | None = None
        self._swapper: Swapper | None = None
        if (steering := call.steering) and steering.swaps:
            self._swapper = Swapper(
                steering, chat.as_reply(steering.source), chat.piece, self._pick
            )
        elif steering:
            self._guide = Guide(steering)

    @property
    def length(self) -> int:
        return len(self.prompt) + len(self.written)

    @property
    def room(self) -> int:
        """The most tokens that it can come to, besides the shared prompt."""
        return len(self.prompt) + self.call.max_tokens

    def extend(self, tokens: list[int], logits: list[float]) -> int:
        """Choose the next token, and set `reply` if that ends it. `written` may be cut back."""
        if self._swapper:
            token = self._swapper.choose(self.written, dict(zip(tokens, logits, strict=True)))
        else:
            if self._guide:
                pieces = [self._piece(token) for token in tokens]
                penalties = self._guide.penalties(self._chat.text(self.written), pieces)
                logits = [logit - cost for logit, cost in zip(logits, penalties, strict=True)]
            token = tokens[self._pick(logits)]
        piece = self._piece(token)
        self.written.append(token)
        ended = piece is None or (self.call.one_line and "\n" in piece)
        if ended or len(self.written) == self.call.max_tokens:
            text = self._chat.text(self.written[:-1] if piece is None else self.written)
            self.reply = Reply(text, ended, len(self.shared) + len(self.prompt), len(self.written))
        return token

    def _piece(self, token: int) -> str | None:
        piece = self._chat.piece(token)
        return None if self.call.one_line and piece and piece.isspace() and "\n" in piece else piece
