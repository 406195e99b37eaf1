/* Passes, and running them. A pass changes one method, and may add to or prune its module. */
#ifndef QCC_PASSES_PASS_H
#define QCC_PASSES_PASS_H

#include "ir/builder.h"
#include "ir/module.h"
#include "passes/quantize/qconfig.h"

typedef struct pass pass;
typedef struct pass_checker pass_checker;
typedef struct pass_rule pass_rule;

/* What a pass may do to a method's results. */
typedef enum pass_fidelity { PASS_EXACT, PASS_ROUNDS, PASS_QUANTIZES } pass_fidelity;

/* Runs a method that has the model's inputs on all the calibration data. */
typedef struct pass_calibration {
    /* Adds up each of its f32 results over the samples, in new tensors. Their sizes are fixed. */
    qcc_status (*sum_results)(const struct pass_calibration *self, const ir_method *method,
                              ir_arena *arena, rt_tensor **sums);
} pass_calibration;

/* All zeros gives the defaults, at -O0. */
typedef struct pass_options {
    int optimize;
    pass_qconfigs qconfigs;
    bool observe_activations; /* For static quantization. */
    bool only_linears;        /* For a device, which quantizes no convolution. */
    bool has_vnni;            /* Of the CPU that the method is lowered for. */
    /* Observations of format version 1 are of a graph with no layer spared or rotated, and with
     * only norms smoothed, without bound. This gives that graph, so that they still fit. */
    bool as_first_observed;
    const pass_calibration *calibration; /* May be NULL. */
    IR_LIST(const pass *) print_after, skipped;
    void (*log)(void *user, const char *text, size_t size);
    void *log_user;
    pass_checker *checker; /* May be NULL. See passes/check.h. */
    ir_poll poll;          /* Asked before each pass. */
} pass_options;

typedef struct pass_context {
    ir_context *ctx;
    ir_method *method;
    ir_arena *arena; /* Freed after the pass. */
    const pass_options *options;
    const pass_qconfig_index *qconfigs; /* Of the options. */
} pass_context;

/* A pass is a table of rules, for passes/rewrite.h, or a function. */
struct pass {
    const char *name;
    const char *doc;
    pass_fidelity fidelity;
    bool optional;  /* The pass only wins accuracy, so users may skip it by name. */
    bool is_public; /* The manual's commands name the pass, so later releases must keep the name. */
    /* The pass handles regions itself. Other passes are run on each region as if it were a method.
     */
    bool whole_method;
    const pass_rule *rules;
    qcc_status (*run)(pass_context *pc);
};

#define PASS(name) extern const pass pass_##name;
#include "passes/passes.def"
#undef PASS

/* A list of passes ends with NULL. */
extern const pass *const pass_all[];
/* Fails with QCC_BAD_USAGE, listing the passes. */
qcc_status pass_find(const char *name, const pass **out, qcc_error *error);

/* Skips an optional pass, or "all" of them; or fails with QCC_BAD_USAGE, listing them. */
qcc_status pass_skip(ir_arena *arena, pass_options *options, const char *name, qcc_error *error);
bool pass_is_skipped(const pass_options *options, const pass *p);
bool pass_skips_all(const pass_options *options);

/* Runs one pass, for another that builds on it. */
qcc_status pass_apply(const pass_context *pc, const pass *p);
/* Runs each pass, then verifies the method; and prints it and checks its results if the options say
 * so. */
qcc_status pass_run(const pass *const *passes, ir_method *method, const pass_options *options);

/* Finds a method of the root by name; for NULL, @forward or else the only one, helpers aside. */
qcc_status pass_find_entry(const ir_module *module, const char *name, ir_method **out);

#endif
