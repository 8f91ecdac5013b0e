/* Calls a Fortran routine once for each row of a table. It ignores the arguments beyond its own. */

#include <stddef.h>

typedef void *Word;
typedef void Routine(Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word, Word);

void batch_loop(Routine *routine, Word table[][16], size_t rows) {
  for (size_t row = 0; row < rows; row++) {
    Word *w = table[row];
    routine(w[0], w[1], w[2], w[3], w[4], w[5], w[6], w[7], w[8], w[9], w[10], w[11], w[12], w[13], w[14], w[15]);
  }
}
