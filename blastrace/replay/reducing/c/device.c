/* What a reproducer may use for a library that works in a device's memory. It is cut up as helpers.c is. */

/* How the device stores a number. An integer has no fraction bits, and -1 stands for `real` itself. */
#define FORMAT(bytes, fraction_bits) (struct format){bytes, fraction_bits}
struct format { int bytes, fraction_bits; };

/* The 8-bit format with 3 fraction bits has no infinity, and just one NaN. */
static real decoded(struct format format, const char *stored) {
    int64_t bits = 0;
    memcpy(&bits, stored, format.bytes);
    int fraction_bits = format.fraction_bits, width = 8 * format.bytes, top = (1 << (width - 1 - fraction_bits)) - 1;
    if (!fraction_bits) return (int64_t)((uint64_t)bits << (64 - width)) >> (64 - width);
    int exponent = bits >> fraction_bits & top, fraction = bits & ((1 << fraction_bits) - 1);
    double size = ldexp(fraction + (exponent ? 1 << fraction_bits : 0), (exponent ? exponent : 1) - top / 2 - fraction_bits);
    if (exponent == top && (fraction_bits != 3 || fraction == 7)) size = fraction ? NAN : INFINITY;
    return bits >> (width - 1) ? -size : size;
}

/* The format must hold the value exactly. */
static void encode(struct format format, real value, char *stored) {
    int fraction_bits = format.fraction_bits, width = 8 * format.bytes;
    int64_t bits = isfinite(value) && !fraction_bits ? (int64_t)value : (int64_t)(UINT64_MAX >> (65 - width));
    if (fraction_bits && !isnan(value)) {
        int top = (1 << (width - 1 - fraction_bits)) - 1, least = 1 - top / 2;
        int power = isinf(value) ? top / 2 + 1 : value && ilogb(value) > least ? ilogb(value) : least;
        int64_t digits = isinf(value) ? 1 << fraction_bits : (int64_t)ldexp(fabs(value), fraction_bits - power);
        bits = ((int64_t)(power - least) << fraction_bits) + digits + ((int64_t)!!signbit(value) << (width - 1));
    }
    memcpy(stored, &bits, format.bytes);
}

/* An array with its margins, in the form that the device has it. */
#define MIRROR struct mirror
MIRROR { real *host; struct format format; char *sent; size_t size, margin; char *on_device; };

static MIRROR staged(real *array, long length, struct format format) {
    long margin = MARGIN / sizeof *array, count = length + 2 * margin;
    MIRROR mirror = {array - margin, format, mapped(count * format.bytes), count * format.bytes, margin * format.bytes, 0};
    if (format.fraction_bits < 0) memcpy(mirror.sent, mirror.host, mirror.size);
    for (long i = 0; i < count && format.fraction_bits >= 0; i++) encode(format, mirror.host[i], mirror.sent + i * format.bytes);
    return mirror;
}

/* The array gets the numbers that have changed. */
static void bring_back(MIRROR mirror, const char *now) {
    int bytes = mirror.format.bytes;
    if (mirror.format.fraction_bits < 0) memcpy(mirror.host, now, mirror.size);
    for (size_t at = 0; at < mirror.size && mirror.format.fraction_bits >= 0; at += bytes)
        if (memcmp(now + at, mirror.sent + at, bytes)) mirror.host[at / bytes] = decoded(mirror.format, now + at);
}

/* Every argument must be as wide as a pointer. The functions are looked up, so that no header is needed. */
#define CALL(name, ...) succeed(#name, ((int (*)(address, ...))needed(#name))(__VA_ARGS__))
static uintptr_t needed(const char *name) {
    if (!find(name)) fprintf(stderr, "%s: ", name), give_up("there is no such function");
    return find(name);
}
static void succeed(const char *name, int status) {
    if (status) fprintf(stderr, "%s returned %d\n", name, status), exit(2);
}

/* It is a fault of the library's if it fails in the call itself. */
static void expect_success(const char *name, int status) {
    if (status) printf("FAILED: %s returned %d\n", name, status), exit(1);
}

static void start_cuda(void) {
    void *primary;
    if (!dlopen("libcuda.so.1", RTLD_NOW | RTLD_GLOBAL)) give_up("NVIDIA's driver is not installed");
    unsetenv("NVIDIA_TF32_OVERRIDE");
    CALL(cuInit, NULL);
    CALL(cuDevicePrimaryCtxRetain, &primary, 0L);
    CALL(cuCtxSetCurrent, primary);
}

static char *on_gpu(size_t alignment, const void *data, size_t bytes) {
    char *start;
    CALL(cuMemAlloc_v2, &start, bytes + 256);
    if (data) CALL(cuMemcpyHtoD_v2, start + alignment, data, bytes);
    return start + alignment;
}

/* The array's own start gets this alignment. */
static MIRROR to_gpu(real *array, long length, struct format format, size_t alignment) {
    MIRROR mirror = staged(array, length, format);
    mirror.on_device = on_gpu(alignment, mirror.sent, mirror.size) + mirror.margin;
    return mirror;
}

static void from_gpu(MIRROR mirror) {
    char *now = mapped(mirror.size);
    expect_success("cuCtxSynchronize", ((int (*)(void))needed("cuCtxSynchronize"))());
    CALL(cuMemcpyDtoH_v2, now, mirror.on_device - mirror.margin, mirror.size);
    bring_back(mirror, now);
}

static void *queue;

static void *context;

/* On the device of this name, or else on the first. */
static void start_opencl(const char *wanted) {
    enum { ALL_DEVICES = -1, DEVICE_NAME = 0x102B };
    void *platforms[16] = {0}, *chosen = NULL;
    char name[256];
    if (queue) return;
    CALL(clGetPlatformIDs, (address)15, platforms, NULL);
    for (void **platform = platforms; *platform; platform++) {
        void *devices[16] = {0};
        ((int (*)(address, ...))needed("clGetDeviceIDs"))(*platform, (long)(uint32_t)ALL_DEVICES, 15L, devices, NULL);
        for (void **device = devices; *device; device++) {
            CALL(clGetDeviceInfo, *device, (long)DEVICE_NAME, sizeof name, name, NULL);
            if (!chosen || !strcmp(name, wanted)) chosen = *device;
        }
    }
    if (!chosen) give_up("there is no OpenCL device");
    CALL(clGetDeviceInfo, chosen, (long)DEVICE_NAME, sizeof name, name, NULL);
    printf("on %s\n", name);
    context = ((void *(*)(address, ...))needed("clCreateContext"))(NULL, 1L, &chosen, NULL, NULL, NULL);
    queue = ((void *(*)(address, ...))needed("clCreateCommandQueue"))(context, chosen, 0L, NULL);
    if (!queue) give_up("cannot make a queue on it");
}

/* The buffer has `room` bytes before the array. */
static MIRROR to_opencl(real *array, long length, struct format format, size_t room) {
    enum { READ_WRITE = 1, COPY_HOST_PTR = 32 };
    MIRROR mirror = staged(array, length, format);
    mirror.margin -= room; /* what is left out */
    mirror.on_device = ((void *(*)(address, ...))needed("clCreateBuffer"))(
        context, (long)(READ_WRITE | COPY_HOST_PTR), mirror.size - mirror.margin, mirror.sent + mirror.margin, NULL);
    if (!mirror.on_device) give_up("cannot make a buffer");
    return mirror;
}

static void from_opencl(MIRROR mirror) {
    char *now = memcpy(mapped(mirror.size), mirror.sent, mirror.size);
    CALL(clEnqueueReadBuffer, queue, mirror.on_device, 1L, 0L, mirror.size - mirror.margin, now + mirror.margin, 0L, NULL, NULL);
    bring_back(mirror, now);
}
