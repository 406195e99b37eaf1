/* Finding the name that a mistyped one was meant to be. */
#ifndef QCC_FRONTEND_QIR_SPELLING_H
#define QCC_FRONTEND_QIR_SPELLING_H

#include "ir/support/arena.h"

/* Start one as `(qir_speller){word}`. */
typedef struct qir_speller {
    const char *word;
    const char *nearest; /* NULL until a candidate is near enough. */
    int distance;
} qir_speller;

void qir_consider(qir_speller *speller, const char *candidate);
/* "; did you mean 'NAME'?" with `sigil` before the name, or "". */
const char *qir_suggestion(ir_arena *arena, const qir_speller *speller, const char *sigil);

#endif
