"""Points that are spellings of names."""

import re
import unicodedata
from functools import cache
from typing import Any

import numpy as np
import pandas as pd
import scipy.sparse
from sklearn.feature_extraction.text import TfidfVectorizer

from gpuap.similarity import neighbor_graph

WITHIN = 0.7  # the least cosine between a name and its exemplar, unless the user gives one
# Such an ending makes different firms look alike, and one firm's spellings look different.
LEGAL_FORM = re.compile(
    r"(?i)(?:[\s,&]+(?:inc(?:orp\w*)?|corp(?:or\w*)?|co(?:mpany)?|ltd|limited|l\.?l\.?[cp]"
    r"|plc|pty|gmbh|kg|ag|s\.?a|s\.?r\.?l|[bn]\.?v)\.?){1,3}$"
)


def simplify(name: str) -> str:
    """The name without letter case, accents, punctuation or spaces."""
    return "".join(filter(_is_spelled, unicodedata.normalize("NFKD", name.casefold()))) or name


@cache
def _is_spelled(char: str) -> bool:
    is_accent = "\u0300" <= char <= "\u036f"  # other scripts' marks may be vowels
    return not is_accent and unicodedata.category(char)[0] not in "PZC"


def link_spellings(
    spellings: np.ndarray, counts: np.ndarray, within: float
) -> tuple[Any, np.ndarray, np.ndarray]:
    """The links among the distinct names, each name's commonest spelling, and each row's name.

    Links lead only to names that are at least as common, so a cluster's commonest is its exemplar.
    """
    spelling_of, distinct = pd.factorize(spellings)
    name_of = pd.factorize(np.array(list(map(simplify, distinct)), object))[0]
    uses = np.bincount(spelling_of, counts)
    order = np.lexsort((-uses, name_of))
    names = distinct[order[np.unique(name_of[order], return_index=True)[1]]]

    vectorizer = TfidfVectorizer(analyzer="char_wb", ngram_range=(2, 3), lowercase=False)
    X = vectorizer.fit_transform([simplify(LEGAL_FORM.sub("", name) or name) for name in names])
    near = neighbor_graph(X, min_similarity=within, affinity="cosine").tocoo()
    totals = np.bincount(name_of, uses)
    upward = totals[near.col] >= totals[near.row]
    # Store 112 and Store 113 look alike, but are no spellings of one name.
    digits = pd.factorize(np.array([re.sub(r"\D", "", name) or None for name in names], object))[0]
    own, other = digits[near.row], digits[near.col]
    kept = upward & ((own == other) | (own < 0))
    links = near.data[kept], (near.row[kept], near.col[kept])
    return scipy.sparse.csr_array(links, near.shape), names, name_of[spelling_of]
