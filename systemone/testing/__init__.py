"""A scripted server for your own tests. It needs no network, and sits under the real client and its validation."""

from systemone.testing._script import MISSING, Scripted, ScriptError
from systemone.testing._server import FakeServer

__all__ = ["MISSING", "FakeServer", "ScriptError", "Scripted"]
