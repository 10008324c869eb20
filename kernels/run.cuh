// What an iteration reads and writes. The steps' numbers are those of docs/method.md.
//
// Steps 1 and 2 leave their findings in a Draft, and step 3 adopts them only if no row stalled.
// So an iteration that is taken again gives the same bits, whichever rows ran out of room.

struct Lists {
    Offset* start;
    int *length, *room;
    unsigned* column;
    double *s, *excess, *a;
    long long* used;
    Offset capacity;
};

struct Rows {
    const double* diagonal;
    double *own_r, *m1, *m2;
    int* choice;
    double *M, *M2;
    int* stage;
    bool* wants_near;
    long long* stalls;
};

struct Columns {
    double *col, *a, *b, *own_a, *tops;
    bool* exemplar;
};

struct History {
    double *M, *col, *c, *decay;
    int first_row, rows, slots;  // there are no slots if every link is listed
};

struct Draft {
    int* length;      // of each row's list, with the pairs just admitted
    int* swept;       // how many pairs each row tried beyond its near list
    long long* debt;  // (1,): by how many such pairs all rows have overdrawn their credit
};

struct Step {
    int t, slot;
    double damping, c, c2, lead, unit;
};

struct Run {
    Field field;
    Near near;
    Lists lists;
    Rows state;
    Columns columns;
    History history;
    Draft draft;
    Step step;
    int start, stop;  // the rows
};

INLINE double damped(double damping, double old, double fresh) { return damping * old + (1 - damping) * fresh; }

INLINE bool is_done(const Run& run, int i) { return run.state.stage[i] == 2 * run.step.t + 2; }

// Of slot u for point j, in a history of `points` points.
INLINE Offset in_history(int u, int j, int points) { return (Offset(u / 8) * points + j) * 8 + u % 8; }

// The most that a(i,k) + s(i,k) can be, for a pair that has never held its row's maximum.
INLINE double ceiling_of(const Run& run, int i, int k, double weighted) {
    const double given = fmax(0.0, run.step.c2 * weighted - run.state.M2[i]);
    return weighted + fmin(run.columns.a[k], run.columns.b[k] - given);
}
