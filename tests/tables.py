import pandas as pd
import pyarrow as pa


def as_arrow(frame):
    return pa.Table.from_pandas(frame, preserve_index=False) if isinstance(frame, pd.DataFrame) else pa.table(frame)


def column(frame, name):
    return as_arrow(frame)[name].to_pylist()
