"""The DSPy program: for each kind of text, an instruction and its demonstrations."""

import json
import re
from collections.abc import Mapping, Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import dspy
from dspy import lm15
from dspy.adapters import Prompt

from ...core.errors import PairsmithError
from .kinds import Kind

OPTIMIZED, SEED = "optimized.json", "seed.json"
_PROGRAM_BYTES = 1 << 20
_THINKING = re.compile(r"\A.*</think>", re.DOTALL)


class PlainAdapter(dspy.Adapter):  # type: ignore[misc]
    """Each demonstration is a turn of chat, and the whole reply is the one output.

    A small model cannot keep to field markers, and they would cost more tokens than the text.
    """

    def format(
        self, signature: Any, demos: Sequence[Mapping[str, str]], inputs: Mapping[str, str]
    ) -> Any:
        messages = []
        for demo in demos:
            asked = self.format_user_message_content(signature, demo)
            messages += [lm15.Message.user(asked), lm15.Message.assistant(demo["output"])]
        messages.append(lm15.Message.user(self.format_user_message_content(signature, inputs)))
        return Prompt(system=signature.instructions, messages=tuple(messages))

    def format_user_message_content(self, signature: Any, inputs: Mapping[str, str]) -> str:
        return "\n".join(
            f"{name.title()}: {' '.join(inputs[name].split())}" for name in signature.input_fields
        )

    def parse(self, signature: Any, completion: str) -> dict[str, str]:
        return {"output": _THINKING.sub("", completion).strip()}


class Prompter:
    """Renders one predictor's calls and reads their replies, for calls made in bulk."""

    def __init__(self, predictor: Any) -> None:
        self._adapter, self._signature = PlainAdapter(), predictor.signature
        blank = dict.fromkeys(self._signature.input_fields, "")
        prompt = self._adapter.format(self._signature, predictor.demos, blank)
        self.system: str = prompt.system
        self._shared = turns_of(prompt.messages)[:-1]

    def turns(self, **inputs: str) -> tuple[str, ...]:
        return *self._shared, self._adapter.format_user_message_content(self._signature, inputs)

    def read(self, reply: str) -> str:
        return self._adapter.parse(self._signature, reply)["output"]


def turns_of(messages: Sequence[Any]) -> tuple[str, ...]:
    return tuple("".join(part.text for part in message.parts) for message in messages)


def load_program(
    kinds: Sequence[Kind],
    file: object = None,
    instructions: Mapping[str, str] | None = None,
    shipped: str = OPTIMIZED,
) -> dict[str, Any]:
    """A `dspy.Predict` for each kind: from `file` if it has the kind, else as shipped.

    `instructions` overrides both. Only instructions and demonstrations are read, so a file
    cannot name a model or an endpoint.
    """
    states: dict[str, Any] = {}
    for name in (SEED, shipped):
        states |= json.loads(files(__package__).joinpath(name).read_bytes())
    if file is not None:
        states |= _read(Path(str(file)).expanduser(), kinds)
    program = {}
    for kind in kinds:
        names = ["context", "text"] if kind.reads_context else ["text"]
        wanted = (instructions or {}).get(kind.name)
        state = states.get(kind.name) or {"signature": {"instructions": wanted}, "demos": []}
        try:
            instruction = state["signature"]["instructions"].strip()
            demos = [
                {key: demo[key].strip() for key in [*names, "output"]} for demo in state["demos"]
            ]
        except AttributeError, KeyError, TypeError:
            raise PairsmithError(
                f"{file}: {kind.name} needs signature.instructions, and demos that each have "
                f"{', '.join(names)} and output as text. Make the file with pairsmith optimize."
            ) from None
        signature = dspy.Signature(f"{', '.join(names)} -> output", wanted or instruction)
        program[kind.name] = dspy.Predict(signature)
        program[kind.name].demos = demos
    return program


def dump_program(program: Mapping[str, Any]) -> str:
    """The program in DSPy's own JSON form."""
    states = {name: predictor.dump_state() for name, predictor in program.items()}
    return json.dumps(states, indent=1, ensure_ascii=False) + "\n"


def is_program(path: Path) -> bool:
    """Whether the file may be replaced by a new program without losing anything else."""
    try:
        states = json.loads(path.read_bytes()) if path.stat().st_size <= _PROGRAM_BYTES else None
    except OSError, ValueError, RecursionError:
        return False
    if not isinstance(states, dict):
        return False
    return all(isinstance(state, dict) and "signature" in state for state in states.values())


def _read(path: Path, kinds: Sequence[Kind]) -> dict[str, Any]:
    from ...core.sources.lines import read_text

    if path.stat().st_size > _PROGRAM_BYTES:
        raise PairsmithError(f"{path} is over 1 MB, so it is not a program.")
    try:
        states = json.loads(read_text(path))
    except (ValueError, RecursionError) as error:
        raise PairsmithError(f"{path} is not valid JSON: {error}") from None
    if not isinstance(states, dict) or not any(kind.name in states for kind in kinds):
        raise PairsmithError(
            f"{path} has no entry for {' or '.join(kind.name for kind in kinds)}. "
            "Make the file with pairsmith optimize."
        )
    return states
