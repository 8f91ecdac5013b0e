/* The dot products of four points with one another, in the upper triangle of a row-major matrix. */
#include <stdio.h>

void cblas_dgemmt(int, int, int, int, int, int, double, const double *, int, const double *, int, double, double *, int);

int main(void) {
    enum { ROW_MAJOR = 101, NO_TRANSPOSE = 111, TRANSPOSE = 112, UPPER = 121 };
    double points[4][3] = {{1, 0, 2}, {3, 1, 1}, {0, 5, 2}, {2, 2, 7}}, products[4][4] = {{0}};
    cblas_dgemmt(ROW_MAJOR, UPPER, NO_TRANSPOSE, TRANSPOSE, 4, 3, 1, *points, 3, *points, 3, 0, *products, 4);
    printf("the first point times the last is %g, and should be 16\n", products[0][3]);
    return products[0][3] != 16;
}
