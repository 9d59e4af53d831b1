"""Small pretrained models behind the wire protocol, for trying the SDK without a key. It imports no client code."""

DEFAULT_MODELS = {
    "decision": "MoritzLaurer/deberta-v3-base-zeroshot-v2.0",
    "extraction": "deepset/roberta-base-squad2",
}


class ModelUnavailable(Exception):
    """A model cannot be downloaded or is not of a kind that runs here."""
