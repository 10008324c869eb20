// The store for sparse features. A raw value is minus a squared distance.
//
// Layout  CSR with rising indices, and each row's squared norm.
// Products are rounded and added in the order of the features, as in a screen, which has no slack.

#define TILED 0

struct Store {
    const Offset* indptr;
    const unsigned* indices;
    const double *values, *norms;
};

INLINE double with_product(double dot, double x, double y) { return __dadd_rn(dot, __dmul_rn(x, y)); }

INLINE double raw_of_dot(const Store& store, int i, int k, double dot) {
    return fmin(2 * dot - (store.norms[i] + store.norms[k]), 0.0);
}

INLINE double raw_pair(const Store& store, int i, int k, bool wanted) {
    if (!wanted) return -INF;
    const Offset p_end = store.indptr[i + 1], q_end = store.indptr[k + 1];
    double dot = 0;
    for (Offset p = store.indptr[i], q = store.indptr[k]; p < p_end && q < q_end;) {
        const unsigned left = store.indices[p], right = store.indices[q];
        if (left == right) dot = with_product(dot, store.values[p], store.values[q]);
        p += left <= right;
        q += right <= left;
    }
    return raw_of_dot(store, i, k, dot);
}
