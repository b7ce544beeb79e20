"""Datasets on the Hugging Face Hub, named as `owner/name[:config[:split]][@revision]`."""

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace

from ..errors import PairsmithError, unknown_name
from ..ledger import Ledger, SourceRecord

HUB_ID = re.compile(
    r"(?P<repo>\w[\w.-]*/\w[\w.-]*)(:(?P<config>[\w.-]*)(:(?P<split>[\w.]+))?)?"
    r"(@(?P<revision>\w[\w./-]*))?",
    re.ASCII,
)


@dataclass(frozen=True)
class HubDataset:
    repo: str
    config: str | None = None
    split: str | None = None
    revision: str | None = None

    @classmethod
    def parse(cls, name: str) -> HubDataset:
        parts = HUB_ID.fullmatch(name)
        assert parts, "callers ask is_hub_id first"
        return cls(parts["repo"], parts["config"] or None, parts["split"], parts["revision"])

    def pinned(self, ledger: Ledger) -> HubDataset:
        """The dataset at its present commit, which is recorded with the licence it states."""
        from huggingface_hub import HfApi

        with self.explained():
            info = HfApi().dataset_info(self.repo, revision=self.revision)
        stated = info.card_data.get("license") if info.card_data else None
        if isinstance(stated, list):
            stated = stated[0] if len(stated) == 1 else None
        ledger.read(SourceRecord(self.repo, revision=info.sha, license=stated))
        return replace(self, revision=info.sha)

    def configs(self) -> list[str]:
        from datasets import get_dataset_config_names

        with self.explained():
            return list(get_dataset_config_names(self.repo, revision=self.revision))

    def files(self) -> dict[str, list[str]]:
        """The URLs of each split's files, or of the named split's.

        They go to the readers of local files: `datasets` would turn `NA` or `007` in a CSV file
        into something else.
        """
        from datasets import load_dataset_builder

        with self.explained():
            builder = load_dataset_builder(self.repo, self.config, revision=self.revision)
        splits = {str(name): list(urls) for name, urls in builder.config.data_files.items()}
        if self.split and self.split not in splits:
            raise unknown_name(f"split of {self.repo} named", self.split, splits)
        return {name: urls for name, urls in splits.items() if self.split in (None, name)}

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn the clients' errors into a message that names the dataset and the fix."""
        from huggingface_hub import errors

        try:
            yield
        except errors.GatedRepoError:
            raise PairsmithError(
                f"{self.repo} is gated. Accept its terms on the Hub, then run `hf auth login`."
            ) from None
        except errors.RevisionNotFoundError:
            raise PairsmithError(f"{self.repo} has no revision {self.revision!r}.") from None
        except errors.RepositoryNotFoundError:
            raise PairsmithError(
                f"{self.repo} is neither a file or folder here nor a dataset on the Hub. "
                "Check the name; for a private dataset, run `hf auth login`."
            ) from None
        except PairsmithError:
            raise
        except Exception as error:  # the clients raise their own, httpx's and built-in errors
            raise PairsmithError(
                f"{self.repo} is not a file or folder here, and reading it from the Hub failed: "
                f"{str(error).partition('Example of usage')[0].strip()}\n"
                "Name a Hub dataset as owner/name, owner/name:config or owner/name:config:split."
            ) from None
