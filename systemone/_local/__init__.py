"""Small pretrained models behind the wire protocol, for trying the SDK without a key. It imports no client code."""

DEFAULT_MODELS = {
    "decision": "MoritzLaurer/deberta-v3-base-zeroshot-v2.0",
    "extraction": "deepset/roberta-base-squad2",
}
# The commits that were tested. A model's main branch can change under its users.
REVISIONS = {
    DEFAULT_MODELS["decision"]: "8e7e5af5983a0ddb1a5b45a38b129ab69e2258e8",
    DEFAULT_MODELS["extraction"]: "adc3b06f79f797d1c575d5479d6f5efe54a9e3b4",
}


class ModelUnavailable(Exception):
    """A model cannot be downloaded or is not of a kind that runs here."""
