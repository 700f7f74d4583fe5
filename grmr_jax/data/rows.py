"""The records of a file, be it JSON, JSON Lines, Parquet or CSV. Its content tells which."""

import io
from collections.abc import Iterable
from typing import Any, NamedTuple

from grmr_jax import limits
from grmr_jax.data import spreadsheet
from grmr_jax.data.records import Faults, Row
from grmr_jax.errors import UserError
from grmr_jax.files import decoded, parse_json, read_bytes
from grmr_jax.locations import AnyPath

_PARQUET = b"PAR1"


class Contents(NamedTuple):
    rows: list[Row]
    version: str = ""  # That of an official file, which has its records under "data".


def read(path: AnyPath, faults: Faults) -> Contents:
    content = read_bytes(path)
    if content.startswith(_PARQUET):
        return Contents(_numbered(_parquet_records(content, path), "row"))
    text = decoded(content, path)
    if spreadsheet.has_header(text):
        return Contents(spreadsheet.conversations(text, faults))
    first_line, _, other_lines = text.strip().partition("\n")
    if not first_line or (other_lines and _is_json(first_line)):
        return Contents(_lines(text, faults))
    if "\0" not in text[:4] and first_line[0] not in "[{":
        raise UserError(
            f"{path} is not JSON or Parquet. Nor is it CSV, whose header needs the columns "
            "passage and question."
        )
    match value := parse_json(text, path):
        case {"data": list(records)} if not value.keys() & {"turns", "questions", "question"}:
            return Contents(_numbered(records, "record"), str(value.get("version", "")))
        case list(records):
            return Contents(_numbered(records, "record"))
    return Contents(_numbered([value], "record"))


def read_records[T](schema: type[T], path: AnyPath, expected: str) -> list[T]:
    rows = read(path, faults := Faults()).rows
    records = [record for _, record in faults.each_validated(schema, rows)]
    faults.refuse(path, expected)
    return records


def _numbered(records: Iterable[Any], unit: str) -> list[Row]:
    return [Row(n, f"{unit} {n}", record) for n, record in enumerate(records, start=1)]


def _lines(text: str, faults: Faults) -> list[Row]:
    """Only a line feed ends a line: a JSON text may hold U+2028."""
    rows: list[Row] = []
    for number, line in enumerate(text.split("\n"), start=1):
        if line.strip():
            try:
                rows.append(Row(len(rows) + 1, place := f"line {number}", parse_json(line, place)))
            except UserError as error:
                faults.append(str(error).removesuffix("."))
    return rows


def _is_json(line: str) -> bool:
    try:
        parse_json(line, "")
    except UserError:
        return False
    return True


def _parquet_records(content: bytes, origin: object) -> list[Any]:
    import pyarrow.parquet  # Slow to import.

    records, size = [], 0
    try:
        for batch in pyarrow.parquet.ParquetFile(io.BytesIO(content)).iter_batches(batch_size=64):
            limits.FILE.check(size := size + batch.nbytes, f"{origin}, once unpacked,")
            records += batch.to_pylist()
    except (pyarrow.ArrowException, OSError, ValueError, OverflowError) as error:
        raise UserError(f"{origin} is a damaged Parquet file: {error}. Get it again.") from error
    return records
