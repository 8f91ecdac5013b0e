/* Marks and copies on a CUDA stream, through the driver that the program has loaded. */
#include "device.h"

#include <stdio.h>
#include <stdlib.h>

enum { NOT_READY = 600, CAPTURE_MODE_RELAXED = 2, COMPUTE_CAPABILITY_MAJOR = 75 };

#define EACH_FUNCTION(f)                                                                                               \
    f(cuStreamIsCapturing, void *, int *) f(cuStreamGetCtx, void *, void **) f(cuStreamSynchronize, void *)            \
    f(cuThreadExchangeStreamCaptureMode, int *) f(cuDevicePrimaryCtxRetain, void **, int)                              \
    f(cuCtxPushCurrent_v2, void *) f(cuCtxPopCurrent_v2, void **) f(cuCtxGetDevice, int *)                             \
    f(cuDeviceGetName, char *, int, int) f(cuMemcpyDtoHAsync_v2, void *, uint64_t, size_t, void *)                     \
    f(cuEventCreate, void **, unsigned) f(cuEventRecord, void *, void *) f(cuEventQuery, void *)                       \
    f(cuEventSynchronize, void *) f(cuEventElapsedTime, float *, void *, void *) f(cuEventDestroy_v2, void *)
#define DECLARED(name, ...) static int (*name)(__VA_ARGS__);
#define FOUND(name, ...) &&(name = defined_in(driver, #name))
EACH_FUNCTION(DECLARED)
static int (*cuCtxGetId)(void *, uint64_t *); /* from CUDA 12 on */
static int (*cuDeviceGetAttribute)(int *, int, int);
static bool has_driver;

void find_cuda_driver(const struct object *driver) {
    cuCtxGetId = defined_in(driver, "cuCtxGetId");
    cuDeviceGetAttribute = defined_in(driver, "cuDeviceGetAttribute");
    STORE(has_driver, true EACH_FUNCTION(FOUND));
}

/* While any thread captures a graph, most of what we ask would spoil it, unless our thread says that it is no part. */
static int enter(const struct device_call *call) {
    int mode = CAPTURE_MODE_RELAXED;
    cuThreadExchangeStreamCaptureMode(&mode);
    cuCtxPushCurrent_v2(call->context);
    return mode;
}

static void leave(int mode) {
    cuCtxPopCurrent_v2(&(void *){NULL});
    cuThreadExchangeStreamCaptureMode(&mode);
}

static uint64_t id_of(void *context) {
    uint64_t id = 1;
    return cuCtxGetId && cuCtxGetId(context, &id) ? 0 : id;
}

/* A reset of the device destroys our events. */
static bool has_lost_context(const struct device_call *call) { return id_of(call->context) != call->context_id; }

static void describe_device(struct object *library) {
    int device, major;
    char name[256] = "", generation[16];
    if (cuCtxGetDevice(&device) || cuDeviceGetName(name, sizeof name - 1, device))
        return;
    add_fact(library, "device", name);
    if (cuDeviceGetAttribute && !cuDeviceGetAttribute(&major, COMPUTE_CAPABILITY_MAJOR, device)) {
        snprintf(generation, sizeof generation, "%d", major);
        add_fact(library, "generation", generation);
    }
}

static void describe_library(const struct device_call *call, struct object *library) {
    int (*property)(int, int *) = defined_in(library, "cublasGetProperty");
    int parts[3] = {0};
    char version[64];
    property = property ? property : defined_in(library, "cublasLtGetProperty");
    for (size_t i = 0; i < LENGTH(parts) && property; i++)
        property(i, &parts[i]);
    snprintf(version, sizeof version, "%d.%d.%d", parts[0], parts[1], parts[2]);
    add_fact(library, "library_version", property ? version : NULL);
    if (call->is_usable) {
        int mode = enter(call);
        describe_device(library);
        leave(mode);
    }
    add_fact(library, TF32_VARIABLE, program_getenv(TF32_VARIABLE));
}

static void open_stream(struct device_call *call, struct object *library, uint64_t stream) {
    int capturing = 0;
    call->stream = (void *)stream;
    /* A thread that has not used CUDA yet has no context, and would get the first device's. */
    if (LOAD(has_driver) && (!cuStreamGetCtx(call->stream, &call->context) || !cuDevicePrimaryCtxRetain(&call->context, 0))) {
        cuCtxPushCurrent_v2(call->context);
        call->is_usable = !cuStreamIsCapturing(call->stream, &capturing);
        cuCtxPopCurrent_v2(&(void *){NULL});
    }
    call->in_graph = capturing;
    if (begin_facts(library)) {
        describe_library(call, library);
        end_facts(library);
    }
}

static bool may_wait(void) { return true; }

static void mark(struct device_call *call, enum moment moment) {
    void **event = &call->marks[moment].event;
    int mode = enter(call);
    call->context_id = id_of(call->context);
    if (!cuEventCreate(event, 0))
        cuEventRecord(*event, call->stream);
    leave(mode);
}

static void copy_at_once(struct device_call *call, enum moment moment) {
    struct copy *copy = &call->copies[moment];
    char *cursor = copy->data;
    int mode = enter(call);
    for (const struct area *area = call->areas; area < call->areas + call->area_count && copy->is_whole; area++) {
        if (!area->is_read[moment])
            continue;
        copy->is_whole = area->memory == ON_HOST ? copy_from_program(cursor, (void *)area->address, area->size)
                                                 : !cuMemcpyDtoHAsync_v2(cursor, area->address, area->size, call->stream);
        cursor += area->size;
    }
    copy->is_whole &= !cuStreamSynchronize(call->stream);
    leave(mode);
}

static bool has_copied(struct device_call *call, enum moment moment, bool waits) { return true; }

static bool has_passed_marks(struct device_call *call, bool waits) {
    void *last = call->marks[AFTER].event;
    if (!last || has_lost_context(call))
        return true;
    int mode = enter(call), status = waits ? cuEventSynchronize(last) : cuEventQuery(last);
    leave(mode);
    return status != NOT_READY;
}

static uint64_t release_marks(struct device_call *call) {
    void *start = call->marks[BEFORE].event, *end = call->marks[AFTER].event;
    float milliseconds = 0;
    if (has_lost_context(call))
        return 0;
    int mode = enter(call);
    if (start && end && cuEventElapsedTime(&milliseconds, start, end))
        milliseconds = 0;
    for (enum moment moment = BEFORE; moment <= AFTER; moment++)
        if (call->marks[moment].event)
            cuEventDestroy_v2(call->marks[moment].event);
    leave(mode);
    return milliseconds * 1e6;
}

const struct runtime_calls CUDA_CALLS = {open_stream, may_wait, mark, copy_at_once, has_copied, has_passed_marks, release_marks};
