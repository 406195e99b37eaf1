/* What a standalone object holds, and the functions that run it with no compiler.
 *
 * The object's own functions, NAME_open and so on, jump to those below. So several objects share
 * one runtime, and a shared library exports none of it. tools/libqcc/standalone/header.h.in
 * documents them. */
#ifndef QCC_RUNTIME_STANDALONE_H
#define QCC_RUNTIME_STANDALONE_H

#include "runtime/cpu.h"
#include "runtime/pack/form.h"

/* An object holds the runtime's structures as they lie in memory, and code that knows how weights
 * are packed. Raise this number when any of those changes: old objects then fail to link. */
#define RT_ENTRY(name) qcc_runtime2_##name

/* All of an object's data is one run of bytes, with no pointers. This is a part of it. */
typedef struct rt_stored {
    int64_t offset, count; /* In bytes, and in items. No part starts at 0. */
} rt_stored;

typedef struct rt_stored_tensor {
    qcc_dtype dtype;
    int rank;
    int64_t dims[QCC_MAX_RANK];
    int64_t data; /* Its offset; 0 if the object holds only forms, or in a bundle. */
    int64_t
        forms[RT_FORM_COUNT]; /* Likewise. Each is an rt_form's block, with NULL for pointers. */
    int64_t parts[RT_PART_COUNT]; /* In a bundle, the numbers of earlier tensors; else -1. */
} rt_stored_tensor;

typedef struct rt_stored_method {
    rt_stored name, head;
    rt_stored slots; /* For each of the plan's, its number in the object. */
    struct {
#define RT_STORED_TABLE(type, name) rt_stored name;
        RT_PLAN_TABLES(RT_STORED_TABLE)
#undef RT_STORED_TABLE
    } tables;
} rt_stored_method;

typedef struct rt_object {
    uint64_t layout; /* rt_layout(), in the qcc that wrote it. This field stays first. */
    rt_features needs;
    rt_stored methods; /* The entry comes first. */
    rt_stored tensors;
    rt_stored slots; /* The number of the tensor that each starts with, or -1. */

    /* The linker fills in these. */
    const char *data;
    const rt_code *functions;
    const rt_device *gpu; /* NULL in an object for a CPU. */
} rt_object;

/* Notices most changes for which the number in RT_ENTRY should have been raised. */
static inline uint64_t rt_layout(void)
{
#define RT_ITEM_SIZE(type, name) sizeof(type),
    const uint64_t sizes[] = {RT_PLAN_TABLES(RT_ITEM_SIZE) sizeof(rt_plan_head),
                              sizeof(rt_object),
                              sizeof(rt_stored_tensor),
                              sizeof(rt_form),
                              sizeof(rt_window_args),
                              sizeof(rt_matmul_args),
                              sizeof(rt_block),
                              sizeof(rt_tile)};
#undef RT_ITEM_SIZE
    uint64_t layout = 0;
    for (int i = 0; i < RT_COUNT(sizes); i++)
        layout = layout * 1000003 + sizes[i];
    return layout;
}

/* NAME_options in the generated header. */
typedef struct rt_open_options {
    int threads;
    qcc_parallel_fn parallel;
    void *parallel_user;
    qcc_allocate_fn allocate;
    qcc_release_fn release;
    void *allocator_user;
} rt_open_options;

typedef struct rt_model rt_model;
typedef struct rt_runner rt_runner;

qcc_status RT_ENTRY(open)(const rt_object *object, const rt_open_options *options, rt_model **out,
                          qcc_error *error);

/* The others take just what NAME_close and so on take. */
#define RT_PLAIN_ENTRIES                                                                        \
    "close", "context_new", "context_free", "input_port", "output_port", "infer_shapes", "run", \
        "run_into", "output", "cancel", "resume"

void RT_ENTRY(close)(rt_model *model);
qcc_status RT_ENTRY(context_new)(const rt_model *model, const char *name, rt_runner **out,
                                 qcc_error *error);
void RT_ENTRY(context_free)(rt_runner *runner);
const qcc_port *RT_ENTRY(input_port)(const rt_runner *runner, size_t index);
const qcc_port *RT_ENTRY(output_port)(const rt_runner *runner, size_t index);
qcc_status RT_ENTRY(infer_shapes)(rt_runner *runner, const qcc_array *inputs, size_t input_count,
                                  qcc_error *error);
qcc_status RT_ENTRY(run)(rt_runner *runner, const qcc_array *inputs, size_t input_count,
                         qcc_error *error);
qcc_status RT_ENTRY(run_into)(rt_runner *runner, const qcc_array *inputs, size_t input_count,
                              const qcc_buffer *outputs, size_t output_count, qcc_error *error);
const qcc_array *RT_ENTRY(output)(const rt_runner *runner, size_t index);
void RT_ENTRY(cancel)(rt_runner *runner);
void RT_ENTRY(resume)(rt_runner *runner);

#endif
