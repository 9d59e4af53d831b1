"""Getting a request answered: the policy, written once, and the sync and async I/O that it runs on."""
