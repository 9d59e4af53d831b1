"""A server that the SDK knows nothing about."""

from systemone._dialects.standard import Dialect
from systemone._dialects.writing import Payload, unsupported, write_json
from systemone._protocol.request import Request


class Unnamed(Dialect):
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
