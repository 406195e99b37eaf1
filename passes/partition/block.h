/* The block list: which nodes stay on the host. It is applied while a model is loaded, since any
 * pass may merge, move or remove the nodes that it names. */
#ifndef QCC_PASSES_PARTITION_BLOCK_H
#define QCC_PASSES_PARTITION_BLOCK_H

#include "ir/module.h"
#include "ir/ops/custom.h"

typedef struct pass_block {
    const char *text;
    const char *node, *op; /* If both are NULL, it is by position. */
    int64_t position;
} pass_block;

typedef IR_LIST(pass_block) pass_blocks;

/* Adds "N", "node:NAME" or "op:NAME", or fails with QCC_BAD_USAGE. */
qcc_status pass_add_block(ir_arena *arena, pass_blocks *blocks, const char *text, qcc_error *error);

typedef struct pass_loading {
    qcc_status (*load)(void *data, ir_context *ctx, ir_module **out);
    void *data;
    const char *method;
    pass_blocks blocks;
    ir_table host_ops; /* The operators that the host has code for, by name. */
    ir_table sizes;    /* For ir_host. */
    ir_texts outputs;  /* For ir_host. */
} pass_loading;

/* Loads a model, and wraps each blocked node of its entry method in a `host`. Fails with
 * QCC_BAD_USAGE if a block matches nothing. */
qcc_status pass_load_for_host(ir_context *ctx, const pass_loading *loading, ir_module **out);

#endif
