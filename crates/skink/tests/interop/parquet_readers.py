"""Checks that PyArrow and DuckDB read Skink's Parquet to the same values, and that Skink reads theirs.

    python parquet_readers.py SKINK [FILE...]

SKINK is the binary. Each FILE, of any kind that it imports, is checked beside the seeded documents.
"""

import datetime
import decimal
import json
import random
import re
import subprocess
import sys
import tempfile
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

import bson
import duckdb
import pyarrow
import pyarrow.parquet

SEEDS = range(40)
COMPRESSIONS = ["snappy", "gzip", "zstd", "uncompressed"]
CODEC = bson.CodecOptions(tz_aware=True)
LEAP_DAY = datetime.datetime(2024, 2, 29, 1, 2, 3, 4000, datetime.UTC)
UUID = uuid.UUID("f0e1d2c3-0405-0607-0809-0a0b0c0d0e0f")
NAMES = ["a", "b", "list", "element", "x.y", "ü ß"]

SCALARS: list[Callable[[random.Random], Any]] = [
    lambda _: None,
    lambda _: {},
    lambda _: bson.MinKey(),
    lambda _: bson.MaxKey(),
    lambda _: bson.Code("f()"),
    lambda _: bson.Code("f()", {"x": 1}),
    lambda _: bson.Regex("a/b", int(re.IGNORECASE)),
    lambda _: bson.Binary.from_uuid(UUID),
    lambda rng: rng.random() < 0.5,
    lambda rng: rng.randrange(-(2**31), 2**31),
    lambda rng: bson.Int64(rng.randrange(-(2**63), 2**63)),
    lambda rng: rng.choice([rng.random(), -0.0, 0.0, float("nan"), float("inf")]),
    lambda rng: rng.choice(["", "é\0", "text", "long" * 100]),
    lambda rng: rng.randbytes(rng.randrange(4)),
    lambda rng: bson.Binary(rng.randbytes(3), 128),
    lambda rng: bson.ObjectId(rng.randbytes(12)),
    lambda rng: bson.Timestamp(rng.randrange(2**32), 7),
    lambda rng: LEAP_DAY - datetime.timedelta(days=rng.randrange(40_000)),
    lambda rng: bson.Decimal128(decimal.Decimal(rng.randrange(-999, 999)) / 4),
    lambda rng: bson.Decimal128(f"{rng.randrange(-99, 99)}.25"),
]

Steps = tuple[str, ...]


def random_documents(seed: int) -> list[dict[str, Any]]:
    rng = random.Random(seed)
    scalars = rng.sample(SCALARS, rng.choice([1, 2, 4, len(SCALARS)]))

    def document(depth: int) -> dict[str, Any]:
        return {name: value(depth) for name in rng.sample(NAMES, rng.randrange(4))}

    def value(depth: int) -> Any:
        shape = rng.randrange(4) if depth > 0 else None
        if shape == 0:
            return document(depth - 1)
        if shape == 1:
            return [value(depth - 1) for _ in range(rng.randrange(4))]
        return rng.choice(scalars)(rng)

    return [document(seed % 4) for _ in range(200)]


def column_of(value: Any) -> tuple[str, Any]:
    """The name of a value's type, and the value as docs/parquet.md says that it is stored."""
    match value:
        case bool():
            return "bool", value
        case bson.Int64():
            return "int64", int(value)
        case int():
            return "int32", value
        case float():
            return "double", value
        case bson.Code(scope=None):
            return "javascript", str(value)
        case bson.Code():
            return "bson", bson.encode({"v": value})
        case str():
            return "string", value
        case bson.Binary(subtype=4):
            return "uuid", str(value.as_uuid())
        case bson.Binary():
            return f"binData{value.subtype}", bytes(value)
        case bytes():
            return "binData", value
        case bson.ObjectId():
            return "objectId", str(value)
        case datetime.datetime():
            return "date", value
        case bson.Timestamp():
            return "timestamp", value.time << 32 | value.inc
        case bson.Decimal128():
            return "decimal", value.to_decimal()
        case bson.Regex():
            return "regex", f"/{value.pattern}/i"
        case bson.MinKey():
            return "minKey", True
        case bson.MaxKey():
            return "maxKey", True
        case list():
            return "array", value
        case _:
            return "object", value


def as_stored(value: Any, path: Steps, types: dict[Steps, str]) -> Any:
    if value is None:
        return None
    name, stored = column_of(value)
    if types.get(path) == "mixed":
        return {name: as_stored(value, (*path, name), types)}
    if types.get(path) in ("object", "decimal"):
        return str(stored)
    if name == "array":
        return [as_stored(item, (*path, "element"), types) for item in value]
    if name == "object":
        return {key: as_stored(item, (*path, key), types) for key, item in value.items()}
    return stored


def comparable(value: Any) -> Any:
    """Leaves out null fields, and tells 1 from 1.0 and True, and 0.0 from -0.0."""
    match value:
        case dict():
            return {key: comparable(item) for key, item in value.items() if item is not None}
        case list():
            return [comparable(item) for item in value]
        case datetime.datetime():
            return value
        case uuid.UUID():
            return repr(str(value))
        case _:
            return repr(value)


def assert_same(found: list[Any], expected: list[Any], context: str) -> None:
    for place, (one, other) in enumerate(zip(comparable(found), comparable(expected), strict=True)):
        assert one == other, f"{context}, row {place}:\n{one}\n{other}"


class Checks:
    def __init__(self, skink: str, folder: Path) -> None:
        self.skink = skink
        self.dump = folder / "documents.bson"
        self.parquet = folder / "documents.parquet"
        self.duck = duckdb.connect(config={"autoinstall_known_extensions": False})

    def convert(self, *arguments: str | Path) -> str:
        done = subprocess.run([self.skink, "convert", *arguments], capture_output=True, text=True, check=False)
        assert done.returncode == 0, done.stderr
        return done.stderr

    def write(self, documents: list[dict[str, Any]], *options: str) -> None:
        self.dump.write_bytes(b"".join(map(bson.encode, documents)))
        self.convert(self.dump, self.parquet, *options)

    def imported(self, file: Path) -> list[dict[str, Any]]:
        self.convert(file, self.dump)
        return bson.decode_all(self.dump.read_bytes(), CODEC)

    def all_read_the_same(self, documents: list[dict[str, Any]], context: str, *options: str) -> None:
        self.write(documents, *options)
        metadata = json.loads(pyarrow.parquet.read_metadata(self.parquet).metadata[b"skink.types"])
        types = {tuple(path): name for path, name in metadata["types"]}
        expected = [as_stored(document, (), types) for document in documents]
        assert_same(pyarrow.parquet.read_table(self.parquet).to_pylist(), expected, f"PyArrow, {context}")
        assert_same(
            self.duck.read_parquet(str(self.parquet)).to_arrow_table().to_pylist(), expected, f"DuckDB, {context}"
        )
        assert_same(self.imported(self.parquet), documents, f"Skink, {context}")

    def statistics_hide_no_row(self) -> None:
        def row(n: int) -> dict[str, Any]:
            price = bson.Decimal128(decimal.Decimal(n - 500).scaleb(-2))
            return {
                "i": n - 500,
                "s": "aé"[n % 2] + str(n),
                "f": float("nan") if n == 3 else n / 2,
                "d": price,
                "b": n > 990,
            }

        self.write([row(n) for n in range(1000)], "--max-row-group-size", "4KB")
        counts = {"i < -490": 10, "s = 'é777'": 1, "s > 'z'": 500, "f = 'NaN'": 1, "f <= 0": 1, "d < -4.9": 10, "b": 9}
        for condition, count in counts.items():
            assert len(self.duck.read_parquet(str(self.parquet)).filter(condition)) == count, condition
        assert pyarrow.parquet.read_table(self.parquet, filters=[("i", ">=", 490), ("f", ">", 0)]).num_rows == 10

    def files_of_other_writers_are_read(self) -> None:
        query = f"""select 1::tinyint i8, 4000000000::uinteger u32, 18446744073709551615::ubigint u64, 0.5::float f,
            -1.25::decimal(4, 2) narrow, -1.5::decimal(30, 1) wide, date '2024-02-29' "day", time '01:02:03.5' "time",
            timestamp '2024-02-29 01:02:03.004567' "at", uuid '{UUID}' id, 'x'::blob bytes, null::int "none",
            map {{'k': 1}} pairs, [[1, null], []] lists, {{'a': [{{'b': 'é'}}]}} nested"""
        expected = {
            "i8": 1,
            "u32": bson.Int64(4_000_000_000),
            "u64": bson.Decimal128("18446744073709551615"),
            "f": 0.5,
            "narrow": bson.Decimal128("-1.25"),
            "wide": bson.Decimal128("-1.5"),
            "day": LEAP_DAY.replace(hour=0, minute=0, second=0, microsecond=0),
            "time": "01:02:03.5",
            "at": LEAP_DAY,
            "id": bson.Binary.from_uuid(UUID),
            "bytes": b"x",
            "pairs": [{"key": "k", "value": 1}],
            "lists": [[1, None], []],
            "nested": {"a": [{"b": "é"}]},
        }
        self.duck.sql(query).write_parquet(str(self.parquet))
        assert "times are cut" in self.convert(self.parquet, self.dump)
        assert_same(self.imported(self.parquet), [expected], "written by DuckDB")
        table = pyarrow.parquet.read_table(self.parquet)
        for options in [
            {"compression": "lz4", "data_page_version": "2.0", "write_page_checksum": True},
            {"compression": "gzip", "use_deprecated_int96_timestamps": True, "use_compliant_nested_type": False},
            {"compression": "zstd", "use_dictionary": False, "store_decimal_as_integer": True},
        ]:
            pyarrow.parquet.write_table(table, self.parquet, **options)
            assert_same(self.imported(self.parquet), [expected], f"written by PyArrow with {options}")


def main(skink: str, *files: str) -> None:
    with tempfile.TemporaryDirectory() as folder:
        checks = Checks(skink, Path(folder))
        for seed in SEEDS:
            options = [
                "--compression",
                COMPRESSIONS[seed // 4 % 4],
                "--max-row-group-size",
                ["5KB", "1MB"][seed % 3 % 2],
            ]
            checks.all_read_the_same(random_documents(seed), f"seed {seed}", *options)
        checks.all_read_the_same([], "no documents")
        checks.all_read_the_same([{}, {}], "no fields")
        long = [{"s": f"{n if n > 9000 else n % 7:0200}", "l": [n % 5] * (n % 4)} for n in range(20_000)]
        checks.all_read_the_same(long, "several pages")
        checks.statistics_hide_no_row()
        checks.files_of_other_writers_are_read()
        for file in files:
            documents = checks.imported(Path(file))
            checks.all_read_the_same(documents, file)
            print(f"{file}: {len(documents)} documents")
    print("PyArrow, DuckDB and Skink agree.")


if __name__ == "__main__":
    main(*sys.argv[1:])
