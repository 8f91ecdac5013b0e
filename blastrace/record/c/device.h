/* Calls on a device's memory, through CLBlast or cuBLAS. The recorder knows only where their arguments lie. The server
 * makes a call of those, and says which areas of memory hold its operands.
 */
#include "recorder.h"

#pragma GCC visibility push(hidden)

/* A point in a stream of work. */
struct mark {
    void *event;
    uint64_t nanoseconds; /* by the host's clock, where the device's is not to be had */
};

/* Of the areas, at one moment. */
struct copy {
    char *data;
    size_t size;
    void *event; /* while it is under way */
    bool is_whole;
};

struct device_call {
    const struct runtime_calls *runtime;
    struct device_step step;
    void *stream, *context;
    uint64_t context_id;
    bool is_usable, in_graph, is_out_of_order, has_device_clock;
    void *library_event; /* that CLBlast gives for its last kernel */
    struct mark marks[2];
    struct area *areas;
    size_t area_count;
    struct copy copies[2];
    bool owes_begin, owes_end;
    enum { PLACE_FREE, PLACE_TAKEN, PLACE_LEFT } place; /* among the calls that the device may still be working on */
};

/* What we ask of CUDA or of OpenCL. None of it may change what the program's own work does. */
struct runtime_calls {
    void (*open)(struct device_call *call, struct object *library, uint64_t stream_word);
    bool (*may_wait)(void);
    void (*mark)(struct device_call *call, enum moment moment);
    void (*start_copy)(struct device_call *call, enum moment moment);
    bool (*has_copied)(struct device_call *call, enum moment moment, bool waits);
    bool (*has_passed_marks)(struct device_call *call, bool waits);
    uint64_t (*release_marks)(struct device_call *call); /* gives the nanoseconds between them, or 0 */
    void (*hand_over_event)(struct device_call *call, void **to_program);
};
extern const struct runtime_calls CUDA_CALLS, OPENCL_CALLS;

/* device_arguments.c */
struct device_record {
    struct device_head head;
    uint64_t words[MOST_DEVICE_WORDS];
    double floats[4];
    char *pointed, small_room[2 * SCALAR_BYTES];
    size_t pointed_size;
    int64_t count; /* of the calls that it is logged as */
};
bool copy_from_program(void *to, const void *from, size_t size);
void read_device_arguments(const struct binding *binding, const struct registers *registers, struct device_record *record);
void list_device_record(const struct device_function *function, struct device_record *record);

/* device_steps.c */
void list_step(const struct device_call *call, enum device_event event);
void plan_copies(struct device_call *call);
void copy_areas(struct device_call *call, enum moment moment);
bool settle(struct device_call *call, bool waits); /* whether nothing is left to do */
void report_begin(struct device_call *call);

/* device_queue.c */
struct device_call *take_place(const struct object *library);
void leave_place(struct device_call *call, bool is_settled);
#pragma GCC visibility pop
