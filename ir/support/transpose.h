/* Transposing a block of a matrix whose elements are four bytes each. */
#ifndef QCC_IR_SUPPORT_TRANSPOSE_H
#define QCC_IR_SUPPORT_TRANSPOSE_H

#include <stdint.h>

/* to[row * to_pitch + column] = from[column * from_pitch + row]. It is fastest with a few dozen
 * columns, so that the lines of `from` stay in the cache. */
void ir_transpose_words(void *to, int64_t to_pitch, const void *from, int64_t from_pitch,
                        int64_t rows, int64_t columns);

#endif
