"""The settings of whatever writes with a language model."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import urlsplit

from ...core.errors import PairsmithError
from ...core.settings import Settings, Source, setting
from ...core.terminal import tell

if TYPE_CHECKING:
    from ...core.models.language import LanguageModel
    from ...core.runtime import Runtime

DEFAULT_LM = "HuggingFaceTB/SmolLM2-360M-Instruct"
_EMBEDDED = "hf/"


@dataclass(frozen=True)
class Generation(Settings):
    """Which model writes, and what it may spend. A builder that generates inherits these."""

    lm: str = setting(
        DEFAULT_LM,
        help="language model: a Hub id or folder to run here, a DSPy name such as "
        "openai/gpt-4o-mini, or a model at --api-base",
        place="model",
    )
    api_base: str | None = setting(
        None, help="address of an OpenAI-compatible server, ending in /v1", place="endpoint"
    )
    program: Source | None = setting(
        None, help="JSON file of instructions and examples, from pairsmith optimize", place="source"
    )
    attempts: int = setting(6, help="tries for each text to be written", minimum=1, maximum=50)
    reply_tokens: int | None = setting(
        None, help="token limit of a reply (default: from the text's length)", minimum=1
    )
    concurrency: int = setting(
        64, help="most calls at a server at once", minimum=1, maximum=2048, recorded=False
    )
    timeout: float = setting(120, help="seconds to wait for a reply", minimum=0.01, recorded=False)
    max_calls: int | None = setting(
        None, help="stop after this many new calls; run again to go on", minimum=0, recorded=False
    )
    max_tokens: int | None = setting(
        None, help="stop at this many new tokens, in and out", minimum=0, recorded=False
    )
    dry_run: bool = setting(False, help="estimate calls and tokens, and stop", recorded=False)

    def check(self) -> None:
        super().check()
        if self.api_base is not None:
            address = urlsplit(str(self.api_base))
            if address.scheme not in ("http", "https") or not address.hostname:
                raise PairsmithError("--api-base must be a URL, such as http://localhost:8000/v1.")
            if address.username or address.password:
                raise PairsmithError(
                    "--api-base holds a user name or password. Put the key in OPENAI_API_KEY."
                )
        if self.program is not None and not Path(str(self.program)).expanduser().is_file():
            raise PairsmithError(f"--program: {self.program} is not a file.")

    @contextmanager
    def language_model(self, runtime: Runtime) -> Iterator[LanguageModel]:
        """The model, whose usage is reported when the work is done."""
        from ...core.models.calls import Backend
        from ...core.models.embedded import Embedded
        from ...core.models.language import Budget, LanguageModel
        from ...core.models.served import Endpoint, Served, names_provider

        name = str(self.lm)
        backend: Backend
        if self.api_base or (not Path(name).expanduser().is_dir() and names_provider(name)):
            backend = Served(Endpoint(name, self.api_base, self.concurrency, self.timeout))
        else:
            backend = Embedded(name.removeprefix(_EMBEDDED), runtime)
        model = LanguageModel(backend, runtime, Budget(self.max_calls, self.max_tokens))
        yield model
        if not runtime.machine.quiet:
            tell(f"This run's use of {model.name}: {model.usage}.")
