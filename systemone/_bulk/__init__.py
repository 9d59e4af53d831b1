"""Many states: `map`, data frames, and the answer cache."""
