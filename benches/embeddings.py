"""WordNet's glosses as vectors. Each table is built once, and cached outside the repository."""

import os
from collections.abc import Callable
from functools import wraps
from pathlib import Path

import numpy as np
from harness import package_folder
from numpy.typing import NDArray

Table = NDArray[np.float32]

WORDNET = Path("/usr/share/wordnet")
CACHE = Path(os.environ.get("XDG_CACHE_HOME", Path.home() / ".cache")) / "equiclust-benches"

# all-MiniLM-L6-v2 in ONNX form, which needs no PyTorch.
SENTENCE_MODEL = "Xenova/all-MiniLM-L6-v2"
SENTENCE_BATCH = 128


def cached(build: Callable[[], Table]) -> Callable[[], Table]:
    @wraps(build)
    def load() -> Table:
        path = CACHE / f"{build.__name__}.npy"
        if not path.exists():
            CACHE.mkdir(parents=True, exist_ok=True)
            np.save(draft := path.with_suffix(".draft.npy"), build())
            draft.replace(path)
        return np.load(path)

    return load


def texts(parts: tuple[str, ...] = ("noun", "verb", "adj", "adv")) -> list[str]:
    if not WORDNET.exists():
        raise SystemExit("WordNet is missing: apt-get install wordnet-base")
    files = (WORDNET / f"data.{part}" for part in parts)
    lines = (line for file in files for line in file.read_text().splitlines())
    return [line.partition("|")[2].strip() for line in lines if not line.startswith(" ")]


def of_length_1(vectors: NDArray[np.floating]) -> Table:
    return (vectors / np.linalg.norm(vectors, axis=1, keepdims=True)).astype(np.float32)


def topics(part: str, count: int) -> Table:
    """Latent semantic analysis. A gloss that has none of the words stays zero."""
    from sklearn.decomposition import TruncatedSVD
    from sklearn.feature_extraction.text import TfidfVectorizer
    from sklearn.preprocessing import normalize

    words = TfidfVectorizer(stop_words="english", min_df=5).fit_transform(texts((part,)))
    return normalize(TruncatedSVD(count, random_state=0).fit_transform(words)).astype(np.float32)


@cached
def noun_topics() -> Table:
    return topics("noun", 100)


@cached
def verb_topics() -> Table:
    return topics("verb", 300)


@cached
def adjective_topics() -> Table:
    return topics("adj", 150)


@cached
def word_weights() -> Table:
    """The tf-idf weights of the 1,000 commonest words, in every third adjective's gloss."""
    from sklearn.feature_extraction.text import TfidfVectorizer

    words = TfidfVectorizer(max_features=1000).fit_transform(texts(("adj",))[::3])
    return words.toarray().astype(np.float32)


@cached
def glosses() -> Table:
    """The sum of each gloss's token vectors, from the weights that wordllama ships."""
    from safetensors.numpy import load_file
    from tokenizers import Tokenizer

    package = package_folder("wordllama")
    [weights] = load_file(next(package.glob("weights/*256*.safetensors"))).values()
    tokenizer = Tokenizer.from_file(str(next(package.glob("tokenizers/*.json"))))
    encoded = tokenizer.encode_batch(texts(), add_special_tokens=False)
    weights = weights.astype(np.float32)
    return of_length_1(np.array([weights[text.ids].sum(axis=0) for text in encoded]))


@cached
def sentences() -> Table:
    """The mean of each gloss's token vectors after a sentence transformer."""
    from huggingface_hub import hf_hub_download
    from onnxruntime import InferenceSession
    from tokenizers import Tokenizer

    tokenizer = Tokenizer.from_file(hf_hub_download(SENTENCE_MODEL, "tokenizer.json"))
    tokenizer.no_padding()
    encoded = [text.ids for text in tokenizer.encode_batch(texts())]
    model = InferenceSession(hf_hub_download(SENTENCE_MODEL, "onnx/model.onnx"))
    lengths = np.array([len(ids) for ids in encoded])
    vectors = np.empty((len(encoded), 384), np.float32)
    # Texts of one length go together, so that none needs padding.
    for length in np.unique(lengths):
        alike = np.flatnonzero(lengths == length)
        for batch in np.array_split(alike, -(-len(alike) // SENTENCE_BATCH)):
            ids = np.array([encoded[row] for row in batch], np.int64)
            inputs = {"input_ids": ids, "attention_mask": ids * 0 + 1, "token_type_ids": ids * 0}
            vectors[batch] = model.run(None, inputs)[0].mean(axis=1)
    return of_length_1(vectors)
