#include "ir/lazy.h"

#include "ir/support/transpose.h"
#include "ir/support/workers.h"

#include <stdalign.h>
#include <string.h>

/* A matrix is transposed this many of its rows at a time, which stay in the second-level cache. */
enum { BAND_ROWS = 32 };

/* An edit in a recipe. Its parameters follow it. */
typedef struct stored_edit {
    alignas(max_align_t) void (*apply)(const void *params, int64_t row, float *values,
                                       int64_t length);
    size_t size; /* With the params, and a multiple of the alignment. */
} stored_edit;

/* How to make a lazy tensor's elements. Its edits follow in the same block of memory. */
typedef struct recipe {
    alignas(max_align_t) ir_stored_floats stored;
    bool is_transposed;
    size_t size; /* With the edits. */
} recipe;

/* ---- Recipes ---- */

/* Copies `model`, and leaves `spare` bytes after it. */
static rt_tensor *new_lazy(ir_arena *arena, int rank, const int64_t *dims, const recipe *model,
                           size_t spare)
{
    rt_tensor **holder = ir_tensor_holder(arena);
    *holder = rt_tensor_borrow(ir_arena_allocator(arena), QCC_F32, rank, dims, "");
    rt_tensor *tensor = ir_require(arena, *holder);
    tensor->data = NULL;
    tensor->recipe = ir_require(arena, rt_alloc(tensor->allocator, model->size + spare));
    memcpy(tensor->recipe, model, model->size);
    return tensor;
}

rt_tensor *ir_lazy_tensor(ir_arena *arena, int rank, const int64_t *dims, ir_stored_floats stored)
{
    return new_lazy(arena, rank, dims, &(recipe){stored, .size = sizeof(recipe)}, 0);
}

rt_tensor *ir_lazy_transpose(ir_arena *arena, const rt_tensor *matrix)
{
    const recipe *old = matrix->recipe;
    if (!old || matrix->rank != 2 || old->size > sizeof *old)
        return NULL;
    return new_lazy(arena, 2, (int64_t[]){matrix->dims[1], matrix->dims[0]},
                    &(recipe){old->stored, !old->is_transposed, old->size}, 0);
}

static rt_tensor *with_edit(ir_arena *arena, const rt_tensor *lazy, ir_row_edit edit)
{
    size_t size =
        sizeof(stored_edit) + (size_t)rt_round_up((int64_t)edit.params_size, alignof(stored_edit));
    rt_tensor *tensor = new_lazy(arena, lazy->rank, lazy->dims, lazy->recipe, size);
    recipe *r = tensor->recipe;
    stored_edit *added = (stored_edit *)((char *)r + r->size);
    *added = (stored_edit){edit.apply, size};
    if (edit.params_size)
        memcpy(added + 1, edit.params, edit.params_size);
    r->size += size;
    return tensor;
}

/* ---- Editing a tensor that has its elements ---- */

typedef struct editing {
    const float *from;
    float *to;
    int64_t length;
    ir_row_edit edit;
} editing;

static void copy_and_edit(void *data, int64_t first, int64_t end, int worker)
{
    const editing *e = data;
    for (int64_t row = first; row < end; row++) {
        float *values = e->to + row * e->length;
        memcpy(values, e->from + row * e->length, (size_t)e->length * sizeof *values);
        e->edit.apply(e->edit.params, row, values, e->length);
    }
}

rt_tensor *ir_edit_rows(const ir_context *ctx, ir_arena *arena, const rt_tensor *tensor,
                        ir_row_edit edit)
{
    if (ir_is_lazy(tensor))
        return with_edit(arena, tensor, edit);
    rt_tensor *copy = ir_tensor_new(arena, QCC_F32, tensor->rank, tensor->dims);
    editing e = {tensor->data, copy->data, tensor->count / tensor->dims[0], edit};
    ir_share_work(ctx, tensor->dims[0], e.length, copy_and_edit, &e);
    return copy;
}

/* ---- Following a recipe ---- */

typedef struct reading {
    const recipe *recipe;
    float *target;
    int64_t rows, length;
    float *bands; /* One for each worker, if the floats are transposed. */
    _Atomic(const char *) failure;
} reading;

static bool read_floats(reading *r, int64_t first, int64_t count, float *target)
{
    const ir_stored_floats *stored = &r->recipe->stored;
    const char *cause = stored->read(stored->file, stored->offset + (size_t)first * sizeof *target,
                                     target, (size_t)count * sizeof *target);
    if (cause)
        r->failure = cause;
    return !cause;
}

static void apply_edits(void *data, int64_t first, int64_t end, int worker)
{
    const reading *r = data;
    const char *last = (const char *)r->recipe + r->recipe->size;
    for (int64_t row = first; row < end; row++)
        for (const char *at = (const char *)(r->recipe + 1); at < last;) {
            const stored_edit *s = (const stored_edit *)at;
            s->apply(s + 1, row, r->target + row * r->length, r->length);
            at += s->size;
        }
}

static void read_rows(void *data, int64_t first, int64_t end, int worker)
{
    reading *r = data;
    if (read_floats(r, first * r->length, (end - first) * r->length, r->target + first * r->length))
        apply_edits(r, first, end, worker);
}

/* Each band of the file's rows becomes a band of the tensor's columns. */
static void read_columns(void *data, int64_t first_band, int64_t end_band, int worker)
{
    reading *r = data;
    float *band = r->bands + (int64_t)worker * BAND_ROWS * r->rows;
    for (int64_t column = first_band * BAND_ROWS; column < end_band * BAND_ROWS;
         column += BAND_ROWS) {
        int64_t count = rt_min(BAND_ROWS, r->length - column);
        if (read_floats(r, column * r->rows, count * r->rows, band))
            ir_transpose_words(r->target + column, r->length, band, r->rows, r->rows, count);
    }
}

static void read_transposed(const ir_context *ctx, ir_arena *arena, reading *r)
{
    ir_arena *scratch = ir_arena_new(arena);
    int64_t bands = rt_ceil_div(r->length, BAND_ROWS),
            size[] = {ir_workers(ctx), BAND_ROWS, r->rows};
    r->bands = ir_tensor_new(scratch, QCC_F32, RT_COUNT(size), size)->data;
    ir_share_work(ctx, bands, BAND_ROWS * r->rows, read_columns, r);
    ir_arena_free(scratch);
    if (!r->failure && r->recipe->size > sizeof(recipe))
        ir_share_work(ctx, r->rows, r->length, apply_edits, r);
}

static rt_tensor *read_into(rt_tensor *copy, const ir_context *ctx, ir_arena *arena,
                            const rt_tensor *tensor)
{
    reading r = {tensor->recipe, copy->data, tensor->dims[0], tensor->count / tensor->dims[0]};
    if (r.recipe->is_transposed)
        read_transposed(ctx, arena, &r);
    else
        ir_share_work(ctx, r.rows, r.length, read_rows, &r);
    if (r.failure)
        ir_abandon(arena, QCC_IO_ERROR, r.recipe->stored.path, "cannot read the file: %s",
                   (const char *)r.failure);
    return copy;
}

rt_tensor *ir_read_tensor_to_keep(const ir_context *ctx, ir_arena *arena, const rt_tensor *tensor)
{
    if (!ir_is_lazy(tensor))
        return (rt_tensor *)tensor;
    return read_into(ir_tensor_new(arena, QCC_F32, tensor->rank, tensor->dims), ctx, arena, tensor);
}

/* ---- Recycling copies ---- */

enum { MOST_RECYCLED = 6, MOST_RECYCLED_BYTES = 32 << 20 };

struct ir_recycler {
    ir_context *ctx;
    /* The newest first. A copy that only this list refers to is free. */
    rt_tensor *copies[MOST_RECYCLED];
};

static void stop_recycling(void *resource)
{
    ir_recycler *recycler = resource;
    for (int i = 0; i < MOST_RECYCLED; i++)
        rt_tensor_release(recycler->copies[i]);
    recycler->ctx->recycler = NULL;
}

void ir_recycle_copies(ir_context *ctx, ir_arena *arena)
{
    ir_recycler *recycler = ir_copy(arena, &(ir_recycler){ctx}, 1, sizeof *recycler);
    *ir_arena_defer(arena, stop_recycling) = recycler;
    ctx->recycler = recycler;
}

static rt_tensor *find_free_copy(const ir_recycler *recycler, int64_t count)
{
    for (int i = 0; i < MOST_RECYCLED; i++) {
        rt_tensor *copy = recycler->copies[i];
        if (copy && copy->references == 1 && copy->count == count)
            return copy;
    }
    return NULL;
}

/* Forgets the oldest copies to make room. */
static void remember_copy(ir_recycler *recycler, rt_tensor *copy)
{
    size_t bytes = rt_tensor_bytes(copy);
    if (bytes > MOST_RECYCLED_BYTES)
        return;
    rt_tensor *moved = rt_tensor_retain(copy);
    for (int i = 0; i < MOST_RECYCLED; i++) {
        rt_tensor *older = recycler->copies[i];
        recycler->copies[i] = moved;
        moved = older;
        bytes += older ? rt_tensor_bytes(older) : 0;
        if (bytes > MOST_RECYCLED_BYTES)
            rt_tensor_assign(&moved, NULL);
    }
    rt_tensor_release(moved);
}

rt_tensor *ir_read_tensor(const ir_context *ctx, ir_arena *arena, const rt_tensor *tensor)
{
    if (!ir_is_lazy(tensor) || !ctx->recycler)
        return ir_read_tensor_to_keep(ctx, arena, tensor);
    rt_tensor *memory = find_free_copy(ctx->recycler, tensor->count);
    if (!memory) {
        memory = ir_tensor_new(arena, QCC_F32, 1, &tensor->count);
        remember_copy(ctx->recycler, memory);
    }
    rt_tensor **copy = ir_tensor_holder(arena);
    *copy = rt_tensor_alias(memory, tensor->rank, tensor->dims);
    return read_into(ir_require(arena, *copy), ctx, arena, tensor);
}

/* ---- Loading for good ---- */

void ir_load_tensor(const ir_graph *graph, rt_tensor *tensor)
{
    if (!ir_is_lazy(tensor))
        return;
    ir_arena *scratch = ir_arena_new(graph->arena);
    tensor->base = rt_tensor_retain(ir_read_tensor_to_keep(graph->ctx, scratch, tensor));
    tensor->data = tensor->base->data;
    rt_free(tensor->recipe);
    tensor->recipe = NULL;
    ir_arena_free(scratch);
}

void ir_load_graph(const ir_graph *graph)
{
    IR_EACH_NESTED_NODE (n, graph) {
        if (n->constant)
            ir_load_tensor(graph, *n->constant);
        if (n->body)
            ir_load_graph(n->body);
    }
}

/* No attribute is lazy, since only the peeking functions hand out a lazy tensor. */
void ir_load_module(ir_arena *scratch, const ir_module *module)
{
    ir_method_list methods = ir_all_methods(scratch, module);
    for (int i = 0; i < methods.count; i++)
        ir_load_graph(methods.items[i]->graph);
}
