/* Qconfigs: how each layer is to be quantized. */
#ifndef QCC_PASSES_QUANTIZE_QCONFIG_H
#define QCC_PASSES_QUANTIZE_QCONFIG_H

#include "ir/ops/quantize.h"

typedef enum pass_observer_kind {
    PASS_NO_OBSERVER,
    PASS_MIN_MAX,
    PASS_MOVING_AVERAGE,
    PASS_HISTOGRAM,
    PASS_PERCENTILE,
    PASS_FIXED,
} pass_observer_kind;

typedef struct pass_qconfig {
    const char *name;
    bool leave_float;
    bool per_channel; /* Of weights, which are symmetric i8. */
    ir_dynamic_scheme scheme;
    bool reduce_range;           /* Of activations. */
    pass_observer_kind observer; /* Of activations. With none, the layer is always dynamic. */
    bool needs_calibration;
    /* Set in qcc's own presets: convolutions can be dynamic, fragile layers are spared, and the
     * passes in passes/refine/ apply. Needs `per_channel`. */
    bool refine;
    bool quantize_tables;
    bool four_bits;       /* For the weights of linear layers. */
    bool dynamic_linears; /* Only convolutions use `observer`. */
} pass_qconfig;

typedef struct pass_qconfig_choice {
    const char *pattern; /* NULL for every layer. */
    const pass_qconfig *qconfig;
    const char *place; /* "file:line", if it comes from a file. */
} pass_qconfig_choice;

typedef IR_LIST(pass_qconfig_choice) pass_qconfigs;

/* Before a name, this makes a pattern that covers only the nodes called exactly that. */
#define PASS_EXACT_PREFIX "node:"

/* Shares the items until one is added, and so never changes the original. */
static inline pass_qconfigs pass_copy_qconfigs(pass_qconfigs qconfigs)
{
    qconfigs.capacity = qconfigs.count;
    return qconfigs;
}

/* NULL if there is none of that name. */
const pass_qconfig *pass_find_preset(const char *name);
void pass_report_no_preset(qcc_error *error, const char *place, const char *name);

/* Adds "PRESET" or "NAME=PRESET", or fails with QCC_BAD_USAGE. */
qcc_status pass_add_qconfig(ir_arena *arena, pass_qconfigs *qconfigs, const char *text,
                            qcc_error *error);

/* Adds a choice for the nodes of exactly this name; for NULL, a general one. */
void pass_choose(ir_arena *arena, pass_qconfigs *qconfigs, const char *name, const char *preset);

/* A pattern covers the layer of that name and all inside it, and may have shell wildcards. */
bool pass_covers_name(const char *pattern, const char *name);

/* Finds the choice for a node without reading them all. The list must not change while it lasts. */
typedef struct pass_qconfig_index pass_qconfig_index;
const pass_qconfig_index *pass_index_qconfigs(ir_arena *arena, const pass_qconfigs *qconfigs,
                                              const ir_graph *graph);
/* Whether the node is one of the graph's deciders; see passes/quantize/choose/deciders.h. */
bool pass_decides(const pass_qconfig_index *index, const ir_node *n);
/* The choice for the layers that no pattern covers. */
const pass_qconfig *pass_general_qconfig(const pass_qconfigs *qconfigs);
/* Whether calibration data serve only to round 4-bit weights, so that the model is dynamic. */
bool pass_calibrates_only_weights(const pass_qconfigs *qconfigs);
bool pass_is_named(const pass_qconfig_index *index, const ir_node *n);
/* The longest pattern that covers a node decides; of equals, the last. An exact one also overrides
 * all before it. A decider that none covers stays in float. */
const pass_qconfig *pass_qconfig_of(const pass_qconfig_index *index, const ir_node *n);

/* Fails if a name covers no node of the graph: it is more likely a slip than meant. Fails too if a
 * preset needs calibration, and the quantization is dynamic. */
qcc_status pass_check_qconfigs(const pass_qconfigs *qconfigs, const ir_graph *graph, ir_loc loc,
                               bool is_static);

#endif
