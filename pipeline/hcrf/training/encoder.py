"""Making word vectors from a pretrained encoder, once, and keeping them in the user's cache."""

import hashlib
import logging
import os
import threading
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import suppress
from functools import cache
from pathlib import Path

import numpy as np

from hcrf import storage
from hcrf.cluster.environment import overridden
from hcrf.errors import HcrfError, InputError
from hcrf_core.base import archive
from hcrf_core.base.arrays import Floats
from hcrf_core.features.word_vectors import WordVectors, open_tokeniser

log = logging.getLogger("hcrf")

DEFAULT_ENCODER = "Xenova/all-MiniLM-L6-v2@751bff37182d3f1213fa05d7196b954e230abad9"
_TOKENISER = "tokenizer.json"
_WEIGHTS = ("onnx/model_quantized.onnx", "onnx/model.onnx", "model.onnx", "model.safetensors")
_SECONDS_TO_ANSWER = 5
_PIECES_AT_ONCE = 512
_SILENT = {
    "HF_HUB_DISABLE_TELEMETRY": "1",
    "HF_HUB_DISABLE_PROGRESS_BARS": "1",
    "HF_HUB_VERBOSITY": "error",
    "ORT_DISABLE_TELEMETRY": "1",
}


def word_vectors(name: str) -> WordVectors | None:
    """Return the vectors that `--vectors` names: `default`, `none`, a folder or a hub's model.

    If the default cannot be had, this warns and returns None.
    """
    if name == "none":
        return None
    if name != "default":
        return _cached(name, _identity(name), _cache_folder())
    try:
        return _cached(DEFAULT_ENCODER, DEFAULT_ENCODER, _cache_folder())
    except HcrfError as error:
        log.warning(
            "%s Going on without word vectors, which costs accuracy. Give --vectors a folder that "
            "holds the encoder, or `none` to skip this attempt.",
            error,
        )
        return None


def _cache_folder() -> Path:
    from platformdirs import user_cache_path

    return Path(os.environ.get("HCRF_CACHE") or user_cache_path("hcrf"))


def _identity(name: str) -> str:
    """Return a text that changes whenever the named encoder's files do."""
    if not os.path.isdir(name):
        return name
    files = (Path(name, file) for file in (_TOKENISER, *_WEIGHTS))
    return str([(f.resolve(), f.stat().st_size, f.stat().st_mtime_ns) for f in files if f.exists()])


@cache
def _cached(name: str, identity: str, folder: Path) -> WordVectors:
    path = folder / f"{hashlib.sha256(identity.encode()).hexdigest()[:16]}.vectors"
    with suppress(OSError, archive.FormatError):
        return WordVectors.restored(*archive.load("vectors", path.read_bytes()))
    with overridden(_SILENT):
        vectors = _make(name)
    try:
        storage.write_bytes(path, archive.dump("vectors", *vectors.stored()))
    except HcrfError as error:
        log.warning("%s Set HCRF_CACHE to a folder in which word vectors can be kept.", error)
    return vectors


def _make(name: str) -> WordVectors:
    origin, find = _in_folder(name) if os.path.isdir(name) else _on_hub(name)
    tokeniser = find(_TOKENISER)
    weights = tokeniser and next(filter(None, map(find, _WEIGHTS)), None)
    if not tokeniser or not weights:
        raise InputError(f"The encoder {name} needs {_TOKENISER} and one of {', '.join(_WEIGHTS)}.")
    log.info("Making word vectors from %s; later runs skip this.", origin.partition("@")[0])
    try:
        description = tokeniser.read_text("utf-8")
        read = _run_encoder if weights.name.endswith(".onnx") else _input_embeddings
        return WordVectors.of(origin, description, read(weights, description))
    except Exception as error:  # These libraries share no narrower class of error.
        raise InputError(f"{name} cannot be used as an encoder: {error}.") from None


Finder = Callable[[str], Path | None]  # Returns the path of one of an encoder's files.


def _in_folder(name: str) -> tuple[str, Finder]:
    folder = Path(name).resolve()
    return folder.name, lambda file: folder / file if (folder / file).exists() else None


def _on_hub(name: str) -> tuple[str, Finder]:
    """Resolve `REPOSITORY` or `REPOSITORY@REVISION`. Its files are downloaded when asked for."""
    from huggingface_hub import get_hf_file_metadata, hf_hub_download, hf_hub_url
    from huggingface_hub.errors import EntryNotFoundError, LocalEntryNotFoundError

    repository, _, revision = name.partition("@")
    token = False if name == DEFAULT_ENCODER else None  # The default is public.

    def resolve() -> str:
        url = hf_hub_url(repository, _TOKENISER, revision=revision or None)
        return str(get_hf_file_metadata(url, token=token).commit_hash)

    def find(file: str) -> Path | None:
        try:
            return Path(str(hf_hub_download(repository, file, revision=commit, token=token)))
        except Exception as error:
            unreachable = isinstance(error, LocalEntryNotFoundError)
            if isinstance(error, EntryNotFoundError) and not unreachable:
                return None
            raise _unavailable(repository, error) from None

    try:
        commit = _within(_SECONDS_TO_ANSWER, resolve)
    except Exception as error:  # The hub's client passes on those of its HTTP library.
        raise _unavailable(repository, error) from None
    return f"{repository}@{commit}", find


def _unavailable(repository: str, error: Exception) -> HcrfError:
    cause = str(error).partition("\n")[0].rstrip(". ") or "no answer"
    return HcrfError(f"{repository} is no folder, and Hugging Face did not supply it ({cause}).")


def _within(seconds: float, call: Callable[[], str]) -> str:
    """Give up on a call after some seconds. A client's own timeouts do not cover DNS or retries."""
    result: Future[str] = Future()

    def run() -> None:
        try:
            result.set_result(call())
        except Exception as error:
            result.set_exception(error)

    threading.Thread(target=run, daemon=True).start()
    return result.result(seconds)


def _run_encoder(path: Path, description: str) -> Floats:
    """Run an ONNX encoder on each word piece by itself, and average its output over the tokens."""
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    tokeniser = open_tokeniser(description)
    before, *after = tokeniser.encode("").ids  # The marks around a text, such as [CLS] and [SEP].
    session = onnxruntime.InferenceSession(str(path), providers=["CPUExecutionProvider"])
    pieces, found = tokeniser.get_vocab_size(), []
    for first in range(0, pieces, _PIECES_AT_ONCE):
        some = range(first, min(first + _PIECES_AT_ONCE, pieces))
        ids = np.array([[before, piece, *after] for piece in some], np.int64)
        inputs = {"input_ids": ids, "attention_mask": 0 * ids + 1, "token_type_ids": 0 * ids}
        given = {each.name: inputs[each.name] for each in session.get_inputs()}
        found.append(session.run(None, given)[0].mean(axis=1))
    return np.concatenate(found)


def _input_embeddings(path: Path, description: str) -> Floats:
    """Read the table of input embeddings, for an encoder that cannot be run without PyTorch."""
    from safetensors import safe_open

    pieces = open_tokeniser(description).get_vocab_size()
    with safe_open(path, "numpy") as tensors:
        for name in tensors.keys():  # noqa: SIM118, as this is no dict.
            shape = tensors.get_slice(name).get_shape()
            if len(shape) == 2 and shape[0] >= pieces:
                return np.asarray(tensors.get_tensor(name)[:pieces], np.float32)
    raise ValueError("it has no table with a row for each word piece")
