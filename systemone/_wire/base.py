"""The base of the generated wire models."""

from typing import Annotated, Any, TypeAlias, TypeVar

from pydantic import BaseModel, ConfigDict, GetCoreSchemaHandler

T = TypeVar("T")


class _FailFast:
    """Stops at the first bad item. An error for each would take a thousand times the memory of the reply."""

    def __get_pydantic_core_schema__(self, source: Any, handler: GetCoreSchemaHandler) -> Any:
        return {**handler(source), "fail_fast": True}


Array: TypeAlias = Annotated[list[T], _FailFast()]
Object: TypeAlias = Annotated[dict[str, T], _FailFast()]


class WireModel(BaseModel):
    # Validators are built on first use, so a program pays only for the question types that it asks.
    model_config = ConfigDict(strict=True, allow_inf_nan=False, defer_build=True)
