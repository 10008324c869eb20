// The store for links. A raw value is a similarity, and -inf without a link.
//
// Layout  CSR with rising indices.

#define TILED 0

struct Store {
    const Offset* indptr;
    const unsigned* indices;
    const double* values;
};

INLINE double raw_pair(const Store& store, int i, int k, bool wanted) {
    if (!wanted) return -INF;
    for (Offset low = store.indptr[i], high = store.indptr[i + 1]; low < high;) {
        const Offset middle = (low + high) / 2;
        const int found = store.indices[middle];
        if (found == k) return store.values[middle];
        if (found < k) low = middle + 1;
        else high = middle;
    }
    return -INF;
}
