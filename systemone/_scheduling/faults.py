"""What each error says about the provider. Retries, fallbacks, budgets and runs all act on this one table."""

import enum
from typing import NamedTuple

from systemone import errors
from systemone._transport.faults import OUT_OF_FILES, STALLED

_NOT_IMPLEMENTED = 501
_BUSY_STATUSES = (503, 529)
_GATEWAY_TIMEOUTS = (504, 524)  # the gateway gave up, and the model behind it may have worked on
_SETUP_ERRORS = (errors.ConfigError, errors.AuthenticationError, errors.NotFoundError, errors.BudgetError)


class Fault(enum.Enum):
    """The kind of a failure, which decides what is done about it."""

    THROTTLED = enum.auto()  # refused for now
    BUSY = enum.auto()  # some servers say this when they are down, and others at their rate limit
    UNREACHABLE = enum.auto()  # no connection was made
    FAILED = enum.auto()  # the server may be down, or may fail on this request alone
    LOST = enum.auto()  # the request went out, and the model's reply never came back
    TIMED_OUT = enum.auto()
    STALLED = enum.auto()  # the attempt was given up, while its call had time for another
    OUT_OF_FILES = enum.auto()  # on this machine, so nothing was sent
    UNPAID = enum.auto()
    UNSERVED = enum.auto()  # the provider has no model of the kind
    SETUP = enum.auto()  # the key, the address or the settings are wrong
    REQUEST = enum.auto()  # what was asked is wrong, or what was answered

    @property
    def meaning(self) -> "Meaning":
        return _MEANINGS[self]


class Meaning(NamedTuple):
    """What follows from one kind of failure, for retries, fallbacks, runs and budgets."""

    is_retried: bool = False
    falls_back: bool = False
    stops_a_run: bool = False
    may_be_billed: bool = False  # although no answer came


_MEANINGS = {
    Fault.THROTTLED: Meaning(is_retried=True, falls_back=True),
    Fault.BUSY: Meaning(is_retried=True, falls_back=True),
    Fault.UNREACHABLE: Meaning(is_retried=True, falls_back=True),
    Fault.FAILED: Meaning(is_retried=True, falls_back=True),
    Fault.LOST: Meaning(is_retried=True, falls_back=True, may_be_billed=True),
    Fault.TIMED_OUT: Meaning(is_retried=True, falls_back=True, may_be_billed=True),
    Fault.STALLED: Meaning(is_retried=True, falls_back=True, may_be_billed=True),
    Fault.OUT_OF_FILES: Meaning(is_retried=True, falls_back=True),
    Fault.UNPAID: Meaning(falls_back=True, stops_a_run=True),
    Fault.UNSERVED: Meaning(falls_back=True, stops_a_run=True),
    Fault.SETUP: Meaning(stops_a_run=True),
    Fault.REQUEST: Meaning(),
}


def fault_of(error: errors.SystemOneError) -> Fault:
    if isinstance(error, errors.RateLimitError):
        return Fault.THROTTLED
    if isinstance(error, errors.APIConnectionError):
        return _fault_of_connection(error)
    if isinstance(error, errors.ServerError):
        return _fault_of_server(error)
    if isinstance(error, errors.BillingError):
        return Fault.UNPAID
    is_redirect = error.status is not None and 300 <= error.status < 400
    if is_redirect or isinstance(error, _SETUP_ERRORS):
        return Fault.SETUP
    return Fault.REQUEST


def _fault_of_connection(error: errors.APIConnectionError) -> Fault:
    if error.code == STALLED and error.status is None:
        return Fault.STALLED
    if isinstance(error, errors.APITimeoutError):
        return Fault.TIMED_OUT
    if error.code == OUT_OF_FILES:
        return Fault.OUT_OF_FILES
    if error.connected:
        return Fault.LOST
    return Fault.UNREACHABLE


def _fault_of_server(error: errors.ServerError) -> Fault:
    if error.status == _NOT_IMPLEMENTED:
        return Fault.UNSERVED
    if error.status in _GATEWAY_TIMEOUTS:
        return Fault.LOST
    if error.retry_after is not None:
        return Fault.THROTTLED
    if error.status in _BUSY_STATUSES:
        return Fault.BUSY
    return Fault.FAILED


class Skipped(Exception):
    """A request was not sent, since its provider is down or throttling and a backup is at hand."""

    def __init__(self, fault: Fault) -> None:
        self.fault = fault


class Stopped(Exception):
    """A request was not sent, since its run has ended or its caller was interrupted."""
