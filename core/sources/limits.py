"""What the readers refuse, so that a damaged or hostile file cannot exhaust memory."""

from ..errors import PairsmithError

RECORD_BYTES = 32 << 20
"""One line, cell or text file."""
WHOLE_FILE_BYTES = 512 << 20
"""A format that can only be parsed whole: a JSON document or a workbook, uncompressed."""
COLUMNS = 5000
SHEET_CELLS = 30_000_000
EXPANSION = 200
"""How many times its size a compressed file may expand, once past `FREE_EXPANSION_BYTES`."""
COLUMNAR_EXPANSION = 2000
"""The same for parquet and Arrow, which store a repeated text once."""
FREE_EXPANSION_BYTES = 32 << 20

BATCH_BYTES = 2 << 20
BATCH_ROWS = 8192


def record_too_large(where: str) -> PairsmithError:
    return PairsmithError(
        f"{where} is longer than {RECORD_BYTES >> 20} MB, the limit for one record. "
        "Check the file's format, or split the record."
    )


def check_whole(name: str, size: int) -> None:
    if size > WHOLE_FILE_BYTES:
        raise PairsmithError(
            f"{name} holds over {WHOLE_FILE_BYTES >> 20} MB in a form that can only be read whole. "
            "Save it as JSON Lines, CSV or plain parquet."
        )


def check_expansion(name: str, stored: int, expanded: int, limit: int = EXPANSION) -> None:
    if expanded > max(FREE_EXPANSION_BYTES, limit * stored):
        raise PairsmithError(
            f"{name} expands to more than {limit:,} times its size, which real text does not. "
            "If you trust it, save it as uncompressed text."
        )
