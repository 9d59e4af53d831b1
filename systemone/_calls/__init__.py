"""What the settings, the budgets, the requests and the cache all know of a call."""
