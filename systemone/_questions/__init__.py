"""The question types. Each module has a family's builders, answers and rules."""
