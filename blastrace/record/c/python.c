/* Finds the line of the program's own Python code that a thread is running.
 *
 * It never takes the GIL, for which a thread that holds another lock could wait for ever. A thread's frames stand still
 * while it is in a call, so they are read in place, helped only by functions that write nothing.
 */
#include "recorder.h"

#include <stdio.h>
#include <string.h>

/* Offsets in bytes, from CPython's headers. A build without the GIL has longer heads on its objects. */
struct version {
    int minor;
    int thread_frame, inner_frame; /* the second, unless negative, is within what the first points to */
    int previous, code, file;
};
static const struct version VERSIONS[] = {
    {9, 24, -1, 24, 32, 104}, {10, 24, -1, 24, 32, 104}, {11, 56, 8, 48, 32, 112}, {12, 56, 0, 8, 0, 112},
    {13, 72, -1, 8, 0, 112},  {14, 72, -1, 8, 0, 112},   {15, 72, -1, 8, 0, 112},
};
enum { TYPE = 8, LONGER_HEAD = 16, TAG_BITS = 3, INSTRUCTION_IN_3_11 = 56, BYTECODE_IN_3_11 = 184, CACHE_SIZE = 1024 };

static struct {
    const struct object *object;
    const struct version *version;
    int longer_head;
    void *code_type;
    void *(*thread_state)(void);
    int (*is_finalizing)(void);
    const char *(*version_text)(void);
    ssize_t (*length)(void *text);
    uint32_t *(*characters)(void *text, uint32_t *buffer, ssize_t size, int with_zero);
    int (*frame_line)(void *frame);
    int (*frame_offset)(void *frame);
    int (*location)(void *code, int offset, int *line, int *, int *, int *);
} python;

/* The names of files that are known not to be the program's own: each one's address, plus its length above that. */
static uint64_t library_files[CACHE_SIZE];

void find_python(const struct object *object) {
    void *thread_state = defined_in(object, "PyGILState_GetThisThreadState");
    if (!thread_state || (python.object && python.object->open && python.object != object))
        return;
    void *is_finalizing = defined_in(object, "Py_IsFinalizing");
    python.version = NULL;
    python.longer_head = defined_in(object, "_Py_DecRefShared") ? LONGER_HEAD : 0;
    python.code_type = defined_in(object, "PyCode_Type");
    python.thread_state = thread_state;
    python.is_finalizing = is_finalizing ? is_finalizing : defined_in(object, "_Py_IsFinalizing");
    python.version_text = defined_in(object, "Py_GetVersion");
    python.length = defined_in(object, "PyUnicode_GetLength");
    python.characters = defined_in(object, "PyUnicode_AsUCS4");
    python.frame_line = defined_in(object, "PyFrame_GetLineNumber");
    python.frame_offset = defined_in(object, "PyUnstable_InterpreterFrame_GetLasti");
    python.location = defined_in(object, "PyCode_Addr2Location");
    STORE(python.object, python.is_finalizing ? object : NULL);
}

void forget_python(const struct object *object) {
    if (object == python.object)
        STORE(python.object, NULL);
}

static const struct version *version(void) {
    static const struct version UNKNOWN;
    if (!LOAD(python.version)) {
        const struct version *found = &UNKNOWN;
        int minor = 0;
        sscanf(python.version_text(), "3.%d", &minor);
        for (size_t i = 0; i < LENGTH(VERSIONS); i++)
            found = VERSIONS[i].minor == minor ? &VERSIONS[i] : found;
        STORE(python.version, found);
    }
    return python.version->minor ? python.version : NULL;
}

static char *field(const void *structure, int offset) { return *(char **)((const char *)structure + offset); }

static bool has_library_mark(const uint32_t *file, size_t length) {
    char narrow[LONGEST_FILE + 1] = "";
    for (size_t i = 0; i < length; i++)
        narrow[i] = file[i] < 128 ? file[i] : '?';
    for (size_t i = 0; i < LENGTH(LIBRARY_MARKS); i++)
        if (strstr(narrow, LIBRARY_MARKS[i]))
            return true;
    return false;
}

/* Fills in the file if it is the program's own. */
static bool is_own_file(void *name, struct python_line *found) {
    ssize_t length = python.length(name);
    uint64_t key = (uintptr_t)name + ((uint64_t)length << 48), *cached = &library_files[(uintptr_t)name / 16 % CACHE_SIZE];
    if (LOAD(*cached) == key || length <= 0 || length > LONGEST_FILE)
        return false;
    python.characters(name, found->file, LONGEST_FILE, 0);
    if (has_library_mark(found->file, length)) {
        STORE(*cached, key);
        return false;
    }
    found->length = length;
    return true;
}

static int line_of(void *frame, char *code) {
    if (python.version->minor < 11)
        return python.frame_line(frame);
    int offset = python.frame_offset ? python.frame_offset(frame)
                                     : field(frame, INSTRUCTION_IN_3_11) - (code + BYTECODE_IN_3_11);
    int line = 0, unused;
    python.location(code, offset, &line, &unused, &unused, &unused);
    return greatest(line, 0);
}

void find_python_line(struct python_line *found) {
    found->line = found->length = found->via_package = 0;
    /* Finalizing frees the frames of threads that are still running. */
    void *state = LOAD(python.object) && !python.is_finalizing() ? python.thread_state() : NULL;
    const struct version *known = state ? version() : NULL;
    char *frame = known ? field(state, known->thread_frame) : NULL;
    if (frame && known->inner_frame >= 0)
        frame = field(frame, known->inner_frame);
    for (; frame; frame = field(frame, known->previous)) {
        char *code = (char *)((uintptr_t)field(frame, known->code) & ~(uintptr_t)TAG_BITS);
        if (!code || field(code, TYPE + python.longer_head) != python.code_type)
            continue;
        if (is_own_file(field(code, known->file + python.longer_head), found)) {
            found->line = line_of(frame, code);
            return;
        }
        found->via_package = true;
    }
}
