"""Many states: the runs behind `map` and `annotate`."""
