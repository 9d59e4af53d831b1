"""The wire format: the generated models, and checks of data against them."""
