#include "frontend/qir/spelling.h"

#include <string.h>

enum { LONGEST_WORD = 80, FARTHEST = 3 };

/* How many insertions, deletions, replacements and swaps of neighbours turn one into the other. */
static int edit_distance(const char *a, int a_size, const char *b, int b_size)
{
    uint8_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1];
    for (int i = 0; i <= a_size; i++) {
        for (int j = 0; j <= b_size; j++) {
            int64_t best = i + j;
            if (i && j)
                best = rt_min(rt_min(cost[i - 1][j], cost[i][j - 1]) + 1,
                              cost[i - 1][j - 1] + (a[i - 1] != b[j - 1]));
            if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
                best = rt_min(best, cost[i - 2][j - 2] + 1);
            cost[i][j] = (uint8_t)best;
        }
    }
    return cost[a_size][b_size];
}

void qir_consider(qir_speller *speller, const char *candidate)
{
    int size = (int)strnlen(speller->word, LONGEST_WORD + 1);
    int candidate_size = (int)strnlen(candidate, LONGEST_WORD + 1);
    if (size > LONGEST_WORD || candidate_size > LONGEST_WORD)
        return;
    int distance = edit_distance(speller->word, size, candidate, candidate_size);
    if (distance <= rt_min(size / 3, FARTHEST) &&
        (!speller->nearest || distance < speller->distance))
        *speller = (qir_speller){speller->word, candidate, distance};
}

const char *qir_suggestion(ir_arena *arena, const qir_speller *speller, const char *sigil)
{
    return speller->nearest ? ir_format(arena, "; did you mean '%s%s'?", sigil, speller->nearest)
                            : "";
}
