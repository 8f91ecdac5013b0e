/* The life of a call on a device. It is listed at once. Its time comes when the device has done the work, and the
 * program waits for that only if its operands are wanted, and only if waiting is safe.
 */
#include "device.h"

enum { NEEDS_OPERANDS = ROUTE_CAPTURE | ROUTE_ASK | ROUTE_SCAN | ROUTE_HOLD };

static PER_THREAD bool is_in_library; /* a longjmp or an exception may have left it set */

/* cuBLAS calls cuBLASLt, and CLBlast's C functions call its templates. */
static bool is_nested(const void *caller) {
    if (!is_in_library)
        return false;
    const struct object *object = object_at(caller);
    return is_in_recorder(caller) || (object && object->is_device_library);
}

static void run_in_library(struct device_call *call, struct binding *binding, struct registers *registers) {
    uint8_t event_word = binding->device_function->event;
    bool borrows_event = call->is_out_of_order && call->area_count;
    void **programs_event = borrows_event ? (void **)registers->words[event_word] : NULL;
    if (borrows_event)
        registers->words[event_word] = (uint64_t)&call->library_event;
    uint64_t start = now();
    is_in_library = true;
    call_real(binding, registers);
    is_in_library = false;
    call->step.host_nanoseconds = now() - start;
    call->step.status = registers->returned_word;
    if (borrows_event)
        call->runtime->hand_over_event(call, programs_event);
}

static void live(struct device_call *call, struct binding *binding, struct registers *registers, enum route route,
                 struct slot *slot, bool may_be_left) {
    bool is_left_alone = !call->is_usable || call->in_graph, waits = call->runtime->may_wait();
    call->is_usable = !is_left_alone && (waits || may_be_left);
    if (route & NEEDS_OPERANDS) {
        plan_copies(call);
        copy_areas(call, BEFORE);
        if (!call->area_count || call->runtime->has_copied(call, BEFORE, waits))
            report_begin(call);
    }
    bool is_timed = call->is_usable && may_be_left && (route & ROUTE_TIME || call->area_count);
    if (is_timed)
        call->runtime->mark(call, BEFORE);
    if (slot)
        STORE(slot->stage, STAGE_LIBRARY);
    run_in_library(call, binding, registers);
    if (is_timed)
        call->runtime->mark(call, AFTER);
    call->step.will_be_timed = is_timed;
    list_step(call, DEVICE_EVENT_RETURNED);
    copy_areas(call, AFTER);
    leave_place(call, settle(call, waits && call->area_count));
}

void intercept_device(struct binding *binding, struct registers *registers, void *caller) {
    const struct device_function *function = binding->device_function;
    enum route route = control->routes[function->number];
    if (!(route & ~ROUTE_WHOLE) || is_nested(caller) || !server_listens()) {
        call_real(binding, registers);
        return;
    }
    settle_earlier_calls();
    struct device_record record;
    read_device_arguments(binding, registers, &record);
    bool may_outlast_return = route & (ROUTE_TIME | NEEDS_OPERANDS);
    struct device_call own, *placed = may_outlast_return ? take_place(binding->object) : NULL, *call = placed ? placed : &own;
    *call = (struct device_call){function->runtime == RUNTIME_CUDA ? &CUDA_CALLS : &OPENCL_CALLS, .place = PLACE_TAKEN};
    call->runtime->open(call, binding->object, record.words[function->stream]);
    record.head.in_graph = call->in_graph;
    record.head.head = new_head(route, record.count, site_of(binding, caller, false), function->number);
    call->step.number = record.head.head.number;
    list_device_record(function, &record);
    struct slot *slot = take_slot(&(struct passed_call){record.head.head});
    live(call, binding, registers, route, slot, placed);
    free_slot(slot);
}
