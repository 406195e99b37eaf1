#include "ir/transpose.h"

#include <string.h>

enum { WORD = 4, SIDE = 4, LINE = 16 };

typedef uint32_t quad __attribute__((vector_size(SIDE * WORD)));

/* Pitches are in bytes here. */
static void transpose_square(char *to, int64_t to_pitch, const char *from, int64_t from_pitch)
{
    quad in[SIDE];
    for (int i = 0; i < SIDE; i++)
        memcpy(&in[i], from + i * from_pitch, sizeof(quad));
    quad low01 = {in[0][0], in[1][0], in[0][1], in[1][1]};
    quad low23 = {in[2][0], in[3][0], in[2][1], in[3][1]};
    quad high01 = {in[0][2], in[1][2], in[0][3], in[1][3]};
    quad high23 = {in[2][2], in[3][2], in[2][3], in[3][3]};
    const quad out[SIDE] = {{low01[0], low01[1], low23[0], low23[1]},
                            {low01[2], low01[3], low23[2], low23[3]},
                            {high01[0], high01[1], high23[0], high23[1]},
                            {high01[2], high01[3], high23[2], high23[3]}};
    for (int i = 0; i < SIDE; i++)
        memcpy(to + i * to_pitch, &out[i], sizeof(quad));
}

/* Whole cache lines are read at once and written at once, since with a pitch of a power of two the
 * cache holds only a few of a matrix's lines. `next` is the target of the tile below, which the
 * CPU would not foresee. */
static void transpose_tile(char *to, int64_t to_pitch, const char *from, int64_t from_pitch,
                           const char *next)
{
    char tile[LINE][LINE * WORD];
    for (int64_t column = 0; column < LINE; column += SIDE)
        for (int64_t row = 0; row < LINE; row += SIDE)
            transpose_square(&tile[row][column * WORD], sizeof *tile,
                             from + column * from_pitch + row * WORD, from_pitch);
    for (int64_t row = 0; row < LINE; row++) {
        memcpy(to + row * to_pitch, tile[row], sizeof *tile);
        __builtin_prefetch(next + row * to_pitch, 1);
    }
}

void ir_transpose_words(void *to, int64_t to_pitch, const void *from, int64_t from_pitch,
                        int64_t rows, int64_t columns)
{
    int64_t tiled_rows = rows - rows % LINE, tiled_columns = columns - columns % LINE;
    for (int64_t row = 0; row < tiled_rows; row += LINE)
        for (int64_t column = 0; column < tiled_columns; column += LINE) {
            char *target = (char *)to + (row * to_pitch + column) * WORD;
            transpose_tile(target, to_pitch * WORD,
                           (const char *)from + (column * from_pitch + row) * WORD,
                           from_pitch * WORD,
                           row + LINE < tiled_rows ? target + LINE * to_pitch * WORD : target);
        }
    for (int64_t row = 0; row < rows; row++)
        for (int64_t column = row < tiled_rows ? tiled_columns : 0; column < columns; column++)
            memcpy((char *)to + (row * to_pitch + column) * WORD,
                   (const char *)from + (column * from_pitch + row) * WORD, WORD);
}
