// The store for a user's matrix, which is read where it lies. A raw value is a similarity.
//
// Layout  entries of type Entry, from `address`, with any strides in bytes. Point i is row
//         row_of[i] and column column_of[i].

#define TILED 0

struct Store {
    Offset address, row_stride, column_stride;
    const Offset *row_of, *column_of;
};

INLINE double raw_pair(const Store& store, int i, int k, bool wanted) {
    if (!wanted) return -INF;
    const Offset offset = store.row_of[i] * store.row_stride + store.column_of[k] * store.column_stride;
    return *(const Entry*)(store.address + offset);
}
