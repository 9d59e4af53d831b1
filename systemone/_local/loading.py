"""Finds a model in a folder or on Hugging Face, and loads it once for the process."""

import contextlib
import functools
import json
import threading
from dataclasses import dataclass
from pathlib import Path

import huggingface_hub
from safetensors.numpy import load_file
from tokenizers import Tokenizer, models, pre_tokenizers, processors

from systemone._local import REVISIONS, ModelUnavailable
from systemone._local.networks import DebertaClassifier, RobertaSpans
from systemone._runtime.per_process import PerProcess

_FILES = ["config.json", "model.safetensors", "tokenizer.json", "vocab.json", "merges.txt"]
_LONGEST_COMPLAINT = 300  # characters
_NETWORKS: dict[str, type[DebertaClassifier | RobertaSpans]] = {
    "DebertaV2ForSequenceClassification": DebertaClassifier,
    "RobertaForQuestionAnswering": RobertaSpans,
}


@dataclass(frozen=True)
class LocalModel:
    network: DebertaClassifier | RobertaSpans
    tokenizer: Tokenizer


_loaded: dict[str, LocalModel] = {}
_lock = PerProcess(threading.Lock)


def load(name: str) -> LocalModel:
    with _lock.get():
        if name not in _loaded:
            try:
                _loaded[name] = _from_name(name)
            except Exception as error:  # the hub, the tokenizer and the weights each have their own kinds
                complaint = str(error)[:_LONGEST_COMPLAINT]
                raise ModelUnavailable(
                    f"Cannot load the local model {name!r} ({type(error).__name__}: {complaint}). "
                    "Name a folder, or a model on Hugging Face; its first use needs the network."
                ) from None
        return _loaded[name]


def _from_name(name: str) -> LocalModel:
    folder = Path(name).expanduser()
    if folder.is_dir():
        return _from_folder(folder)
    download = functools.partial(
        huggingface_hub.snapshot_download, name, revision=REVISIONS.get(name), allow_patterns=_FILES
    )
    with contextlib.suppress(Exception):  # a complete earlier download needs no network
        return _from_folder(Path(download(local_files_only=True)))
    return _from_folder(Path(download()))


def _from_folder(folder: Path) -> LocalModel:
    config = json.loads((folder / "config.json").read_bytes())
    network = _NETWORKS.get(config["architectures"][0])
    if network is None:
        raise ValueError(f"only {' and '.join(_NETWORKS)} models run here")
    if network is DebertaClassifier:
        is_supported = "entailment" in config["label2id"] and not config.get("conv_kernel_size")
        if not is_supported:
            raise ValueError("a decision model must be a DeBERTa-v3 with the label 'entailment'")
    return LocalModel(network(config, load_file(folder / "model.safetensors")), _tokenizer(folder))


def _tokenizer(folder: Path) -> Tokenizer:
    if (folder / "tokenizer.json").exists():
        tokenizer = Tokenizer.from_file(str(folder / "tokenizer.json"))
    else:  # RoBERTa's older layout
        tokenizer = Tokenizer(models.BPE.from_file(str(folder / "vocab.json"), str(folder / "merges.txt")))
        tokenizer.pre_tokenizer = pre_tokenizers.ByteLevel(add_prefix_space=False)
        tokenizer.post_processor = processors.RobertaProcessing(("</s>", 2), ("<s>", 0), add_prefix_space=False)
    tokenizer.no_padding()
    tokenizer.no_truncation()
    tokenizer.encode_special_tokens = True  # "[SEP]" in the state is text
    return tokenizer
