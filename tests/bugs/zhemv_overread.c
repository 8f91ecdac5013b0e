/* The output vector is the last thing in its mapping. */
#include <complex.h>
#include <stdio.h>
#include <sys/mman.h>

void zhemv_(const char *, const int *, const void *, const void *, const int *, const void *, const int *, const void *,
            void *, const int *);

int main(void) {
    enum { HALF = 1 << 16, LARGEST = 20 };
    static double complex a[LARGEST * LARGEST], x[LARGEST], one = 1, zero;
    char *mapping = mmap(NULL, 2 * HALF, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    mprotect(mapping + HALF, HALF, PROT_NONE);
    for (int i = 0; i < LARGEST * LARGEST; i++)
        a[i] = x[i % LARGEST] = 1 + i % 3;
    for (int n = LARGEST; n > 0; n--)
        zhemv_("L", &n, &one, a, &n, x, &(int){1}, &zero, (double complex *)(mapping + HALF) - n, &(int){1});
    puts("it returned");
}
