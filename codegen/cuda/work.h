/* A fused group as the GPU's generators see it, and how they offer kernels for it.
 *
 * Sizes are mostly unknown until a run, and the best tile depends on them. So a generator offers a
 * few kernels, best first, each with a condition; a run launches the first whose condition holds.
 * All give the same bits. */
#ifndef QCC_CODEGEN_CUDA_WORK_H
#define QCC_CODEGEN_CUDA_WORK_H

#include "codegen/cuda/kernel.h"
#include "codegen/formula/schedule.h"
#include "ir/ops/window.h"

/* A tensor that a kernel is given. Kernels are shared by all the steps whose work is equal but for
 * addresses, so this says how its address is aligned and not what it is. */
typedef struct gpu_operand {
    int argument; /* -1 if there is no such operand. */
    qcc_dtype dtype;
    ir_view view;     /* Without its offset. */
    int alignment;    /* Of its first element, in elements. */
    bool is_constant; /* Whether it stays the same throughout a run. */
} gpu_operand;

/* A formula. Each access but CG_SUMS and CG_NEXT is a CG_TENSOR. */
typedef struct gpu_stage {
    cg_kernel kernel;
    gpu_operand *operands; /* By access. */
    int fault_argument,
        check_argument; /* An rt_device_fault; and what to add to a check's number. */
} gpu_stage;

typedef struct gpu_work {
    gpu_stage stages[2]; /* Attention has the second. */
    const ir_op *op;     /* Of the first contraction; NULL if there is none. */
    ir_shape result;     /* Its shape. */
    gpu_operand left, right;
    gpu_operand zero_point; /* Of an integer convolution, unless it is known to be 0. */
    gpu_operand values;     /* The right operand of attention's second product. */
    bool has_window;
    ir_window window;
} gpu_work;

/* The number of terms in each sum of a product's first contraction. */
ir_dim gpu_depth_of(const gpu_work *work);

/* The kernels that have been offered for one gpu_work. */
typedef struct gpu_menu {
    ir_context *ctx;
    const gpu_level *level;
    const gpu_work *work;
    cg_builder *b;
    int siblings; /* So many steps with this work share each launch. */
    IR_LIST(struct gpu_offering) offerings;
    bool is_complete; /* The last one always suits. */
} gpu_menu;

typedef struct gpu_offering {
    gpu_kernel kernel;
    const char *name, *algorithm;
    ir_dim suits; /* 1 or 0. */
} gpu_offering;

/* Starts the kernel, emits its body, and sets its `blocks`. */
typedef void (*gpu_emit_fn)(gpu_kernel *k, const gpu_work *work, const void *tile);
/* Emits nothing if no run could choose it. A `suits` of NULL always holds. */
void gpu_offer(gpu_menu *menu, ir_dim suits, gpu_emit_fn emit, const void *tile,
               const char *algorithm);
/* The blocks that this work needs, beside its siblings', to give each multiprocessor so many. */
int gpu_blocks_to_fill(const gpu_menu *menu, double each);
/* 1 if size >= least, else 0. */
ir_dim gpu_at_least(ir_context *ctx, ir_dim size, int64_t least);
/* The same for a condition that only speed depends on. It is always 1 if it holds when each named
 * size is 1, which saves making a kernel for empty inputs alone. */
ir_dim gpu_usually_at_least(ir_context *ctx, ir_dim size, int64_t least);

/* The generators. */
void gpu_offer_map(gpu_menu *menu);
void gpu_offer_rows(gpu_menu *menu);
void gpu_offer_window(gpu_menu *menu);
void gpu_offer_integer_product(gpu_menu *menu);
void gpu_offer_float_product(gpu_menu *menu);
void gpu_offer_attention(gpu_menu *menu);

#endif
