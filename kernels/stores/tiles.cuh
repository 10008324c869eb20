// The store for points of few features. A raw value is minus a distance.
//
// Layout  coordinates: (tiles, width, TILE), so that a warp reads a feature of a tile in one go.
// Both functions add the features in one order, and so give a pair the same bits.

#define TILED 1

struct Store {
    const double* coordinates;
    int width;
};

INLINE const double* point(const Store& store, unsigned i) {
    return store.coordinates + Offset(i / TILE) * store.width * TILE + i % TILE;
}

INLINE double raw_pair(const Store& store, int i, int k, bool wanted) {
    if (!wanted) return -INF;
    const double *x = point(store, i), *y = point(store, k);
    double d = 0;
#pragma unroll 4
    for (int j = 0; j < store.width * TILE; j += TILE) d = with_gap(d, __ldg(x + j) - __ldg(y + j));
    return -d;
}

// The distances of column k to a strip of rows, for one reading of the column.
INLINE void strip_distances(const Store& store, const int* rows, int k, double (&d)[STRIP]) {
    const double *x[STRIP], *y = point(store, k);
#pragma unroll
    for (int r = 0; r < STRIP; r++) x[r] = point(store, rows[r]), d[r] = 0;
#pragma unroll 2
    for (int j = 0; j < store.width * TILE; j += TILE) {
        const double feature = __ldg(y + j);
#pragma unroll
        for (int r = 0; r < STRIP; r++) d[r] = with_gap(d[r], __ldg(x[r] + j) - feature);
    }
}
