/* With -DLIBRARY, an sgemm whose fault is chosen by the padding of C, ldc - m, so that one log can hold them all.
   Without it, a program that calls that once for each three arguments: the fault, the kind of data, and k. */
#include <math.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

enum { RIGHT, TF32, BFLOAT16, LOST_TERM, STALE_TILE, BETA_TWICE, HALF_SUMS };
enum { NORMAL, POSITIVE, BADLY_SCALED };
enum { SIZE = 32, TILE = 4, PANEL = 8 };

void sgemm_(const char *transa, const char *transb, const int *m, const int *n, const int *k, const float *alpha,
            const float *a, const int *lda, const float *b, const int *ldb, const float *beta, float *c, const int *ldc);

#ifdef LIBRARY

static float keeping_bits(float value, int bits) {
    uint32_t word, dropped = 24 - bits;
    memcpy(&word, &value, sizeof word);
    word = (word + (1 << (dropped - 1)) - 1 + (word >> dropped & 1)) >> dropped << dropped;
    memcpy(&value, &word, sizeof word);
    return value;
}

static float element(const float *matrix, char trans, long ld, int row, int col, int fault) {
    float value = trans == 'N' ? matrix[row + col * ld] : matrix[col + row * ld];
    return fault == TF32 ? keeping_bits(value, 11) : fault == BFLOAT16 ? keeping_bits(value, 8) : value;
}

void sgemm_(const char *transa, const char *transb, const int *m, const int *n, const int *k, const float *alpha,
            const float *a, const int *lda, const float *b, const int *ldb, const float *beta, float *c, const int *ldc) {
    int fault = *ldc - *m;
    float scale = fault == BETA_TWICE ? *beta * *beta : *beta, sums[*m + 1];
    for (int j = 0; j < *n; j++) {
        memset(sums, 0, sizeof sums);
        for (int l = 0; l < *k - (fault == LOST_TERM); l++) {
            float factor = element(b, *transb, *ldb, l, j, fault);
            int is_stale = fault == STALE_TILE && j >= *n - TILE && l >= *k - PANEL && l >= PANEL;
            for (int i = 0; i < *m; i++) {
                sums[i] += element(a, *transa, *lda, i, is_stale && i >= *m - TILE ? l - PANEL : l, fault) * factor;
                if (fault == HALF_SUMS) sums[i] = keeping_bits(sums[i], 11);
            }
        }
        for (int i = 0; i < *m; i++) c[i + j * *ldc] = *alpha * sums[i] + (*beta ? scale * c[i + j * *ldc] : 0);
    }
}

#else

static float *filled(long count, int kind) {
    float *values = malloc(count * sizeof *values);
    for (long i = 0; i < count; i++) {
        double normal = sqrt(-2 * log(1 - drand48())) * cos(2 * M_PI * drand48());
        values[i] = kind == POSITIVE ? drand48() : kind == NORMAL ? normal : normal * pow(10, 6 * drand48() - 3);
    }
    return values;
}

int main(int count, char **words) {
    for (int i = 1; i + 2 < count; i += 3) {
        int size = SIZE, ldc = SIZE + atoi(words[i]), kind = atoi(words[i + 1]), k = atoi(words[i + 2]);
        srand48(k);
        float *a = filled(SIZE * k, kind), *b = filled(k * SIZE, kind), *c = filled(ldc * SIZE, kind);
        float alpha = 1.3, beta = 0.7;
        sgemm_("N", "N", &size, &size, &k, &alpha, a, &size, b, &k, &beta, c, &ldc);
        free(a), free(b), free(c);
    }
}

#endif
