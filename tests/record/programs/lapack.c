/* Calls LAPACK in the way that its argument names, and prints what it gets. */
#include <stdio.h>
#include <string.h>

void dgesv_(int *, int *, double *, int *, int *, double *, int *, int *);
void dsyev_(char *, char *, int *, double *, int *, double *, double *, int *, int *, size_t, size_t);
void dgees_(char *, char *, int (*)(double *, double *), int *, double *, int *, int *, double *, double *, double *,
            int *, double *, int *, int *, int *, size_t, size_t);
void dgelqf_(int *, int *, double *, int *, double *, double *, int *, int *);
float slange_(char *, int *, int *, float *, int *, float *, size_t);
double ddot_(int *, double *, int *, double *, int *);
int LAPACKE_dgesv(int, int, int, double *, int, int *, double *, int);

enum { ROW_MAJOR = 101 };

static int one = 1, two = 2, query = -1, pivots[2], info;
static double a[] = {2, 1, 1, 3}, b[] = {4, 7}, work[1000];

void xerbla_(char *name, int *position, size_t length) { printf("%.5s refuses %d\n", name, *position); }

static int is_large(double *real, double *imaginary) { return ddot_(&one, real, &one, real, &one) > 4; }

int main(int argc, char **argv) {
    int length = 1000;
    if (!strcmp(argv[1], "solve"))
        dgesv_(&two, &one, a, &two, pivots, b, &two, &info);
    if (!strcmp(argv[1], "lapacke"))
        info = LAPACKE_dgesv(ROW_MAJOR, 2, 1, a, 2, pivots, b, 1);
    if (!strcmp(argv[1], "invalid"))
        dgesv_(&two, &one, NULL, &one, NULL, NULL, &two, &info);
    if (!strcmp(argv[1], "query")) {
        dsyev_("V", "U", &two, a, &two, b, work, &query, &info, 1, 1);
        length = work[0];
        dsyev_("v", "Upper", &two, a, &two, b, work, &length, &info, 1, 5);
    }
    if (!strcmp(argv[1], "callback")) {
        double imaginary[2], vectors[4];
        int selected;
        dgees_("V", "S", is_large, &two, a, &two, &selected, b, imaginary, vectors, &two, work, &length, pivots, &info, 1, 1);
    }
    if (!strcmp(argv[1], "undescribed")) {
        dgelqf_(&two, &two, a, &two, b, work, &query, &info);
        dgelqf_(&two, &two, a, &two, b, work, &length, &info);
        b[1] = slange_("F", &two, &one, (float[]){3, 4}, &two, NULL, 1);
    }
    printf("%a %a %d\n", b[0], b[1], info);
}
