/* `scenario NAME [COUNT]` makes calls that a test can tell apart: dscal's alpha says who made one, and when. */
#include <pthread.h>
#include <setjmp.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <unistd.h>

void cblas_dscal(int n, double alpha, double *x, int incx);
double cblas_ddot(int n, const double *x, int incx, const double *y, int incy);
void cblas_dgemv(int layout, int trans, int m, int n, double alpha, const double *a, int lda, const double *x, int incx,
                 double beta, double *y, int incy);
void dgemv_(const char *trans, int *m, int *n, double *alpha, double *a, int *lda, double *x, int *incx, double *beta,
            double *y, int *incy);

static int count = 3;
static jmp_buf recovery;

void xerbla_(const char *name, int *position, size_t length) {
    printf("%.*s %d\n", (int)length, name, *position);
    longjmp(recovery, 1);
}

static void *scale(void *who) {
    for (int i = 0; i < count; i++)
        cblas_dscal(1, (long)who * 1000000 + i, &(double){1}, 1);
    return NULL;
}

static void wait_for_a_line(void) {
    puts("ready");
    fflush(stdout);
    getchar();
}

static void crowd(char *program, char *count_text) {
    pthread_t threads[3];
    for (long i = 0; i < 3; i++)
        pthread_create(&threads[i], NULL, scale, (void *)(i + 1));
    scale((void *)4);
    if (fork() == 0) {
        scale((void *)5);
        _exit(0);
    }
    if (fork() == 0)
        execl(program, program, "calls", count_text, NULL);
    scale((void *)6);
    for (int i = 0; i < 3; i++)
        pthread_join(threads[i], NULL);
    while (wait(NULL) > 0) {
    }
}

int main(int argc, char **argv) {
    const char *name = argv[1];
    double y[2] = {3, 4};
    count = argc > 2 ? atoi(argv[2]) : count;
    if (!strcmp(name, "crowd")) {
        crowd(argv[0], argv[2]);
        return 0;
    }
    scale(0);
    if (!strcmp(name, "killed")) {
        raise(SIGKILL);
    } else if (!strcmp(name, "wild")) {
        cblas_dscal(7, 2, (double *)64, 1);
    } else if (!strcmp(name, "orphan")) {
        if (fork() == 0) {
            usleep(300000);
            scale((void *)1);
        }
    } else if (!strcmp(name, "pause")) {
        wait_for_a_line();
        count = 500000;
        scale((void *)1);
        printf("%g\n", cblas_ddot(2, y, 1, y, 1));
    } else if (!strcmp(name, "closes")) {
        for (int descriptor = 3; descriptor < 64; descriptor++)
            close(descriptor);
        fopen("own-file", "w");
        scale((void *)1);
    } else if (!strcmp(name, "unread")) {
        cblas_dgemv(102, 111, 2, 2, 0, NULL, 2, NULL, 1, 2, y, 1);
        printf("%g %g\n", y[0], y[1]);
    } else if (!strcmp(name, "invalid")) {
        if (!setjmp(recovery))
            dgemv_("n", &(int){9}, &(int){9}, &(double){1}, NULL, &(int){8}, NULL, &(int){1}, y, NULL, &(int){1});
        cblas_dscal(2, 5, y, 1);
    }
    return 0;
}
