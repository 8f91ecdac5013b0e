/* What a reproducer of a LAPACK call may use, by the rules of helpers.c. Checks are made in long double. */

/* Whether the library's integers have 64 bits, which shows when it gives its version. */
static int is_wide(void) {
    int64_t version[3] = {-1, -1, -1};
    uintptr_t ilaver = find(ILAVER);
    if (ilaver) ((void (*)(void *, void *, void *))ilaver)(version, version + 1, version + 2);
    return version[0] >= 0;
}

static long integer_at(const void *data, long i) {
    return is_wide() ? ((const int64_t *)data)[i] : ((const int32_t *)data)[i];
}

/* Room for `count` of the library's integers, which begin with these. */
static void *integers(long count, const double *values, size_t bytes) {
    void *data = mapped(8 * count + 512);
    for (size_t i = 0; i < bytes / sizeof *values; i++)
        if (is_wide()) ((int64_t *)data)[i] = values[i];
        else ((int32_t *)data)[i] = values[i];
    return data;
}

static void *workspace(int64_t length) { return mapped(16 * (length + 64)); }

/* What a query has asked for, which a float may have rounded down. */
static int64_t asked(double length, int64_t least) { return fmax(ceil(length * (1 + 0x1p-22)), least); }

/* It chooses the eigenvalues that are sorted to the top. */
static int64_t is_negative(const real *value) { return *value < 0; }

/* Netlib's xerbla ends the program with status 0. */
static int is_in_lapack;
static void on_stop(void) {
    if (!is_in_lapack) return;
    puts("FAILED: the library stopped the program, though the arguments are valid and the data is finite");
    fflush(stdout);
    _exit(1);
}

/* `size` bounds the terms that an element was summed from. */
typedef long double complex number;
typedef struct { long rows, cols; number *at; long double size; } matrix;
static matrix zeros(long rows, long cols) {
    return (matrix){rows, cols, (number *)mapped((rows * cols + 1) * sizeof(number)), 0};
}
#define AT(x, i, j) (x).at[(i) + (j) * (x).rows]
#define EACH(x) for (long j = 0; j < (x).cols; j++) for (long i = 0; i < (x).rows; i++)

/* Its size is the length of its longest row or column, and enough for what underflow may take. */
static matrix sized(matrix x) {
    for (long line = 0; line < x.rows + x.cols; line++) {
        long double squares = 0;
        for (long i = 0; i < (line < x.rows ? x.cols : x.rows); i++)
            squares += powl(cabsl(line < x.rows ? AT(x, line, i) : AT(x, i, line - x.rows)), 2);
        x.size = fmaxl(x.size, sqrtl(squares) + TINY / EPS);
    }
    return x;
}

/* Element (i, j) lies at start + i + j * across, if -above <= i - j <= below. Integers have 0 parts. */
struct shape { long rows, cols, start, across, below, above; int parts; };
static matrix input(const void *data, struct shape of) {
    matrix x = zeros(of.rows, of.cols);
    for (long j = 0; j < of.cols; j++)
        for (long i = j > of.above ? j - of.above : 0; i < of.rows && i <= j + of.below; i++) {
            long at = of.start + i + j * of.across;
            AT(x, i, j) = of.parts ? element(data, at, of.parts) : integer_at(data, at);
        }
    return x;
}

/* The same, and `fingerprint` takes in each of its bits. */
static matrix output(const void *data, struct shape of, uint64_t *fingerprint) {
    matrix x = input(data, of);
    *fingerprint *= 1000003;
    for (long i = 0; i < x.rows * x.cols; i++) {
        union { double value; uint64_t bits; } sum = {(double)creall(x.at[i]) + 2 * (double)cimagl(x.at[i])};
        *fingerprint += (2 * i + 1) * (isfinite(sum.value) ? sum.value ? sum.bits + (sum.bits >> 32) : 0 : 1);
    }
    return x;
}

/* Counted from 0, and never outside `count`, whatever the library has written. */
static long place(matrix numbers, long i, long count) { return (labs((long)creall(numbers.at[i])) - 1 + count) % count; }

static matrix part(matrix x, long row, long col, long rows, long cols) {
    matrix y = zeros(rows, cols);
    EACH(y) AT(y, i, j) = AT(x, row + i, col + j);
    return sized(y);
}

static matrix upper(matrix x) {
    matrix y = zeros(x.rows, x.cols);
    EACH(y) AT(y, i, j) = i <= j ? AT(x, i, j) : 0;
    return sized(y);
}

/* With a unit diagonal. */
static matrix unit(matrix x) {
    EACH(x) if (i == j) AT(x, i, j) = 1;
    return x;
}

static matrix identity(long order) { return sized(unit(zeros(order, order))); }

/* As it is ('N'), transposed ('T'), or conjugated too ('C'). */
static matrix op(matrix x, char how) {
    if (how == 'N') return x;
    matrix y = zeros(x.cols, x.rows);
    EACH(y) AT(y, i, j) = how == 'C' ? conjl(AT(x, j, i)) : AT(x, j, i);
    y.size = x.size;
    return y;
}

/* The symmetric ('T') or Hermitian ('C') matrix that a triangle stands for. */
static matrix mirrored(matrix x, char how) {
    matrix y = op(x, how);
    EACH(y) AT(y, i, j) = i != j ? AT(y, i, j) + AT(x, i, j) : how == 'C' ? creall(AT(x, i, j)) : AT(x, i, j);
    return y;
}

static matrix diagonal(matrix d) {
    matrix y = zeros(d.rows, d.rows);
    for (long i = 0; i < d.rows; i++) AT(y, i, i) = d.at[i];
    return sized(y);
}

static matrix tridiagonal(matrix below, matrix d, matrix above) {
    matrix y = diagonal(d);
    for (long i = 1; i < d.rows; i++) AT(y, i, i - 1) = below.at[i - 1], AT(y, i - 1, i) = above.at[i - 1];
    return sized(y);
}

static matrix product(matrix a, matrix b) {
    matrix c = zeros(a.rows, b.cols);
    EACH(b) if (AT(b, i, j) != 0)
        for (long row = 0; row < a.rows; row++) AT(c, row, j) += AT(a, row, i) * AT(b, i, j);
    c.size = a.size * b.size;
    return c;
}

static matrix trace(matrix x) {
    matrix sum = zeros(1, 1);
    for (long i = 0; i < x.rows; i++) *sum.at += AT(x, i, i);
    sum.size = x.size * x.rows;
    return sum;
}

static void exchange(number *a, number *b) { number kept = *a; *a = *b, *b = kept; }

/* The matrix that has these factors and pivots. */
static matrix from_lu(matrix factors, matrix pivots) {
    matrix l = zeros(factors.rows, pivots.rows);
    EACH(l) AT(l, i, j) = i > j ? AT(factors, i, j) : i == j;
    matrix a = product(sized(l), upper(part(factors, 0, 0, pivots.rows, factors.cols)));
    for (long i = pivots.rows - 1; i >= 0; i--)
        for (long j = 0; j < a.cols; j++) exchange(&AT(a, i, j), &AT(a, place(pivots, i, a.rows), j));
    return a;
}

static matrix from_cholesky(matrix factor, char uplo) {
    return uplo == 'L' ? product(factor, op(factor, 'C')) : product(op(factor, 'C'), factor);
}

/* Two negative pivots mark a block of two in D. `how` is as for `mirrored`. */
static matrix from_ldl(matrix factors, matrix pivots, char uplo, char how) {
    long n = factors.rows, step = uplo == 'L' ? 1 : -1, end = uplo == 'L' ? n : -1;
    matrix l = identity(n), d = zeros(n, n);
    for (long k = uplo == 'L' ? 0 : n - 1, last; k != end; k = last + step) {
        last = creall(pivots.at[k]) < 0 && k + step != end ? k + step : k;
        AT(d, k, k) = AT(factors, k, k), AT(d, last, k) = AT(factors, last, k);
        AT(d, last, last) = AT(factors, last, last);
        for (long row = 0; row < n; row++) exchange(&AT(l, row, last), &AT(l, row, place(pivots, k, n)));
        for (long j = k; j != last + step; j += step)
            for (long i = last + step; i != end; i += step)
                for (long row = 0; row < n; row++) AT(l, row, j) += AT(l, row, i) * AT(factors, i, j);
    }
    return product(product(sized(l), sized(mirrored(d, how))), op(sized(l), how));
}

/* The product of the reflectors that lie below the diagonal. */
static matrix from_reflectors(matrix v, matrix tau) {
    matrix q = identity(v.rows);
    for (long k = tau.rows - 1; k >= 0; k--)
        for (long j = 0; j < q.cols; j++) {
            number dot = AT(q, k, j);
            for (long i = k + 1; i < q.rows; i++) dot += conjl(AT(v, i, k)) * AT(q, i, j);
            for (long i = k; i < q.rows; i++) AT(q, i, j) -= tau.at[k] * dot * (i == k ? 1 : AT(v, i, k));
        }
    return sized(q);
}

static matrix in_order(matrix x, matrix chosen) {
    matrix y = zeros(x.rows, x.cols);
    EACH(y) AT(y, i, j) = AT(x, i, place(chosen, j, x.cols));
    return sized(y);
}

static matrix joined(matrix re, matrix im) {
    matrix y = zeros(re.rows, 1);
    EACH(y) y.at[i] = re.at[i] + im.at[i] * I;
    return sized(y);
}

/* A real routine gives the vectors of a conjugate pair as a real and an imaginary column. */
static matrix paired(matrix v, matrix im) {
    for (long j = 0; j + 1 < v.cols; j++)
        for (long i = 0; i < v.rows && creall(im.at[j]) > 0; i++)
            AT(v, i, j) += AT(v, i, j + 1) * I, AT(v, i, j + 1) = conjl(AT(v, i, j));
    return sized(v);
}

static void rotate(number *x, number *y, long double c, number s) {
    number kept = *x;
    *x = c * kept - conjl(s) * *y, *y = s * kept + c * *y;
}

/* Of a Hermitian matrix, from the least, by Jacobi's method. */
static matrix eigenvalues(matrix a, long first, long count) {
    matrix x = part(a, 0, 0, a.rows, a.cols), w = zeros(a.rows, 1);
    for (int sweep = 0; sweep < 40; sweep++)
        EACH(x) if (i < j && cabsl(AT(x, i, j)) > x.size * EPS / 4096) {
            long double angle = atanl(2 * cabsl(AT(x, i, j)) / creall(AT(x, j, j) - AT(x, i, i))) / 2, c = cosl(angle);
            number s = sinl(angle) * AT(x, i, j) / cabsl(AT(x, i, j));
            for (long k = 0; k < x.rows; k++) rotate(&AT(x, k, i), &AT(x, k, j), c, s);
            for (long k = 0; k < x.rows; k++) rotate(&AT(x, i, k), &AT(x, j, k), c, conjl(s));
        }
    for (long i = 0; i < x.rows; i++) {
        w.at[i] = creall(AT(x, i, i));
        for (long k = i; k && creall(w.at[k]) < creall(w.at[k - 1]); k--) exchange(w.at + k, w.at + k - 1);
    }
    return (matrix){count, 1, w.at + first, fmaxl(x.size, sized(w).size / sqrtl(x.rows))};
}

/* From the greatest. They are eigenvalues of [0 A; A^H 0]. */
static matrix singular_values(matrix a) {
    long order = a.rows + a.cols, count = a.rows < a.cols ? a.rows : a.cols;
    matrix x = zeros(order, order);
    EACH(a) AT(x, i, a.rows + j) = AT(a, i, j);
    matrix s = eigenvalues(mirrored(x, 'C'), 0, count);
    EACH(s) s.at[i] = -s.at[i];
    return s;
}

/* The test ratio is the largest difference, over (order + 10) * eps * size. */
static void equal(const char *claim, double limit, matrix left, matrix right) {
    long double error = 0;
    EACH(left) if (!isnan(error) && !(cabsl(AT(left, i, j) - AT(right, i, j)) <= error))
        error = cabsl(AT(left, i, j) - AT(right, i, j));
    double ratio = error ? error / ((ORDER + 10) * (EPS * fmaxl(left.size, right.size) + TINY)) : 0;
    printf("%s: the test ratio is %.3g, and its limit %g%s\n", claim, ratio, limit, ratio <= limit ? "" : ": WRONG");
    faults += !(ratio <= limit);
}

static void orthonormal(const char *claim, double limit, matrix q) {
    equal(claim, limit, product(op(q, 'C'), q), identity(q.cols));
}
