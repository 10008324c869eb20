"""The similarities of new points to a fit's exemplars, a block of rows at a time."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
import scipy.sparse

from gpuap import inputs
from gpuap.arrays import Array, array_module, is_sparse, on_device, spans, to_device, to_host
from gpuap.similarity.features import FeatureMeasure
from gpuap.similarity.graph import TREE_FEATURES
from gpuap.similarity.measure import Measure
from gpuap.sources import Links, Source, TopTwo, top_two


@dataclass(frozen=True)
class Predictor:
    block: Callable[[slice], Array]
    shape: tuple[int, int]
    least: float
    joint: Source | None = None  # of the exemplars and then the new points

    @classmethod
    def from_items(cls, items: Any, centers: Any, measure: Measure, least: float) -> Self:
        centers = to_device(centers) if on_device(items) else to_host(centers)
        shape = inputs.count_rows(items), inputs.count_rows(centers)

        def block(span: slice) -> Array:
            return measure(inputs.take_rows(items, np.arange(span.start, span.stop)), centers)

        if isinstance(measure, FeatureMeasure) and items.shape[1] <= TREE_FEATURES:
            joint = measure.joined(centers, items)
            if isinstance(joint, Source):
                return cls(block, shape, least, joint.above(least))
        return cls(block, shape, least)

    @classmethod
    def from_matrix(cls, S: Any, exemplars: np.ndarray, least: float) -> Self:
        """From the new points' similarities to all the fitted ones."""
        if isinstance(S, Source):
            rows = np.arange(S.data.shape[0])
            shape = len(rows), len(exemplars)
            return cls(lambda span: S.block(rows[span], exemplars), shape, least)
        shape = S.shape[0], len(exemplars)
        if not is_sparse(S):
            xp = array_module(S)
            columns = xp.asarray(exemplars)
            return cls(lambda span: xp.asarray(S[span][:, columns]), shape, least)
        part = scipy.sparse.csr_array(to_host(S))[:, exemplars].tocoo()
        graph = scipy.sparse.coo_array(
            (part.data, (part.row + shape[1], part.col)), [sum(shape)] * 2
        )
        inputs.require_similarities(part.data)
        links = Links.from_sparse(graph).above(least)
        centers, rows = np.split(np.arange(sum(shape)), shape[1:])
        return cls(lambda span: links.block(rows[span], centers), shape, least, links)

    def similarities(self) -> Array:
        blocks = [self._checked(span) for span in spans(*self.shape)]
        return array_module(blocks[0]).concatenate(blocks)

    def nearest(self) -> TopTwo:
        centers, rows = np.split(np.arange(sum(self.shape)), self.shape[1:])
        if self.joint is not None:
            return self.joint.nearest(rows, centers)
        parts = [top_two(self._checked(span), centers) for span in spans(*self.shape)]
        return TopTwo(*map(np.concatenate, zip(*parts, strict=True)))

    def _checked(self, span: slice) -> Array:
        S = self.block(span).astype(float)
        inputs.require_similarities(S)
        S[self.least > S] = -np.inf
        return S
