"""Points that are spellings of names."""

import re
import unicodedata
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from gpuap.similarity import neighbor_graph

WITHIN = 0.7  # the least cosine between a name and its exemplar, unless the user gives one


def simplify(name: str) -> str:
    """The name without letter case, accents, punctuation or spaces."""
    letters = unicodedata.normalize("NFKD", name.casefold())
    letters = re.sub("[\u0300-\u036f]", "", letters)  # other scripts' marks may be vowels
    return "".join(char for char in letters if unicodedata.category(char)[0] not in "PZC") or name


def link_spellings(
    spellings: np.ndarray, counts: np.ndarray, within: float
) -> tuple[Any, np.ndarray, np.ndarray]:
    """The links among the distinct names, each name's commonest spelling, and each row's name.

    Links lead only to names that are at least as common, so a cluster's commonest is its exemplar.
    """
    spelling_of, distinct = pd.factorize(spellings)
    name_of, keys = pd.factorize(np.array(list(map(simplify, distinct)), object))
    uses = np.bincount(spelling_of, counts)
    order = np.lexsort((-uses, name_of))
    names = distinct[order[np.unique(name_of[order], return_index=True)[1]]]

    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 3), lowercase=False)
    X = vectorizer.fit_transform(keys)
    near = neighbor_graph(X, min_similarity=within, affinity="cosine").tocoo()
    totals = np.bincount(name_of, uses)
    upward = totals[near.col] >= totals[near.row]
    links = near.data[upward], (near.row[upward], near.col[upward])
    return scipy.sparse.csr_array(links, near.shape), names, name_of[spelling_of]
