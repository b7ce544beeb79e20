"""What is asked of a language model, what it answers, and what stands behind it."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol

from ..ledger import ModelRecord
from .steering import Steering

_BYTES_A_TOKEN = 4


@dataclass(frozen=True)
class Call:
    system: str
    turns: tuple[str, ...]
    """User and assistant in turn. All but the last are the prompt that calls share."""
    max_tokens: int
    temperature: float
    seed: int
    steering: Steering | None = None
    """Only an embedded model can be steered."""
    advice: str = ""
    """What to mend in a retry. Only a server is told, as small models copy it out."""
    one_line: bool = True
    """Whether an embedded model stops at its first line break."""

    @property
    def prompt_tokens(self) -> int:
        """An estimate that needs no tokenizer."""
        return sum(estimate_tokens(text) + 4 for text in (self.system, *self.turns))


@dataclass(frozen=True)
class Reply:
    text: str = ""
    complete: bool = True
    """False if it was cut off at the token limit."""
    input_tokens: int = 0
    output_tokens: int = 0
    failure: str | None = None
    """Why no answer came. A failure is never cached."""


type Deliver = Callable[[Call, Reply | BaseException], None]


class Backend(Protocol):
    record: ModelRecord
    identity: dict[str, object]
    """All that determines a reply, besides the call."""
    window: int
    """How many calls to have ready at once."""
    batched: bool
    """Whether calls should be gathered until the previous ones are all answered."""

    def as_sent(self, call: Call) -> Call:
        """The call without what this backend ignores."""

    def start(self, calls: Sequence[Call], deliver: Deliver) -> None:
        """Return at once, and deliver each reply, or an error that ends the run, from a thread."""

    def stop(self) -> None:
        """Give up the calls that are not answered yet."""


def estimate_tokens(text: str) -> int:
    return -(-len(text.encode(errors="replace")) // _BYTES_A_TOKEN)
