/* Shows the server a call with its operands, and waits for what it decides. */
#include "recorder.h"

#include <stdlib.h>

struct reply reply_to_message(void) {
    struct reply reply = {DECISION_RUN};
    send_message();
    take_from_reply(NULL, (char *)&reply, sizeof reply);
    if (reply.decision == DECISION_ABORT) {
        finish_message();
        abort();
    }
    return reply;
}

static void put_head(const struct problem *problem, uint64_t nanoseconds) {
    struct operands_head head = head_of(problem, nanoseconds);
    put_in_message(NULL, (char *)&head, sizeof head);
}

/* The inputs are the program's, or those that were held, or by now none. */
struct reply ask_before(struct problem *problem, bool has_run) {
    start_message(TOPIC_BEGIN, sizeof problem->call + sizeof(struct operands_head) + put_size(problem, BEFORE, NULL));
    put_in_message(NULL, (char *)&problem->call, sizeof problem->call);
    put_head(problem, 0);
    if (has_run)
        put_in_message(NULL, problem->held, problem->held_size);
    else
        put_operands(problem, BEFORE, NULL, put_in_message, NULL);
    struct reply reply = reply_to_message();
    for (int i = 0; i < ENTRIES[problem->call.head.entry].operand_count && reply.decision == DECISION_DONE; i++)
        if (kept_size(problem, i, AFTER) >= 0)
            each_run(problem, i, AFTER, take_from_reply, NULL);
    if (!finish_message() && reply.decision == DECISION_DONE) {
        complain("error: `blastrace run` has died with a result half written");
        abort();
    }
    problem->asked = reply.decision == DECISION_RUN;
    return reply;
}

void ask_after(struct problem *problem, uint64_t nanoseconds) {
    start_message(TOPIC_END, sizeof(struct operands_head) + put_size(problem, AFTER, NULL));
    put_head(problem, nanoseconds);
    put_operands(problem, AFTER, NULL, put_in_message, NULL);
    reply_to_message();
    finish_message();
}
