"""Times PyMongoArrow and PyArrow from BSON in memory to a Parquet file, to set beside the `shredder` benchmark.

    cargo bench --profile quick -p skink-columnar --bench shredder -- /tmp/orders.bson 150
    python against_pymongoarrow.py /tmp/orders.bson

No server takes part: the bytes go to the decoder that `find_arrow_all` uses, which learns the schema as it goes.
The time is the least of five turns.
"""

import sys
import tempfile
import time
from pathlib import Path

import pyarrow.parquet
from pymongoarrow.context import PyMongoArrowContext


def convert(dump: bytes) -> tuple[float, int]:
    with tempfile.TemporaryFile() as file:
        start = time.perf_counter()
        context = PyMongoArrowContext(schema=None)
        context.process_bson_stream(dump)
        table = context.finish()
        pyarrow.parquet.write_table(table, file, compression="snappy")
        return time.perf_counter() - start, table.num_rows


if __name__ == "__main__":
    dump = Path(sys.argv[1]).read_bytes()
    seconds, rows = min(convert(dump) for _ in range(5))
    print(f"{rows} documents, {len(dump) // 1_000_000} MB of BSON: {seconds:.3f} s")
