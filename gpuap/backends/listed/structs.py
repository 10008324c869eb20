"""The arrays and numbers that kernels are handed.

Points are numbered by their place in the engine's order. TILE consecutive points make a tile,
GROUP consecutive tiles a group, and as many groups a region. Vectors over columns are padded to
whole groups. Similarities are stored without their row's weight.
"""

from typing import NamedTuple

from gpuap.arrays import Array

TILE = 32
GROUP = 32
TILED_FEATURES = 64  # more features than this are not laid out in tiles

# Sums over rows are taken in 64-bit fixed point, so that their order cannot change them.
TERM_LIMIT, SUM_LIMIT = 2.0**51, 2.0**62


class Tiles(NamedTuple):
    """Dense features. Empty if there are many: pairs are then read from `Field.points`."""

    coordinates: Array  # float64 (tiles, features, TILE)


class SparseRows(NamedTuple):
    """Sparse features, as CSR."""

    indptr: Array  # int64
    indices: Array  # uint32
    values: Array
    norms: Array


class Graph(NamedTuple):
    """Links, as CSR."""

    indptr: Array  # int64
    indices: Array  # uint32
    values: Array


class Table(NamedTuple):
    """A user's matrix, of any type and strides."""

    matrix: Array
    row_of: Array  # int64
    column_of: Array  # int64


class Field(NamedTuple):
    """A source. A pair's *raw* value is minus its distance, or its stored similarity.

    Its similarity is -inf if raw < least, and otherwise the curve of -raw.
    """

    n: int
    store: Tiles | SparseRows | Graph | Table
    weights: Array
    points: Array  # (n, features) float32 or float64; no features unless the store is Tiles
    low: Array  # (boxes, features): corners of the box round each tile, then group, then region
    high: Array
    top: float  # raw <= top - the distance between two boxes
    least: float
    manhattan: bool
    shape: int
    scale: float
    power: float
    offset: float


class Near(NamedTuple):
    """Each row's most similar other points, with no messages. All the rest are at most `tau`.

    A list falls: no entry exceeds an earlier one by more than `slop`. A row's `credit` is what a
    longer list would cost, in swept pairs, less what it has spent for want of one. It is infinite
    if the list cannot grow.
    """

    start: Array  # int64
    length: Array  # int32
    tau: Array
    slop: Array
    credit: Array
    column: Array  # uint32, the pool
    s: Array
    used: Array  # int64 (1,): of the pool


class Screen(NamedTuple):
    """A block of raw values from a matrix product, each too high by at most its two slacks."""

    values: Array  # (the survey's rows, the columns of its consecutive groups)
    factor: float  # times which they are raw values
    slack: Array  # of each point


class Shortlists(NamedTuple):
    """For each row of a survey, the columns seen so far whose raw value is over its `bar`.

    When a row runs out of room, its bar rises to about the median of its entries.
    """

    bar: Array
    length: Array  # int32
    column: Array  # uint32 (rows, room); no room if no lists are wanted
    raw: Array


class Census(NamedTuple):
    """Pairs counted in the six classes that five rising `edges` make of their raw values.

    A value on an edge is in the class above. Class 0 is missing links, which are not counted.
    Class 3 is not counted either, but kept. A pair counts as the weight of its column.
    """

    edges: Array  # empty if no census is wanted
    later_only: bool  # count only the columns after the row
    counts: Array  # (rows, 6), added to
    kept_raw: Array
    kept_weight: Array  # the row's times the column's
    kept: Array  # int64 (1,): how many there were, even if they did not fit


class Lists(NamedTuple):
    """Each row's pairs that have messages of their own. A full list moves to the pool's end."""

    start: Array  # int64
    length: Array  # int32
    room: Array  # int32
    column: Array  # uint32, the pool
    s: Array
    excess: Array  # r - (c * s - M), which is 0 unless the pair has held its row's maximum
    a: Array
    used: Array  # int64 (1,)


class Rows(NamedTuple):
    """What each row keeps. A row that needs more storage stalls, and resumes when it has it."""

    diagonal: Array
    own_r: Array
    m1: Array
    m2: Array
    choice: Array  # int32: the holder of m1
    M: Array
    M2: Array  # padded
    read: Array  # int32: how much of its near list it last read
    costs: Array  # (tiles, 2): of step 2 with full walks and with brief ones, when last tried
    stage: Array  # int32: 2t + 1 once iteration t has updated the listed a, 2t + 2 once it is done
    wants_near: Array  # bool
    stalls: Array  # int64 (2,): rows that want a longer near list, and rows that found no room


class Columns(NamedTuple):
    """What each column keeps."""

    col: Array
    a: Array
    b: Array
    own_a: Array
    tops: Array  # the largest a of each tile
    exemplar: Array  # bool


class History(NamedTuple):
    """A ring of past iterations. Slot u of point j is [u // 8, j, u % 8]: replays read lines."""

    M: Array  # for the shard's rows
    col: Array  # max(0, col)
    c: Array  # (slots,)
    decay: Array  # (slots,): the weight that each slot has now
    first_row: int


class Step(NamedTuple):
    """The numbers of iteration t, which counts from 0."""

    t: int
    slot: int  # in the history
    damping: float
    c: float  # before this iteration
    c2: float
    lead: float
    unit: float  # fixed-point units in a similarity of 1


class Marked(NamedTuple):
    """Some of the columns."""

    places: Array  # int64, rising
    bonus: Array  # 0 for these columns, else -inf
    tops: Array  # the largest bonus of each tile


class Members(NamedTuple):
    """Rows by cluster: those of cluster g are rows[bounds[g]:bounds[g + 1]], rising."""

    rows: Array  # int64
    bounds: Array  # int64


class Offers(NamedTuple):
    """The best column for each cluster, as `Backend.best_swaps` defines it."""

    bonus: Array
    column: Array  # int64
    value: Array
