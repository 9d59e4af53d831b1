"""Annotate a partitioned frame on worker processes: SYSTEMONE_PROVIDER=... python examples/dask_annotate.py [STORE]

The job has one budget and one cache, both in STORE: a file for one machine, or a redis:// URL for several. So a
retried task neither gets a fresh budget nor pays again for the rows that it had finished.
"""

import sys

import dask.dataframe as dd
import pandas as pd
from dask.distributed import Client, LocalCluster

import systemone as so

TOKENS = 100_000


class Ticket(so.Questions):
    refund = so.Noul("Is the customer asking for a refund?")
    paid = so.Number("How much was paid?", decimals=2)
    ordered = so.DateTime("When was the order placed?")


def annotate(tickets: dd.DataFrame, client: so.Client) -> dd.DataFrame:
    def label(partition: pd.DataFrame) -> pd.DataFrame:
        return client.annotate(partition, Ticket, state="body", progress=False)

    return tickets.map_partitions(label, meta=label(tickets._meta))  # an empty frame gives the types, and sends nothing


def main(store: str = "job.sqlite") -> None:
    frame = pd.DataFrame({"body": [f"Please refund order {number}." for number in range(200)]})
    budget = so.Budget(tokens=TOKENS, store=store, name="refunds")
    with (
        LocalCluster(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0") as cluster,
        Client(cluster),
        so.Client(cache=store, budget=budget) as client,
    ):
        table = annotate(dd.from_pandas(frame, npartitions=4), client).compute(retries=2)
    print(table.to_csv())


if __name__ == "__main__":
    main(*sys.argv[1:])
