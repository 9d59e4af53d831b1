"""Servers that the SDK knows nothing about. Any vendor may be behind one, so every vendor's errors are recognised."""

from systemone._dialects.openrouter import OpenRouter
from systemone._dialects.standard import Dialect, Payload, unsupported, write_json
from systemone._protocol.failures import ErrorClass, ErrorDetail
from systemone._protocol.request import Request


class Conforming(Dialect):
    """A server that its user says follows the specification."""

    def read_error(self, status: int, body: object, request: Request | None) -> ErrorDetail:
        return OpenRouter().read_error(status, body, request)

    def classify(self, error: ErrorDetail) -> ErrorClass | None:
        return OpenRouter().classify(error)  # which goes on to ask the other vendors


class Unnamed(Conforming):
    """A server given by its address alone. It gets only what no known server ignores."""

    dates_decisions = False

    def encode(self, request: Request) -> Payload:
        if request.assets:
            raise unsupported(
                "assets",
                "servers take images and files in different forms, and ignore the others without saying so. Name "
                "yours with provider=: llamacpp, vllm, ollama, sglang, litellm, or open-systemone for one that "
                "follows the specification.",
            )
        return write_json(request)
