/* What the parts of the kernel generator share: kernel.c emits the loops, terms.c the values of the
 * formula, reductions.c what gathers them along a row, and codes.c their narrowing to bytes. */
#ifndef QCC_CODEGEN_CPU_EMITTER_H
#define QCC_CODEGEN_CPU_EMITTER_H

#include "codegen/cpu/kernel.h"
#include "codegen/cpu/memory.h"
#include "codegen/formula/sums.h"

/* CG_WIDTH neighbouring elements of a row. */
typedef struct cg_stretch {
    cg_value column;
    cg_value mask;    /* The lanes that exist; NULL for all. */
    cg_value *values; /* By term: those emitted so far. */
} cg_stretch;

/* Neighbouring stretches that one turn of a loop takes. Only the last may have a mask. */
enum { CG_MOST_STRETCHES = RT_COLUMN_UNIT / CG_WIDTH };
typedef struct cg_chunk {
    int count;
    cg_stretch items[CG_MOST_STRETCHES];
} cg_chunk;

typedef struct cg_emitter {
    cg_builder *b;
    const cg_kernel *k;
    cg_function function;
    int address_count;
    ir_table sizes; /* From a dimension to its value. */

    cg_value block, row_begin, row_end, column_begin, column_end, spill, spill_pitch;
    cg_value coordinates[QCC_MAX_RANK];
    cg_value *bases, *rows; /* By access: its memory, and column 0 of the current row there. */
    cg_value *scalars;      /* By term: those that are the same along a row. */
    cg_value *splats;       /* By term: the same, as vectors. */
    cg_value *kept;         /* By term: a place for each row's scalar, from one pass to the next. */
    cg_sum *totals;         /* By term: a reduction's. */
    cg_var *ordered;        /* By term: the lanes that have had no NaN, if a reduction reads it. */
    cg_var *signs;          /* By term: see reductions.c. */
    int pass;
    cg_value row; /* Counted from the first of those that go through the pass together. */
} cg_emitter;

static inline const ir_step *cg_step_of(const cg_emitter *e, ir_term term)
{
    return &e->k->formula.steps.items[term];
}

static inline int cg_last_axis(const cg_emitter *e)
{
    return e->k->domain.rank - 1;
}

static inline ir_dim cg_column_count(const cg_emitter *e)
{
    return e->k->domain.dims[cg_last_axis(e)];
}

static inline bool cg_varies(const cg_emitter *e, ir_term term)
{
    return e->k->slots[term].rate == CG_EACH_COLUMN;
}

/* ---- terms.c. Where `at` is NULL, these are about the one value of a whole row. ---- */

cg_value cg_word(cg_builder *b, cg_type type, int index);
/* A size that is not fixed becomes a word, loaded once at the top of the function. */
cg_value cg_size_of(cg_emitter *e, ir_dim dim);
/* Where an access is in the current row. */
cg_span cg_span_of(cg_emitter *e, int access, const cg_stretch *at);
cg_span cg_spill_of(cg_emitter *e, ir_term term, const cg_stretch *at);
/* Emits a term, whose operands are emitted on first need. */
cg_value cg_emit_term(cg_emitter *e, ir_term term, const cg_stretch *at);
/* The same, unless it is known already. */
cg_value cg_value_of(cg_emitter *e, ir_term term, const cg_stretch *at);

/* Emits a term for all of a chunk, one operation at a time. A CPU overlaps long chains of dependent
 * instructions much better if they come mixed. */
void cg_interleave(cg_emitter *e, ir_term term, const cg_chunk *chunk);

/* ---- reductions.c ---- */

void cg_begin_reduction(cg_emitter *e, ir_term term);
void cg_reduce_chunk(cg_emitter *e, ir_term term, const cg_chunk *chunk);
cg_value cg_end_reduction(cg_emitter *e, ir_term term);

/* ---- codes.c ---- */

/* Whether the access writes codes that the target makes faster a chunk at a time. */
bool cg_packs_codes(const cg_emitter *e, const cg_access *access);
/* Makes such a write, if a chunk's mask is a constant. */
void cg_write_codes(cg_emitter *e, int access, const cg_chunk *chunk);

#endif
