"""Annotate a partitioned frame on worker processes: SYSTEMONE_PROVIDER=... python examples/dask_annotate.py"""

import dask.dataframe as dd
import pandas as pd
from dask.distributed import Client, LocalCluster

import systemone as so

WORKERS = 2
RATE = 100  # requests a second, for the whole cluster
TOKENS = 1_000_000  # for the whole job


class Ticket(so.Questions):
    refund = so.Noul("Is the customer asking for a refund?")
    paid = so.Number("How much was paid?", decimals=2)
    ordered = so.DateTime("When was the order placed?")


def annotate(tickets: dd.DataFrame, client: so.Client) -> dd.DataFrame:
    # Processes share neither a rate nor a budget. A worker with one thread runs one partition at a time, so the rate
    # is divided among the workers. Every partition spends, so the budget is divided among the partitions.
    rate, tokens = RATE / WORKERS, TOKENS // tickets.npartitions

    def label(partition: pd.DataFrame) -> pd.DataFrame:
        limited = client.with_options(rate=rate, budget=so.Budget(tokens=tokens))
        return limited.annotate(partition, Ticket, state="body", progress=False)

    return tickets.map_partitions(label, meta=label(tickets._meta))  # an empty frame gives the types, and sends nothing


def main() -> None:
    frame = pd.DataFrame({"body": [f"Please refund order {number}." for number in range(40)]})
    with (
        LocalCluster(
            n_workers=WORKERS, threads_per_worker=1, host="127.0.0.1", dashboard_address="127.0.0.1:0"
        ) as cluster,
        Client(cluster),
        so.Client(cache="answers.sqlite") as client,
    ):
        table = annotate(dd.from_pandas(frame, npartitions=4), client).compute()
    print(table.to_csv())


if __name__ == "__main__":
    main()
