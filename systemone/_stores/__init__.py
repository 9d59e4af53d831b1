"""Where budgets and cached replies are kept. docs/stores.md has the formats, which later releases must keep reading."""
