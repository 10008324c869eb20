// fixed_point: a row's slope, base and cap for add_terms, from its weight, floor and limit.
//
// Launch  the body of an ElementwiseKernel, (weight, floor, limit, unit) -> (slope, base, cap).
// Equals  slope * s + base = MAGIC + unit * (weight * s - floor), and cap = MAGIC + unit * limit.

const double MAGIC = 4503599627370496.0;  // 2 ** 52, as in terms.cu
slope = weight * unit;
base = MAGIC - floor * unit;
cap = MAGIC + limit * unit;
