/* What the parts of the kernel generator share: kernel.c emits the loops over rows, columns.c those
 * along a row, terms.c the values of the formula, reductions.c what gathers values along a row, and
 * codes.c their narrowing to bytes. */
#ifndef QCC_CODEGEN_CPU_EMITTER_H
#define QCC_CODEGEN_CPU_EMITTER_H

#include "codegen/cpu/kernel.h"
#include "codegen/cpu/memory.h"
#include "codegen/formula/sums.h"

/* CG_WIDTH neighbouring elements of a row. */
typedef struct cg_stretch {
    cg_value column;
    cg_value mask;    /* The lanes that exist; NULL for all. */
    cg_value *values; /* By term: the values emitted so far. */
} cg_stretch;

/* A *chunk* is the neighbouring stretches that one turn of a loop takes. Only its last stretch may
 * have a mask. */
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
    cg_value *scalars;      /* By term: the values that are the same along a row. */
    cg_value *splats;       /* By term: each of `scalars`, in every lane. */
    cg_value *kept;         /* By term: a place for each row's scalar, from one pass to the next. */
    cg_sum *totals;         /* By term: a reduction's running total. */
    cg_var *ordered;        /* By term: the lanes that have had no NaN, if a reduction reads it. */
    cg_var *signs;          /* By term: the signs that a minimum or maximum has gathered. */
    int pass;
    cg_value row; /* The current row, counted within the rows that go through the pass together. */
} cg_emitter;

static inline const ir_term_def *cg_def_of(const cg_emitter *e, ir_term term)
{
    return &e->k->formula.terms.items[term];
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
    return e->k->schedule[term].rate == CG_EACH_COLUMN;
}

/* ---- terms.c. Where `at` is NULL, a function deals with the one value of a whole row. ---- */

cg_value cg_word(cg_builder *b, cg_type type, int index);
/* The value of a size. One that is not fixed becomes a word, loaded once at the top of the
 * function. */
cg_value cg_size_of(cg_emitter *e, ir_dim dim);
/* Where an access is in the current row. */
cg_span cg_span_of(cg_emitter *e, int access, const cg_stretch *at);
cg_span cg_spill_of(cg_emitter *e, ir_term term, const cg_stretch *at);
/* Emits a term, whose operands are emitted on first need. */
cg_value cg_emit_term(cg_emitter *e, ir_term term, const cg_stretch *at);
/* A term's value, which is emitted unless it is known already. */
cg_value cg_value_of(cg_emitter *e, ir_term term, const cg_stretch *at);

/* Emits a term for all of a chunk, one operation at a time. A CPU overlaps long chains of dependent
 * instructions much better if they come mixed. */
void cg_interleave(cg_emitter *e, ir_term term, const cg_chunk *chunk);

/* ---- columns.c ---- */

typedef void (*cg_chunk_fn)(cg_emitter *e, const cg_chunk *chunk);

/* An array with a NULL for each term. */
cg_value *cg_no_values(const cg_emitter *e);
/* Emits the current pass's reductions, spills and writes for one chunk. */
void cg_emit_chunk(cg_emitter *e, const cg_chunk *chunk);
/* Emits the current pass for a whole row. */
void cg_emit_along_row(cg_emitter *e);
/* Emits the loops over the block's columns, with `emit` for each chunk. */
void cg_for_each_chunk(cg_emitter *e, cg_chunk_fn emit);

/* ---- reductions.c ---- */

void cg_begin_reduction(cg_emitter *e, ir_term term);
void cg_reduce_chunk(cg_emitter *e, ir_term term, const cg_chunk *chunk);
cg_value cg_end_reduction(cg_emitter *e, ir_term term);

/* ---- codes.c ---- */

/* Whether the access writes codes that the target makes faster a chunk at a time. */
bool cg_packs_codes(const cg_emitter *e, const cg_access *access);
/* Emits a write for which cg_packs_codes holds. The chunk's mask must be NULL or a constant. */
void cg_write_codes(cg_emitter *e, int access, const cg_chunk *chunk);

#endif
