#include "ir/transpose.h"

#include <string.h>

enum { WORD = 4, SIDE = 4 };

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

void ir_transpose_words(void *to, int64_t to_pitch, const void *from, int64_t from_pitch,
                        int64_t rows, int64_t columns)
{
    int64_t square_rows = rows - rows % SIDE, square_columns = columns - columns % SIDE;
    for (int64_t row = 0; row < square_rows; row += SIDE)
        for (int64_t column = 0; column < square_columns; column += SIDE)
            transpose_square((char *)to + (row * to_pitch + column) * WORD, to_pitch * WORD,
                             (const char *)from + (column * from_pitch + row) * WORD,
                             from_pitch * WORD);
    for (int64_t row = 0; row < rows; row++)
        for (int64_t column = row < square_rows ? square_columns : 0; column < columns; column++)
            memcpy((char *)to + (row * to_pitch + column) * WORD,
                   (const char *)from + (column * from_pitch + row) * WORD, WORD);
}
