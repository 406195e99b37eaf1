#include "ir/support/transpose.h"

#include "runtime/squares.h"

enum { WORD = 4, LINE = 16 };

/* Whole cache lines are read at once and written at once, since with a pitch of a power of two the
 * cache holds only a few of a matrix's lines. `next` is the target of the tile below, which the
 * CPU would not foresee. */
static void transpose_tile(char *to, int64_t to_pitch, const char *from, int64_t from_pitch,
                           const char *next)
{
    char tile[LINE][LINE * WORD];
    for (int64_t column = 0; column < LINE; column += RT_SQUARE)
        for (int64_t row = 0; row < LINE; row += RT_SQUARE)
            rt_transpose_square(from + column * from_pitch + row * WORD, from_pitch,
                                &tile[row][column * WORD], sizeof *tile);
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
