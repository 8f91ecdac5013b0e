/* What a reproducer may use. It gets only the paragraphs whose first name it uses, and defines `real` and UNSET. */

#define VALUES(type, ...) (const type[]){__VA_ARGS__}, sizeof (const type[]){__VA_ARGS__}

static void give_up(const char *why) {
    fprintf(stderr, "%s\n", why);
    exit(2);
}

static char *mapped(size_t bytes) {
    char *start = mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    if (start == MAP_FAILED) give_up("out of memory");
    return start;
}

static void *from_file(long offset, size_t bytes) {
    FILE *file = fopen("reproduce.bin", "rb");
    char *data = mapped(bytes);
    if (!file || fseek(file, offset, SEEK_SET) || fread(data, 1, bytes, file) != bytes)
        give_up("cannot read reproduce.bin; run this in the folder that holds it");
    fclose(file);
    return data;
}

#define FROM_FILE(offset, bytes) from_file(offset, bytes), bytes

/* The values repeat until the array is full. */
static void *filled(char *start, size_t bytes, const void *values, size_t given) {
    for (size_t done = 0; done < bytes; done += given)
        memcpy(start + done, values, given < bytes - done ? given : bytes - done);
    return start;
}

#define MARGIN 4096 /* bytes of UNSET on each side of an array */

/* An array whose address is `alignment` modulo 256. */
static void *array(size_t bytes, size_t alignment, const void *values, size_t given) {
    char *start = mapped(bytes + 3 * MARGIN) + MARGIN + alignment;
    filled(start - MARGIN, MARGIN, VALUES(real, UNSET));
    filled(start + bytes, MARGIN, VALUES(real, UNSET));
    return filled(start, bytes, values, given);
}

/* An array that ends, or else starts, right at a page that may not be touched. */
static void *guarded(size_t bytes, int at_end, const void *values, size_t given) {
    size_t guard = 1 << 18, room = (bytes / guard + 1) * guard;
    char *start = mapped(room + 2 * guard) + guard;
    if (mprotect(at_end ? start + room : start - guard, guard, PROT_NONE)) give_up("cannot make a guard page");
    return filled(at_end ? start + room - bytes : start, bytes, values, given);
}

#define CONJUGATE(pairs, length) for (long i = 1; i < length; i += 2) pairs[i] = -pairs[i]

/* The first of these symbols that the library has, or 0. */
static uintptr_t find(const char *names) {
    char name[64];
    for (int used; sscanf(names, "%63[^,]%n", name, &used) == 1; names += used + strspn(names + used, ", "))
        if (dlsym(RTLD_DEFAULT, name)) return (uintptr_t)dlsym(RTLD_DEFAULT, name);
    return 0;
}

/* .globl keeps the library under --as-needed, and libm, which MKL expects. It is no error for names that they lack. */
#define FIND(variable, names) __asm__(".globl hypot, " names); uintptr_t variable = find(names)

/* Says once which file is called, since the loader may have taken another of the same name. */
static uintptr_t announced(uintptr_t function) {
    Dl_info found;
    if (!getenv("ANNOUNCED") && dladdr((void *)function, &found))
        printf("calling %s in %s\n", found.dli_sname ? found.dli_sname : "it", found.dli_fname);
    setenv("ANNOUNCED", "yes", 1);
    fflush(stdout);
    return function;
}

/* MKL and f2c put a complex result at a hidden first argument. Either way, this dot product is empty. */
static int result_comes_first(uintptr_t dot) {
    int64_t first[2] = {INT64_MIN}, zero[2] = {0};
    ((void (*)(void *, void *, void *, void *, void *, void *))dot)(first, zero, zero, zero, zero, zero);
    return first[0] == 0;
}

/* f2c returns a float as a double. */
static int floats_come_as_doubles(void) {
    int64_t one = 1;
    float two = 2;
    uintptr_t sdot = find("sdot_");
    return sdot && ((double (*)(void *, void *, void *, void *, void *))sdot)(&one, &two, &one, &two, &one) == 4;
}

static long faults;

/* A complex number has two parts. Where NaN or infinity is wanted, either will do. */
static void compare(const char *name, long at, int parts, const double *got, const double *wanted, double bound) {
    int last = parts - 1;
    double error = hypot(got[0] - wanted[0], last ? got[1] - wanted[1] : 0);
    int right = isfinite(wanted[0]) && isfinite(wanted[last]) ? error <= bound : !isfinite(got[0] + got[last]);
    if (right || isinf(bound) || ++faults > 10) return;
    printf(last ? "%s[%ld]: got %.17g%+.17gi, " : "%s[%ld]: got %.17g, ", name, at, got[0], got[last]);
    printf(last ? "wanted %.17g%+.17gi" : "wanted %.17g", wanted[0], wanted[last]);
    printf(" within %.3g\n", bound);
}

static real *copy_of(const real *start, size_t length) {
    size_t bytes = length * sizeof *start + 2 * MARGIN;
    return (real *)((char *)memcpy(mapped(bytes), (const char *)start - MARGIN, bytes) + MARGIN);
}

/* Each row holds an index, the value wanted there, and the most that rounding explains. `before` gets the output. */
static void check_values(const char *name, const real *now, real *before, int parts, const double *row, size_t bytes) {
    for (const double *end = row + bytes / sizeof *row; row < end; row += parts + 2) {
        long at = (long)row[0], first = at * parts;
        compare(name, at, parts, (double[]){now[first], now[first + parts - 1]}, row + 1, row[parts + 1]);
        memcpy(before + first, now + first, parts * sizeof *now);
    }
}

/* `before` gets the output at these indexes. */
static void allow(const real *now, real *before, int parts, const double *at, size_t bytes) {
    for (const double *end = at + bytes / sizeof *at; at < end; at++)
        memcpy(before + (long)*at * parts, now + (long)*at * parts, parts * sizeof *now);
}

/* Each row holds an index and a value. */
static int holds(const real *now, int parts, const double *row, size_t bytes) {
    for (const double *end = row + bytes / sizeof *row; row < end; row += parts + 1)
        for (int part = 0; part < parts; part++) {
            double got = now[(long)row[0] * parts + part];
            if (got != row[1 + part] && !(isnan(got) && isnan(row[1 + part]))) return 0;
        }
    return 1;
}

/* Where the elements of a vector, or of a dense, banded or packed matrix lie. */
struct layout { long start, down, across, down_growth, across_growth; };
static long index_in(struct layout of, long i, long j) {
    long growth = of.down_growth * (i * (i - 1) / 2) + of.across_growth * (j * (j - 1) / 2);
    return of.start + i * of.down + j * of.across + growth;
}

static long double complex element(const real *data, long at, int parts) {
    union { long double parts[2]; long double complex whole; } x = {{data[at * parts], parts > 1 ? data[2 * at + 1] : 0}};
    return x.whole;
}

/* T X = alpha B, where T has `below` and `above` diagonals beside the main one, and X has overwritten B. */
struct system {
    const real *t, *x;
    real *b;
    struct layout of_t, of_x;
    long rows, columns, below, above;
    int parts, unit_diagonal, conjugated, may_overflow;
    double alpha[2], relative, absolute;
};
/* A right solution may be far from the exact one, but leaves a small residual. `b` gets the output. */
static void check_solution(const char *name, struct system s) {
    for (long column = 0; column < s.columns; column++)
        for (long i = 0; i < s.rows; i++) {
            long at = index_in(s.of_x, i, column);
            long double complex sum = 0, wanted = (s.alpha[0] + s.alpha[1] * I) * element(s.b, at, s.parts);
            long double size = cabsl(wanted);
            for (long j = i > s.below ? i - s.below : 0; j < s.rows && j <= i + s.above; j++) {
                long double complex t = i == j && s.unit_diagonal ? 1 : element(s.t, index_in(s.of_t, i, j), s.parts);
                t = (s.conjugated ? conjl(t) : t) * element(s.x, index_in(s.of_x, j, column), s.parts);
                sum += t;
                size += cabsl(t);
            }
            double bound = isfinite((double)size) ? s.relative * size + s.absolute : s.may_overflow ? INFINITY : 0;
            compare(name, at, s.parts, (double[]){creall(sum), cimagl(sum)},
                    (double[]){creall(wanted), cimagl(wanted)}, bound);
            memcpy(s.b + at * s.parts, s.x + at * s.parts, s.parts * sizeof *s.x);
        }
}

/* Bit for bit, margins too. */
static void check_same(const char *name, const char *how, const real *now, const real *wanted, long length) {
    for (long margin = MARGIN / sizeof *now, i = -margin; i < length + margin; i++)
        if (memcmp(now + i, wanted + i, sizeof *now) && ++faults <= 10)
            printf("%s[%ld] %s: got %.17g, wanted %.17g\n", name, i, how, now[i], wanted[i]);
}

/* A library reads its variables as it is loaded, so the program starts again. Those that are set already stay. */
static void use_variables(char **argv, const char *const *pairs) {
    int added = 0;
    for (; *pairs; pairs += 2) added += !getenv(pairs[0]) && !setenv(pairs[0], pairs[1], 0);
    if (added && execvp(argv[0], argv)) give_up("cannot start again with the variables set");
}

/* Each new process has its stack and heap at other addresses. */
static void start_again(char **argv, int processes) {
    int done = getenv("PROCESSES_DONE") ? atoi(getenv("PROCESSES_DONE")) + 1 : 1;
    char text[16];
    snprintf(text, sizeof text, "%d", done);
    setenv("PROCESSES_DONE", text, 1);
    if (done < processes && execvp(argv[0], argv)) give_up("cannot start again");
}
