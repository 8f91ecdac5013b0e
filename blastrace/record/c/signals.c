/* Lets the server pass signals on to the program. Python's handlers cannot tell who sent one. */
#include "recorder.h"

#include <errno.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>

static const int PASSED[] = {SIGHUP, SIGINT, SIGQUIT, SIGTERM, SIGUSR1, SIGUSR2, SIGALRM};
enum { COUNT = sizeof PASSED / sizeof *PASSED };

static atomic_int program, held;
static struct sigaction earlier[COUNT];

static void pass_on(int number, siginfo_t *info, void *context) {
    int saved_errno = errno;
    pid_t process = program;
    bool typed = info->si_code == SI_KERNEL && (number == SIGINT || number == SIGQUIT); /* the program has it too */
    if (!process)
        held = number;
    else if (!typed && info->si_pid != process)
        kill(process, number);
    errno = saved_errno;
}

EXPORT void blastrace_catch_signals(void) {
    struct sigaction action = {.sa_sigaction = pass_on, .sa_flags = SA_SIGINFO | SA_RESTART};
    program = held = 0;
    for (int i = 0; i < COUNT; i++) {
        sigaction(PASSED[i], NULL, &earlier[i]);
        if (earlier[i].sa_handler != SIG_IGN) /* as under nohup, which the program must inherit */
            sigaction(PASSED[i], &action, NULL);
    }
}

/* With no process, 0, a signal is held. Returns the one that was held until now, or 0. */
EXPORT int blastrace_pass_signals_to(pid_t process) {
    program = process;
    return atomic_exchange(&held, 0);
}

EXPORT void blastrace_release_signals(void) {
    for (int i = 0; i < COUNT; i++)
        sigaction(PASSED[i], &earlier[i], NULL);
}
