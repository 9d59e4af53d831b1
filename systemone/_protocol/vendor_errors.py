"""How vendors say the things that need a class of their own. Any of them may be behind any address."""

import re

from systemone import errors
from systemone._protocol.envelopes import MOST_CHARACTERS_SEARCHED, ErrorDetail

_CODES: dict[type[errors.SystemOneError], str] = {
    errors.RateLimitError: "openrouter_in_flight_budget",  # a 402 that clears when other requests end
    errors.UnsupportedQuestionTypeError: "unsupported_question_type",
    errors.UnsupportedParameterError: r"unsupported_parameter|litellm\.UnsupportedParamsError",
    errors.RefusedError: (
        "refused|content_filter|content_policy_violation|invalid_prompt"
        r"|safety|prohibited_content|blocklist|image_safety|content_blocked|litellm\.ContentPolicyViolationError"
    ),
    errors.InputTooLargeError: (
        r"context_length_exceeded|max_tokens_exceeded|exceed_context_size_error|5021|litellm\.ContextWindowExceededError"
    ),
    # A LiteLLM without a database answers `no_db_connection` to any key but its master key.
    errors.AuthenticationError: "authentication_error|no_db_connection",
    errors.BillingError: (
        r"insufficient_quota|credit_balance_exhausted|billing_\w+|\w*(usage|spend)_limit_exceeded|budget_exceeded"
        r"|3036|4006|\w*PerDay[\w-]*"
    ),
}
_TOO_LONG = (
    "maximum (context|model) length|(exceeds|fit|than) [^.]{0,30}context (length|window|size)"
    "|context (length|window) exceeded"
    r"|input is never truncated|requires [\d,]+ tokens|exceeds the (token limit|maximum number of tokens)"
    r"|(input|prompt|state)[^.]{0,80}(too long|exceeds).{0,80}tokens"
)
# Some vendors have no code for a fault. It is then known by its status and the words of its message.
_MESSAGES: list[tuple[tuple[int, ...], str, type[errors.SystemOneError]]] = [
    ((400, 422), _TOO_LONG, errors.InputTooLargeError),
    ((429,), "Request too large", errors.InputTooLargeError),  # it is above the whole limit on tokens
    # OpenAI's daily limits (RPD and TPD) are left out, since they refill gradually and say how long to wait.
    ((429,), r"per.day(?! \([RT]PD)|credits are depleted|no credits remaining|daily free alloc", errors.BillingError),
    ((403,), "Key limit exceeded", errors.BillingError),
    ((400,), "API key (not valid|expired)", errors.AuthenticationError),
    ((502,), "refused to answer question", errors.RefusedError),  # OpenRouter, for OpenAI's model
]
_UNKNOWN_TYPE = (
    r"(unknown|unsupported) question type|Input tag '[^']*' found using 'type'"
    r"|\btype\"?:? (must be|expected) one of|/type' must be"
)


def recognise(error: ErrorDetail) -> type[errors.SystemOneError] | None:
    message = error.message[:MOST_CHARACTERS_SEARCHED]
    codes = (
        (error.code or "", *error.other_codes) if error.status < 500 else ()
    )  # a 5xx is the server's, whatever its code
    for kind, pattern in _CODES.items():
        if any(re.fullmatch(pattern, code) for code in codes):
            return kind
    for statuses, pattern, kind in _MESSAGES:
        if error.status in statuses and re.search(pattern, message, re.IGNORECASE):
            return kind
    if error.status not in (400, 422):
        return None
    fastapi_rejects_type = error.code == "literal_error" and (error.param or "").endswith(".type")
    if fastapi_rejects_type or re.search(_UNKNOWN_TYPE, message, re.IGNORECASE):
        return errors.UnsupportedQuestionTypeError
    return None
