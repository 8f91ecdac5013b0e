/* A thread's conversation with the server about one call. The server leads it, with commands. */
#include "recorder.h"

#include <errno.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>
#include <unistd.h>

/* An action is one of these, or a verdict. */
enum { SEND = BROKEN + 1, RECEIVE, ABORT };

/* SEND and RECEIVE move `count` runs of `length` bytes, `stride` apart. REFUSE has the bad position in `operand`. */
struct command {
    int64_t action, operand, offset, length, count, stride;
};

enum { BUFFER_SIZE = 1 << 17 };

struct link {
    int socket;
    ino_t inode;
    pid_t process;
    bool talking, broken;
    size_t unsent, read, received;
    char outgoing[BUFFER_SIZE], incoming[BUFFER_SIZE];
};

static struct sockaddr_un server = {.sun_family = AF_UNIX};
static pthread_key_t links;

static ino_t inode_of(int descriptor) {
    struct stat status;
    return fstat(descriptor, &status) == 0 && S_ISSOCK(status.st_mode) ? status.st_ino : 0;
}

/* The program may have closed our descriptor, and opened something else in its place. */
static bool is_ours(const struct link *link) { return inode_of(link->socket) == link->inode; }

static void hang_up(void *link) {
    if (link && is_ours(link))
        close(((struct link *)link)->socket);
    free(link);
    pthread_setspecific(links, NULL);
}

void link_locate(const char *directory) {
    snprintf(server.sun_path, sizeof server.sun_path, "%s/recorder", directory);
    pthread_key_create(&links, hang_up);
}

static struct link *connected(void) {
    struct link *link = pthread_getspecific(links);
    if (link && !link->talking && !link->broken && link->process == getpid() && is_ours(link))
        return link;
    hang_up(link);
    if (!(link = calloc(1, sizeof *link)))
        return NULL;
    pthread_setspecific(links, link);
    link->socket = socket(AF_UNIX, SOCK_STREAM | SOCK_CLOEXEC, 0);
    link->inode = inode_of(link->socket);
    link->process = getpid();
    link->broken = TEMP_FAILURE_RETRY(connect(link->socket, (struct sockaddr *)&server, sizeof server)) != 0;
    return link;
}

static void flush(struct link *link) {
    for (size_t done = 0; done < link->unsent && !link->broken;) {
        ssize_t sent = TEMP_FAILURE_RETRY(send(link->socket, link->outgoing + done, link->unsent - done, MSG_NOSIGNAL));
        link->broken = sent <= 0;
        done += sent;
    }
    link->unsent = 0;
}

static size_t least(size_t a, size_t b) { return a < b ? a : b; }

static void put(struct link *link, const void *data, size_t length) {
    for (size_t done = 0, part; done < length && !link->broken; done += part) {
        part = least(length - done, BUFFER_SIZE - link->unsent);
        memcpy(link->outgoing + link->unsent, (const char *)data + done, part);
        if ((link->unsent += part) == BUFFER_SIZE)
            flush(link);
    }
}

static void get(struct link *link, void *data, size_t length) {
    for (size_t done = 0, part; done < length && !link->broken; done += part) {
        if (link->read == link->received) {
            flush(link);
            ssize_t received = TEMP_FAILURE_RETRY(recv(link->socket, link->incoming, BUFFER_SIZE, 0));
            link->broken |= received <= 0;
            link->read = 0;
            link->received = link->broken ? 0 : received;
        }
        part = least(length - done, link->received - link->read);
        memcpy((char *)data + done, link->incoming + link->read, part);
        link->read += part;
    }
}

static enum verdict obey(struct link *link, const struct call *call, int64_t *bad_position) {
    bool overwritten = false;
    struct command command;
    while (get(link, &command, sizeof command), !link->broken) {
        if (command.action == ABORT)
            abort();
        if (command.action != SEND && command.action != RECEIVE) {
            link->talking = command.action == RUN;
            *bad_position = command.operand;
            return command.action;
        }
        overwritten |= command.action == RECEIVE;
        for (int64_t run = 0; run < command.count; run++) {
            char *start = call->addresses[command.operand] + command.offset + run * command.stride;
            if (command.action == SEND)
                put(link, start, command.length);
            else
                get(link, start, command.length);
        }
    }
    if (overwritten) {
        complain("error: `blastrace run` has died with a result half written");
        abort();
    }
    return BROKEN;
}

enum verdict link_begin(const struct call *call, int64_t *bad_position) {
    struct link *link = connected();
    if (!link)
        return BROKEN;
    put(link, call, sizeof *call);
    return obey(link, call, bad_position);
}

/* After the verdict RUN. */
void link_end(const struct call *call) {
    struct link *link = pthread_getspecific(links);
    if (link && link->talking) {
        put(link, &call->nanoseconds, sizeof call->nanoseconds);
        obey(link, call, &(int64_t){0});
    }
}
