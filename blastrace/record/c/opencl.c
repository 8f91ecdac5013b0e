/* Marks and copies on an OpenCL queue, through the functions that CLBlast itself calls.
 *
 * A queue may be waiting for a user event that the program will set only after our call has returned. So nothing here
 * blocks while any such event is unset. Nor does it make the program's commands wait for any but our own copies.
 */
#include "device.h"

enum { COMPLETE = 0, QUEUE_CONTEXT = 0x1090, QUEUE_DEVICE = 0x1091, QUEUE_PROPERTIES = 0x1093, DEVICE_NAME = 0x102B };
enum { EVENT_STATUS = 0x11D3, PROFILING_END = 0x1283, MEMORY_FLAGS = 0x1101 };
enum { OUT_OF_ORDER = 1, PROFILING = 2, READ_WRITE = 1, HOST_CANNOT_READ = 1 << 7 | 1 << 9 };

#define INFO void *, unsigned, size_t, void *, size_t *
#define AFTER_EVENTS unsigned, void **, void **
#define EACH_FUNCTION(f)                                                                                               \
    f(int, clGetCommandQueueInfo, INFO) f(int, clGetDeviceInfo, INFO) f(int, clGetMemObjectInfo, INFO)                 \
    f(int, clGetEventInfo, INFO) f(int, clGetEventProfilingInfo, INFO) f(int, clWaitForEvents, unsigned, void **)      \
    f(int, clSetEventCallback, void *, int, void (*)(void *, int, void *), void *) f(int, clFlush, void *)             \
    f(int, clRetainEvent, void *) f(int, clReleaseEvent, void *) f(int, clReleaseMemObject, void *)                    \
    f(void *, clCreateBuffer, void *, uint64_t, size_t, void *, int *)                                                 \
    f(int, clEnqueueMarkerWithWaitList, void *, AFTER_EVENTS) f(int, clEnqueueBarrierWithWaitList, void *, AFTER_EVENTS) \
    f(int, clEnqueueCopyBuffer, void *, void *, void *, size_t, size_t, size_t, AFTER_EVENTS)                          \
    f(int, clEnqueueReadBuffer, void *, void *, unsigned, size_t, size_t, void *, AFTER_EVENTS)
#define DECLARED(result, name, ...) static result (*name)(__VA_ARGS__);
#define FOUND(result, name, ...) &&(name = find_for_program(library, #name))
EACH_FUNCTION(DECLARED)
static bool has_functions;
int64_t unset_user_events;

static void open_queue(struct device_call *call, struct object *library, uint64_t queue_address) {
    uint64_t properties = 0;
    void *device = NULL;
    char name[256] = "";
    if (!LOAD(has_functions))
        STORE(has_functions, true EACH_FUNCTION(FOUND));
    call->is_usable = has_functions && copy_from_program(&call->stream, (void *)queue_address, sizeof call->stream) &&
                      !clGetCommandQueueInfo(call->stream, QUEUE_PROPERTIES, sizeof properties, &properties, NULL);
    call->is_out_of_order = properties & OUT_OF_ORDER;
    call->has_device_clock = properties & PROFILING;
    if (call->is_usable && begin_facts(library)) {
        clGetCommandQueueInfo(call->stream, QUEUE_DEVICE, sizeof device, &device, NULL);
        add_fact(library, "device", clGetDeviceInfo(device, DEVICE_NAME, sizeof name, name, NULL) ? NULL : name);
        end_facts(library);
    }
}

static bool may_wait(void) { return LOAD(unset_user_events) <= 0; }

static int status_of(void *event, bool waits) {
    int status = -1;
    if (waits)
        clWaitForEvents(1, &event);
    clGetEventInfo(event, EVENT_STATUS, sizeof status, &status, NULL);
    return status;
}

static void note_time(void *event, int status, void *mark) { STORE(((struct mark *)mark)->nanoseconds, now()); }

static void mark(struct device_call *call, enum moment moment) {
    struct mark *mark = &call->marks[moment];
    if (clEnqueueMarkerWithWaitList(call->stream, 0, NULL, &mark->event))
        mark->event = NULL;
    else if (!call->has_device_clock && clSetEventCallback(mark->event, COMPLETE, note_time, mark))
        call->has_device_clock = true; /* which then gives no time */
    if (moment == AFTER)
        clFlush(call->stream);
}

/* Each command waits for the one before it, so that the last event stands for them all. */
static void follow(void **last, void *event) {
    if (*last)
        clReleaseEvent(*last);
    *last = event;
}

static bool read_area(void *queue, const struct area *area, char *to, void **last) {
    void *buffer = (void *)area->memory, *readable = NULL, *context, *event;
    uint64_t flags;
    if (clGetMemObjectInfo(buffer, MEMORY_FLAGS, sizeof flags, &flags, NULL))
        return false;
    int error = 0;
    if (flags & HOST_CANNOT_READ) {
        clGetCommandQueueInfo(queue, QUEUE_CONTEXT, sizeof context, &context, NULL);
        readable = clCreateBuffer(context, READ_WRITE, area->size, NULL, &error);
        if (!error && !(error = clEnqueueCopyBuffer(queue, buffer, readable, area->address, 0, area->size, !!*last, *last ? last : NULL, &event)))
            follow(last, event);
    }
    if (!error && !(error = clEnqueueReadBuffer(queue, readable ? readable : buffer, false, readable ? 0 : area->address,
                                                area->size, to, !!*last, *last ? last : NULL, &event)))
        follow(last, event);
    if (readable)
        clReleaseMemObject(readable);
    return !error;
}

static void start_copy(struct device_call *call, enum moment moment) {
    struct copy *copy = &call->copies[moment];
    char *cursor = copy->data;
    if (moment == AFTER && call->is_out_of_order && !(copy->event = call->library_event))
        clEnqueueMarkerWithWaitList(call->stream, 0, NULL, &copy->event);
    for (const struct area *area = call->areas; area < call->areas + call->area_count && copy->is_whole; area++) {
        if (area->is_read[moment]) {
            copy->is_whole = read_area(call->stream, area, cursor, &copy->event);
            cursor += area->size;
        }
    }
    if (call->is_out_of_order && copy->event)
        clEnqueueBarrierWithWaitList(call->stream, 1, &copy->event, NULL);
    clFlush(call->stream);
}

static bool has_copied(struct device_call *call, enum moment moment, bool waits) {
    struct copy *copy = &call->copies[moment];
    int status = copy->event ? status_of(copy->event, waits) : COMPLETE;
    if (status > COMPLETE)
        return false;
    copy->is_whole &= status == COMPLETE;
    follow(&copy->event, NULL);
    return true;
}

static bool has_passed_marks(struct device_call *call, bool waits) {
    for (struct mark *mark = call->marks; mark < call->marks + LENGTH(call->marks); mark++) {
        int status = mark->event ? status_of(mark->event, waits) : -1;
        bool awaits_callback = status == COMPLETE && !call->has_device_clock;
        while (awaits_callback && waits && !LOAD(mark->nanoseconds))
            pause_briefly();
        if (status > COMPLETE || (awaits_callback && !LOAD(mark->nanoseconds)))
            return false;
    }
    return true;
}

static uint64_t release_marks(struct device_call *call) {
    struct mark *marks = call->marks;
    for (struct mark *mark = marks; mark < marks + LENGTH(call->marks); mark++) {
        if (mark->event && call->has_device_clock)
            clGetEventProfilingInfo(mark->event, PROFILING_END, sizeof mark->nanoseconds, &mark->nanoseconds, NULL);
        follow(&mark->event, NULL);
    }
    return marks[BEFORE].nanoseconds ? greatest(marks[AFTER].nanoseconds - marks[BEFORE].nanoseconds, 0) : 0;
}

static void hand_over_event(struct device_call *call, void **to_program) {
    if (call->library_event && to_program) {
        clRetainEvent(call->library_event);
        *to_program = call->library_event;
    }
}

const struct runtime_calls OPENCL_CALLS = {open_queue, may_wait,         mark,          start_copy,
                                           has_copied, has_passed_marks, release_marks, hand_over_event};
