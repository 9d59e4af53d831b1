"""Find a clause late in a text that is several times longer than the model can read: python examples/long_contract.py

It needs no key, only the extra `local`.
"""

import systemone as so

FILLER = [
    "The Supplier shall keep its tools and premises clean and in good working order.",
    "Each party shall appoint a manager, and the managers shall meet to review the work.",
    "Goods shall be packed so that they reach the Buyer in good condition.",
    "The Buyer may inspect the goods, and shall report any defect in writing.",
]
CLAUSE = "This agreement is governed by the laws of Portugal."


class Terms(so.Questions):
    law = so.Text("The laws of which country govern this agreement?")


def contract() -> str:
    paragraphs = [" ".join(FILLER[number % 4 :] + FILLER[: number % 4]) for number in range(36)]
    paragraphs.insert(32, CLAUSE)
    return "\n\n".join(paragraphs)


if __name__ == "__main__":
    text = contract()
    with so.Client("local", timeout=None) as client:
        response = client.ask(text, Terms, windows=so.Windows(1_500, overlap=200))
    law = response.answers.law
    print(f"{len(text):,} characters, in {len(response.replies)} requests and {response.usage.input_tokens:,} tokens")
    print(f"Governing law: {law.value}, at {law.span}")
