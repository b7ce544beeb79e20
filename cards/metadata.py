"""The card's YAML, which is all that `load_dataset` reads."""

import math
from collections.abc import Mapping
from typing import Any

import pyarrow as pa

from ..core.dataset.manifest import ConfigRecord, Manifest

_SIZES = ["1K", "10K", "100K", "1M", "10M", "100M", "1B", "10B", "100B", "1T"]
_DTYPES = {"float": "float32", "double": "float64", "halffloat": "float16"}


def metadata(manifest: Manifest, schemas: Mapping[str, pa.Schema]) -> dict[str, Any]:
    about = manifest.about
    rows = sum(split.rows for split in manifest.configs[0].splits)
    described = {
        "pretty_name": about.title,
        "license": manifest.license,
        "language": list(about.languages),
        "task_categories": list(about.tasks),
        "size_categories": [size_category(rows)],
        "tags": ["pairsmith", "sentence-transformers"],
    }
    return {
        **{key: value for key, value in described.items() if value},
        "configs": [_files(config, config is manifest.configs[0]) for config in manifest.configs],
        "dataset_info": [_info(config, schemas[config.name]) for config in manifest.configs],
    }


def size_category(rows: int) -> str:
    step = int(math.log10(max(rows, 1))) - 3
    return "n<1K" if step < 0 else f"{_SIZES[step]}<n<{_SIZES[step + 1]}"


def _files(config: ConfigRecord, default: bool) -> dict[str, Any]:
    files = [
        {"split": split.name, "path": [shard.path for shard in split.shards]}
        for split in config.splits
    ]
    return {
        "config_name": config.name,
        **({"default": True} if default else {}),
        "data_files": files,
    }


def _info(config: ConfigRecord, schema: pa.Schema) -> dict[str, Any]:
    return {
        "config_name": config.name,
        "features": _features(schema),
        "splits": [
            {"name": split.name, "num_bytes": split.text_bytes, "num_examples": split.rows}
            for split in config.splits
        ],
        "download_size": sum(shard.size for split in config.splits for shard in split.shards),
        "dataset_size": sum(split.text_bytes for split in config.splits),
    }


def _features(fields: pa.Schema | pa.StructType) -> list[dict[str, Any]]:
    return [{"name": field.name, **_feature(field.type)} for field in fields]


def _feature(kind: pa.DataType) -> dict[str, Any]:
    if pa.types.is_struct(kind):
        return {"struct": _features(kind)}
    if pa.types.is_list(kind):
        inner = _feature(kind.value_type)
        return {"list": inner.get("dtype") or inner.get("struct") or inner}
    return {"dtype": _DTYPES.get(str(kind), str(kind))}
