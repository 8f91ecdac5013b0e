/* Lets the server pass signals on to the program. Python's handlers cannot tell who sent one. */
#include "recorder.h"

#include <errno.h>
#include <signal.h>
#include <stddef.h>

static const int PASSED[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};
enum { COUNT = sizeof PASSED / sizeof *PASSED };

static pid_t program;
static struct sigaction earlier[COUNT];

static void pass_on(int number, siginfo_t *info, void *context) {
    int saved_errno = errno;
    bool typed = info->si_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT); /* the program has it too */
    if (!typed && info->si_pid != program)
        kill(program, number);
    errno = saved_errno;
}

EXPORT void blastrace_pass_signals(pid_t process) {
    struct sigaction action = {.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO | SA_RESTART};
    program = process;
    for (int i = 0; i < COUNT; i++)
        sigaction(PASSED[i], &action, &earlier[i]);
}

EXPORT void blastrace_keep_signals(void) {
    for (int i = 0; i < COUNT; i++)
        sigaction(PASSED[i], &earlier[i], NULL);
}
