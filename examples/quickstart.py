"""Ask about a support message: python examples/quickstart.py [message.txt]"""

import enum
import os
import sys
import textwrap
from pathlib import Path

import systemone as so

MESSAGE = (
    "Hello, my order A-55120 arrived on March 3, 2026, and my card was charged twice for it. "
    "I paid $129.50. Please refund the extra charge today, as my rent is due."
)


class Team(enum.Enum):
    BILLING = "billing"
    SHIPPING = "shipping"
    TECHNICAL = "technical support"


class Ticket(so.Questions):
    refund = so.Noul("Is the customer asking for a refund?")
    team = so.Choice("Which team should handle this?", Team)
    urgency = so.Score("How urgent is it?", ["can wait", "this week", "today"])
    order = so.Text("What is the order number?")
    paid = so.Number("How much was paid?", unit="USD", decimals=2)
    arrived = so.Date("When did the order arrive?")
    courier = so.Text("Which courier company delivered it?")


def evidence(answer: so.Answer) -> str:
    match answer:
        case so.NoulAnswer():
            return f"p(yes) {answer.noul:.2f}"
        case so.ChoiceAnswer():
            return ", ".join(f"{option.value} {p:.2f}" for option, p in answer.ranked)
        case so.ScoreAnswer():
            return ", ".join(f"{answer.legend[level]} {p:.2f}" for level, p in answer.probabilities.items())
        case so.TextAnswer() | so.NumberAnswer() | so.DateAnswer():
            span = answer.span if answer.value is not None else None
            return f"p(null) {answer.p_null:.2f}" + (f", from {span.text!r} at {span.start}" if span else "")
    return ""


def main() -> None:
    message = Path(sys.argv[1]).read_text(encoding="utf-8-sig") if len(sys.argv) > 1 else MESSAGE
    chosen = os.environ.get("SYSTEMONE_PROVIDER") or os.environ.get("SYSTEMONE_URL")
    with so.Client() if chosen else so.Client(provider="local", timeout=None) as client:
        print(f"Provider: {client if chosen else 'local (small models; set SYSTEMONE_PROVIDER for a hosted one)'}")
        response = client.ask(message, Ticket)
    print(textwrap.fill(f"Message: {message.strip()}", 80), end="\n\n")
    for name in response:
        value = response[name].value
        print(f"{name:8} {round(value, 2) if isinstance(value, float) else value!s:15} {evidence(response[name])}")


if __name__ == "__main__":
    sys.stdout.reconfigure(errors="backslashreplace")  # a console may lack some of the message's characters
    try:
        main()
    except (so.SystemOneError, OSError) as error:
        sys.exit(f"{type(error).__name__}: {error}")
    except UnicodeDecodeError:
        sys.exit(f"{sys.argv[1]} is not UTF-8 text. Save it as UTF-8.")
