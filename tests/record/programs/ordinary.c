/* `ordinary NAME [PATH]...` prints things that a program can see of itself, which must not change under `run`. */
#define _GNU_SOURCE
#include <dirent.h>
#include <dlfcn.h>
#include <errno.h>
#include <fenv.h>
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <unistd.h>

typedef double dot_function(const int *, const double *, const int *, const double *, const int *);
dot_function ddot_;
void dgemv_(const char *, const int *, const int *, double *, double *, const int *, double *, const int *, double *,
            double *, const int *, size_t);
void scopy_(const int *, const float *, const int *, float *, const int *);
__attribute__((weak)) void cblas_sgemm_batch(void);

static const int ONE = 1, TWO = 2;
static const double X[] = {1, 2};
static char **paths;

static double dot(void) { return ddot_(&TWO, X, &ONE, X, &ONE); }

static void print_status(const char *prefix) {
    char line[200];
    FILE *status = fopen("/proc/self/status", "r");
    while (fgets(line, sizeof line, status))
        if (!strncmp(line, prefix, strlen(prefix)))
            fputs(line, stdout);
    fclose(status);
}

static void state(void) {
    dot();
    DIR *folder = opendir("/proc/self/fd");
    for (struct dirent *item; (item = readdir(folder));)
        printf("%s ", item->d_name);
    closedir(folder);
    const char *lines[] = {"Threads", "SigBlk", "SigIgn", "SigCgt", "Umask"};
    for (int i = 0; i < 5; i++)
        print_status(lines[i]);
    for (char **variable = environ; *variable; variable++)
        if (strncmp(*variable, "LD_AUDIT=", 9) && !strstr(*variable, "BLASTRACE_"))
            puts(*variable);
    printf("children: %d\n", wait(NULL));
}

static void flags(void) {
    const uint32_t signalling_nan = 0x7fa00000;
    float from[2] = {0, 1e-40f}, to[2];
    memcpy(from, &signalling_nan, sizeof signalling_nan);
    feclearexcept(FE_ALL_EXCEPT);
    errno = EDOM;
    scopy_(&TWO, from, &ONE, to, &ONE);
    printf("errno %d, flags %d, dlerror %s\n", errno, fetestexcept(FE_ALL_EXCEPT), dlerror());
}

static void bindings(void) {
    Dl_info info;
    dot_function *found = dlsym(RTLD_DEFAULT, "ddot_");
    dladdr(found, &info);
    printf("%g %s %s %d %d\n", found(&TWO, X, &ONE, X, &ONE), info.dli_fname, info.dli_sname, info.dli_saddr == found,
           found == ddot_);
    printf("lacking: %p %p\n", dlsym(RTLD_DEFAULT, "scipy_dgemm_"), cblas_sgemm_batch);
}

/* Each path is a plugin that is loaded under one name, used and closed. */
static void plugins(void) {
    double x[1000];
    for (int i = 0; i < 1000; i++)
        x[i] = 1.0 / (i + 3);
    for (char **path = paths; *path; path++) {
        unlink("live.so");
        symlink(*path, "live.so");
        void *plugin = dlopen("./live.so", RTLD_LAZY | RTLD_DEEPBIND);
        dot_function *passed_on = dlsym(plugin, "passed_on");
        printf("%a, version %d\n", passed_on(&(int){1000}, x, &ONE, x, &ONE), *(int *)dlsym(plugin, "version"));
        dlclose(plugin);
    }
}

static void closed_output(void) {
    close(STDOUT_FILENO);
    for (int i = 0; i < 100; i++) {
        printf("%g\n", dot());
        fflush(stdout);
    }
    exit(dup(STDERR_FILENO));
}

static pthread_barrier_t all_called;

static void *call_and_stay(void *unused) {
    for (int i = 0; i < 3; i++)
        dot();
    pthread_barrier_wait(&all_called);
    return unused;
}

static void threads(void) {
    enum { COUNT = 1100 };
    static pthread_t started[COUNT];
    pthread_attr_t small;
    setrlimit(RLIMIT_NOFILE, &(struct rlimit){3, 3}); /* not one descriptor is left */
    pthread_attr_init(&small);
    pthread_attr_setstacksize(&small, 1 << 17);
    pthread_barrier_init(&all_called, NULL, COUNT);
    for (int i = 0; i < COUNT; i++)
        pthread_create(&started[i], &small, call_and_stay, NULL);
    for (int i = 0; i < COUNT; i++)
        pthread_join(started[i], NULL);
    puts("done");
}

static jmp_buf recovery;

void xerbla_(const char *name, int *position, size_t length) { longjmp(recovery, 1); }

__attribute__((noinline)) static double dot_deeper(void) {
    volatile char untouched[8192];
    untouched[0] = 0;
    return dot() + untouched[0];
}

static void refused_call(void) {
    double any = 0;
    if (!setjmp(recovery))
        dgemv_("N", &(int){-1}, &ONE, &any, &any, &ONE, &any, &ONE, &any, &any, &ONE, 1);
}

static void jump(void) {
    double sum = 0;
    refused_call();
    for (int i = 0; i < 100; i++)
        sum += dot_deeper();
    printf("%g\n", sum);
}

enum { STACK_WORDS = 1000 };

__attribute__((noinline)) static double dot_after_storing(int word, long value) {
    volatile long stack[STACK_WORDS];
    stack[word] = value;
    return dot() + (stack[word] != value);
}

/* Each word of the frames that the jump left behind is overwritten in turn, and the others are spared. */
static void jump_and_reuse(void) {
    double sum = 0;
    for (int i = 0; i < 2 * STACK_WORDS; i++) {
        refused_call();
        sum += dot_after_storing(i / 2, i % 2 ? -1 : 0);
    }
    printf("%g\n", sum);
}

static void ignore(int number) {}

static void timer(void) {
    double sum = 0;
    sigaction(SIGALRM, &(struct sigaction){.sa_handler = ignore}, NULL);
    setitimer(ITIMER_REAL, &(struct itimerval){{0, 100}, {0, 100}}, NULL);
    for (int i = 0; i < 50000; i++)
        sum += dot();
    setitimer(ITIMER_REAL, &(struct itimerval){0}, NULL);
    printf("%g\n", sum);
}

static volatile sig_atomic_t signals;

static void count(int number) { signals++; }

static void count_signals(void) {
    signal(SIGTERM, count);
    signal(SIGINT, count);
    puts("ready");
    fflush(stdout);
    while (!signals)
        usleep(1000);
    for (int i = 0; i < 300; i++)
        usleep(1000);
    printf("%d\n", signals);
}

int main(int argc, char **argv) {
    struct {
        const char *name;
        void (*run)(void);
    } scenarios[] = {{"state", state},     {"flags", flags},   {"bindings", bindings},
                     {"plugins", plugins}, {"jump", jump},     {"closed_output", closed_output},
                     {"threads", threads}, {"timer", timer},   {"count_signals", count_signals},
                     {"jump_and_reuse", jump_and_reuse}};
    paths = argv + 2;
    for (size_t i = 0; i < sizeof scenarios / sizeof *scenarios; i++)
        if (!strcmp(argv[1], scenarios[i].name))
            scenarios[i].run();
    return 0;
}
