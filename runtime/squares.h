/* Transposing a square of four-byte elements in registers, which any CPU can do. */
#ifndef QCC_RUNTIME_SQUARES_H
#define QCC_RUNTIME_SQUARES_H

#include <stdint.h>
#include <string.h>

enum { RT_SQUARE = 4 }; /* The side of a square. */

/* Transposes one square. Pitches are in bytes. */
static inline void rt_transpose_square(const char *from, int64_t from_pitch, char *to,
                                       int64_t to_pitch)
{
    typedef uint32_t cells __attribute__((vector_size(16)));
    cells row[RT_SQUARE];
#pragma GCC unroll 4
    for (int i = 0; i < RT_SQUARE; i++)
        memcpy(&row[i], from + i * from_pitch, sizeof(cells));
    cells low01 = {row[0][0], row[1][0], row[0][1], row[1][1]};
    cells low23 = {row[2][0], row[3][0], row[2][1], row[3][1]};
    cells high01 = {row[0][2], row[1][2], row[0][3], row[1][3]};
    cells high23 = {row[2][2], row[3][2], row[2][3], row[3][3]};
    const cells columns[] = {{low01[0], low01[1], low23[0], low23[1]},
                             {low01[2], low01[3], low23[2], low23[3]},
                             {high01[0], high01[1], high23[0], high23[1]},
                             {high01[2], high01[3], high23[2], high23[3]}};
#pragma GCC unroll 4
    for (int i = 0; i < RT_SQUARE; i++)
        memcpy(to + i * to_pitch, &columns[i], sizeof(cells));
}

#endif
