"""Annotate a Spark frame with mapInArrow: SYSTEMONE_PROVIDER=... python examples/spark_annotate.py [STORE]

The job has one budget and one cache, both in STORE: a file for one machine, or a redis:// URL for several. So a
retried task neither gets a fresh budget nor pays again for the rows that it had finished.
"""

import os
import sys
from collections.abc import Iterator

import pyarrow as pa
from pyspark.sql import DataFrame, SparkSession
from pyspark.sql.pandas.types import from_arrow_schema, to_arrow_schema

import systemone as so

TOKENS = 100_000


class Ticket(so.Questions):
    refund = so.Noul("Is the customer asking for a refund?")
    paid = so.Number("How much was paid?", decimals=2)
    ordered = so.DateTime("When was the order placed?")


def annotate(tickets: DataFrame, client: so.Client) -> DataFrame:
    def label(batches: Iterator[pa.RecordBatch]) -> Iterator[pa.RecordBatch]:
        for batch in batches:
            yield client.annotate(batch, Ticket, state="body", progress=False)

    empty = pa.RecordBatch.from_pylist([], to_arrow_schema(tickets.schema))  # it gives the types, and sends nothing
    return tickets.mapInArrow(label, from_arrow_schema(next(label(iter([empty]))).schema, prefer_timestamp_ntz=True))


def main(store: str = "job.sqlite") -> None:
    os.environ["PYSPARK_PYTHON"] = sys.executable
    os.environ["SPARK_LOCAL_IP"] = "127.0.0.1"
    budget = so.Budget(tokens=TOKENS, store=store, name="refunds")
    settings = {"spark.master": "local[2,3]", "spark.ui.enabled": False, "spark.sql.session.timeZone": "UTC"}
    with (
        SparkSession.builder.config(map=settings).getOrCreate() as spark,
        so.Client(cache=store, budget=budget) as client,
    ):
        tickets = spark.range(200, numPartitions=4).selectExpr("concat('Please refund order ', id, '.') AS body")
        table = annotate(tickets, client).toArrow()
    print(table.to_pandas().to_csv())


if __name__ == "__main__":
    main(*sys.argv[1:])
