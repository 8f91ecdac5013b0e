/* Tells the server how a call on a device goes, with copies of the areas that it has named. */
#include "device.h"

#include <string.h>
#include <sys/mman.h>

void list_step(const struct device_call *call, enum device_event event) {
    struct device_listing listing = {event, call->step.number, sizeof call->step};
    memcpy(listing.data, &call->step, sizeof call->step);
    list((struct listing *)&listing);
}

static void release(void *memory, size_t size) {
    if (memory)
        munmap(memory, size);
}

/* The message stays open, for the rest of the reply. */
static struct reply send_step(struct device_call *call, enum step step, struct copy *copy) {
    call->step.step = step;
    call->step.is_copied = copy->is_whole;
    start_message(TOPIC_DEVICE, sizeof call->step + copy->is_whole * copy->size);
    put_in_message(NULL, (char *)&call->step, sizeof call->step);
    put_in_message(NULL, copy->data, copy->is_whole * copy->size);
    release(copy->data, copy->size);
    *copy = (struct copy){0};
    return reply_to_message();
}

static void forget_areas(struct device_call *call) {
    release(call->areas, call->area_count * sizeof *call->areas);
    call->areas = NULL;
    call->area_count = 0;
}

static enum decision ask_for_areas(struct device_call *call, enum step step) {
    struct reply reply = send_step(call, step, &call->copies[BEFORE]);
    forget_areas(call);
    call->areas = call->is_usable && reply.value ? new_memory(reply.value * sizeof *call->areas) : NULL;
    call->area_count = call->areas ? reply.value : 0;
    take_from_reply(NULL, (char *)call->areas, call->area_count * sizeof *call->areas);
    if (!finish_message())
        forget_areas(call);
    return reply.decision;
}

void plan_copies(struct device_call *call) {
    if (ask_for_areas(call, STEP_PLAN) == DECISION_FETCH) { /* only of CUDA, whose copies are done at once */
        copy_areas(call, BEFORE);
        ask_for_areas(call, STEP_FETCHED);
    }
    call->owes_begin = call->owes_end = true;
    ADD(control->unsettled, 1);
}

void copy_areas(struct device_call *call, enum moment moment) {
    struct copy *copy = &call->copies[moment];
    if (!call->area_count || call->step.status)
        return;
    for (size_t i = 0; i < call->area_count; i++)
        copy->size += call->areas[i].is_read[moment] * call->areas[i].size;
    copy->data = new_memory(copy->size);
    copy->is_whole = copy->data || !copy->size;
    if (copy->data)
        call->runtime->start_copy(call, moment);
}

void report_begin(struct device_call *call) {
    send_step(call, STEP_BEGIN, &call->copies[BEFORE]);
    finish_message();
    call->owes_begin = false;
}

static void report_end(struct device_call *call) {
    send_step(call, STEP_END, &call->copies[AFTER]);
    finish_message();
    forget_areas(call);
    call->owes_end = false;
    ADD(control->unsettled, -1);
}

bool settle(struct device_call *call, bool waits) {
    const struct runtime_calls *runtime = call->runtime;
    if (call->owes_end && !call->area_count)
        report_end(call);
    if (call->owes_begin && runtime->has_copied(call, BEFORE, waits))
        report_begin(call);
    if (call->owes_begin || (call->owes_end && !runtime->has_copied(call, AFTER, waits)))
        return false;
    if (call->step.will_be_timed) {
        if (!runtime->has_passed_marks(call, waits))
            return false;
        call->step.device_nanoseconds = runtime->release_marks(call);
        list_step(call, DEVICE_EVENT_TIMED);
    }
    if (call->owes_end)
        report_end(call);
    return true;
}
