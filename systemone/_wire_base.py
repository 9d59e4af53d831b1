"""The base of the generated wire models."""

from pydantic import BaseModel, ConfigDict


class WireModel(BaseModel):
    # Validators are built on first use, so a program pays only for the question types that it asks.
    model_config = ConfigDict(strict=True, allow_inf_nan=False, defer_build=True)
