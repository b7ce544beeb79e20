"""What to do when the Hub fails: try again, or say what the user can mend."""

import json
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from huggingface_hub.errors import HfHubHTTPError, LocalEntryNotFoundError, OfflineModeIsEnabled
from huggingface_hub.utils import httpx, parse_ratelimit_headers  # type: ignore[attr-defined]

from ..errors import PairsmithError
from ..progress import Progress

ATTEMPTS = 5
FIRST_WAIT = 1.0
LONGEST_WAIT = 300
LOG_IN = "Set HF_TOKEN to a token with write access, or run `hf auth login`."
# What the client raises when sending or fetching one file fails.
_WRAPPERS = RuntimeError, LocalEntryNotFoundError
_RESUME = "Run the same command again; shards that were sent are not sent twice."


class HubFailure(PairsmithError):
    def __init__(self, message: str, status: int | None = None, wait: float | None = None) -> None:
        super().__init__(message)
        self.status = status
        self.wait = wait
        """The least time to let pass before trying again, or None if that is of no use."""


@contextmanager
def explained(repo: str) -> Iterator[None]:
    """Turn the client's errors into a `HubFailure`, whose message holds no signed URL."""
    try:
        yield
    except (httpx.HTTPError, OfflineModeIsEnabled, ValueError, *_WRAPPERS) as error:
        raise _explain(error, repo) from None


def persist[R](attempt: Callable[[], R], progress: Progress) -> R:
    """Call `attempt` again, after ever longer waits, while its failure may be a passing one."""
    for failures in range(ATTEMPTS - 1):
        try:
            return attempt()
        except HubFailure as failure:
            if failure.wait is None or failure.wait > LONGEST_WAIT:
                raise
            with progress.task(f"Waiting to try again ({failure.status or 'no answer'})"):
                time.sleep(max(failure.wait, FIRST_WAIT * 2**failures))
    return attempt()


def _explain(error: BaseException, repo: str) -> HubFailure:
    if isinstance(error, _WRAPPERS) and error.__cause__:
        error = error.__cause__
    if isinstance(error, OfflineModeIsEnabled):
        return HubFailure("HF_HUB_OFFLINE is set. Unset it to reach the Hub.")
    # The client reads some replies as JSON before it looks at their status.
    if isinstance(error, httpx.TransportError | json.JSONDecodeError):
        return HubFailure(f"The Hub did not answer ({type(error).__name__}). {_RESUME}", wait=0)
    if not isinstance(error, HfHubHTTPError):
        return HubFailure(f"{repo} was not changed. {str(error).strip()}")
    status, headers = error.response.status_code, error.response.headers
    answer = f"{status}: {error.server_message}" if error.server_message else str(status)
    if status == 401:
        return HubFailure(f"The Hub did not accept your token ({answer}). {LOG_IN}", status)
    if status == 403:
        return HubFailure(
            f"Your token may not write to {repo} ({answer}). Check the owner's name, use a token "
            "with write access to it, or propose the change with --pull-request.",
            status,
        )
    if status in (409, 412):
        return HubFailure(f"Someone else is committing to {repo} ({answer}). {_RESUME}", status, 0)
    if status == 429:
        limit, asked = parse_ratelimit_headers(headers), headers.get("Retry-After", "")
        wait = int(asked) if asked.isdecimal() else limit.reset_in_seconds if limit else 0
        when = f"{wait} seconds" if wait else "a few minutes"
        message = f"The Hub's rate limit was reached ({answer}). Wait {when}. {_RESUME}"
        return HubFailure(message, status, wait)
    if status == 408 or status >= 500:
        return HubFailure(f"The Hub is failing ({answer}). {_RESUME}", status, 0)
    return HubFailure(f"The Hub refused the change to {repo} ({answer}).", status)
