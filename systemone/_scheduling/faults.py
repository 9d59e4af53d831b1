"""What each error says about the provider. Retries, fallbacks and runs all act on this one table."""

import enum

from systemone import errors
from systemone._transport.faults import OUT_OF_FILES


class Fault(enum.Enum):
    THROTTLED = enum.auto()  # turned away for now, free of charge
    UNAVAILABLE = enum.auto()  # the server, or the way to it, is down
    FAILED = enum.auto()  # the server may be down, or may fail on this request alone
    TIMED_OUT = enum.auto()
    OUT_OF_FILES = enum.auto()  # on this machine, so nothing was sent
    UNPAID = enum.auto()
    UNSERVED = enum.auto()  # the provider has no model of the kind
    SETUP = enum.auto()  # the key, the address or the settings are wrong
    REQUEST = enum.auto()  # what was asked is wrong, or what was answered


RETRIED = {Fault.THROTTLED, Fault.UNAVAILABLE, Fault.FAILED, Fault.TIMED_OUT, Fault.OUT_OF_FILES}
FALLS_BACK = RETRIED | {Fault.UNPAID, Fault.UNSERVED}
STOPS_A_RUN = {Fault.UNPAID, Fault.UNSERVED, Fault.SETUP}

_SETUP_ERRORS = (errors.ConfigError, errors.AuthenticationError, errors.NotFoundError, errors.BudgetError)


def fault_of(error: errors.SystemOneError) -> Fault:
    if isinstance(error, errors.RateLimitError):
        return Fault.THROTTLED
    if isinstance(error, errors.APITimeoutError):
        return Fault.TIMED_OUT
    if isinstance(error, errors.APIConnectionError):
        if error.code == OUT_OF_FILES:
            return Fault.OUT_OF_FILES
        return Fault.FAILED if error.connected else Fault.UNAVAILABLE
    if isinstance(error, errors.ServerError):
        if error.status == 501:
            return Fault.UNSERVED
        if error.retry_after is not None:
            return Fault.THROTTLED
        if error.status in (502, 503, 529):
            return Fault.UNAVAILABLE
        return Fault.FAILED
    if isinstance(error, errors.BillingError):
        return Fault.UNPAID
    if isinstance(error, _SETUP_ERRORS) or 300 <= (error.status or 0) < 400:
        return Fault.SETUP
    return Fault.REQUEST


class Skipped(Exception):
    """A request was not sent, since its provider is down or throttling and a backup is at hand."""

    def __init__(self, fault: Fault) -> None:
        self.fault = fault


class Stopped(Exception):
    """A request was not sent, since its run has ended or its caller was interrupted."""
