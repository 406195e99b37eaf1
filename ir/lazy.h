/* Lazy tensors: float weights that stay in their file while a model is being quantized.
 *
 * A lazy tensor has no `data`, only a recipe: where its floats lie, whether to transpose them, and
 * the edits that passes have since made to its rows. Code that needs the elements reads a copy and
 * frees it, so a model's floats are never in memory all at once.
 *
 * `ir_constant_of` loads a lazy tensor for good, so code that knows nothing of all this is still
 * right. Code that sees weights saves that memory with `ir_peek_constant` and `ir_read_tensor`.
 *
 * If the file cannot be read, the innermost ir_protect returns QCC_IO_ERROR. */
#ifndef QCC_IR_LAZY_H
#define QCC_IR_LAZY_H

#include "ir/module.h"

/* Dense floats in a file that outlives the tensor. */
typedef struct ir_stored_floats {
    /* Returns NULL or the cause of failure. Several threads may call it at once. */
    const char *(*read)(void *file, size_t offset, void *target, size_t size);
    void *file;
    const char *path;
    size_t offset;
} ir_stored_floats;

/* Changes one row in place. A row is all the elements with one index along the first axis. */
typedef struct ir_row_edit {
    void (*apply)(const void *params, int64_t row, float *values, int64_t length);
    const void *params; /* The params are copied, so they must hold no pointers. */
    size_t params_size;
} ir_row_edit;

static inline bool ir_is_lazy(const rt_tensor *tensor)
{
    return tensor && tensor->recipe;
}

/* Whether floats of this shape are enough to leave in their file. */
static inline bool ir_is_worth_leaving(int rank, const int64_t *dims)
{
    return rank >= 2 && rt_element_count(rank, dims) >= 1 << 16;
}

/* The arena has a reference to each of these results. */

/* The shape has at least two axes, and is not empty. */
rt_tensor *ir_lazy_tensor(ir_arena *arena, int rank, const int64_t *dims, ir_stored_floats stored);
/* NULL unless the tensor is a lazy matrix with no edits. */
rt_tensor *ir_lazy_transpose(ir_arena *arena, const rt_tensor *matrix);
/* An edited copy of an f32 tensor that is not empty. It is lazy if the tensor is. */
rt_tensor *ir_edit_rows(const ir_context *ctx, ir_arena *arena, const rt_tensor *tensor,
                        ir_row_edit edit);
/* The tensor itself, or if that is lazy, a copy that has its elements. NULL stays NULL. */
rt_tensor *ir_read_tensor(const ir_context *ctx, ir_arena *arena, const rt_tensor *tensor);

/* ir_read_tensor for an owner that will keep the tensor: a copy is never a recycled one. */
rt_tensor *ir_read_tensor_to_keep(const ir_context *ctx, ir_arena *arena, const rt_tensor *tensor);
/* Until `arena` is freed, the memory of a few copies is used again once nothing refers to them.
 * The system takes longer to supply fresh pages than a read takes to fill them. */
void ir_recycle_copies(ir_context *ctx, ir_arena *arena);

/* Loading gives lazy tensors their elements for good: one tensor, or all of a graph or a module. */
void ir_load_tensor(const ir_graph *graph, rt_tensor *tensor);
void ir_load_graph(const ir_graph *graph);
void ir_load_module(ir_arena *scratch, const ir_module *module);

#endif
