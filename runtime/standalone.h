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
 * are packed. Raise the number in this name when either changes: old objects then fail to link. */
#define RT_ENTRY(name) qcc_runtime2_##name

/* A part of an object's data, all of which is one run of bytes with no pointers. */
typedef struct rt_stored {
    int64_t offset, count; /* The offset is in bytes, and never 0. The count is of items. */
} rt_stored;

typedef struct rt_stored_tensor {
    qcc_dtype dtype;
    int rank;
    int64_t dims[QCC_MAX_RANK];
    int64_t data; /* The elements' offset; 0 in a bundle, or if the object holds only forms. */
    /* The offset of each form's block, whose head has NULL for its pointers; or 0. */
    int64_t forms[RT_FORM_COUNT];
    int64_t parts[RT_PART_COUNT]; /* In a bundle, the numbers of earlier tensors; else -1. */
} rt_stored_tensor;

typedef struct rt_stored_method {
    rt_stored name, head;
    rt_stored slots; /* For each slot of the plan, that slot's number in the object. */
    struct {
#define RT_STORED_TABLE(type, name) rt_stored name;
        RT_PLAN_TABLES(RT_STORED_TABLE)
#undef RT_STORED_TABLE
    } tables;
} rt_stored_method;

typedef struct rt_object {
    uint64_t layout; /* rt_layout() in the qcc that wrote the object. This field stays first. */
    rt_features needs;
    rt_stored methods; /* The entry method comes first. */
    rt_stored tensors;
    rt_stored slots; /* For each slot, the number of the tensor that it starts with, or -1. */

    /* The linker fills in the remaining fields. */
    const char *data;
    const rt_code *functions;
    const rt_drive_fn *drivers; /* By rt_driver; NULL for a driver that no step uses. */
    const rt_device *gpu;       /* NULL in an object for a CPU. */
} rt_object;

/* A hash of the stored structures' sizes. It notices most changes for which the number in RT_ENTRY
 * should have been raised. */
static inline uint64_t rt_layout(void)
{
#define RT_ITEM_SIZE(type, name) sizeof(type),
    const uint64_t sizes[] = {RT_PLAN_TABLES(RT_ITEM_SIZE) sizeof(rt_plan_head),
                              sizeof(rt_object),
                              sizeof(rt_stored_tensor),
                              sizeof(rt_form),
                              sizeof(rt_window_args),
                              sizeof(rt_matmul_args),
                              sizeof(rt_attention_args),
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

/* The entries that take exactly the arguments of NAME_close and so on; only `open` needs the object
 * too. */
#define RT_PLAIN_ENTRIES                                                                        \
    "close", "context_new", "context_free", "input_port", "output_port", "infer_shapes", "run", \
        "run_into", "output", "cancel", "resume", "sequence_new", "sequence_free",              \
        "sequence_length", "sequence_truncate", "sequence_set_memory", "feed", "sequence_logits"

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
qcc_status RT_ENTRY(sequence_new)(const rt_model *model, rt_sequence **out, qcc_error *error);
void RT_ENTRY(sequence_free)(rt_sequence *sequence);
int64_t RT_ENTRY(sequence_length)(const rt_sequence *sequence);
qcc_status RT_ENTRY(sequence_truncate)(rt_sequence *sequence, int64_t length, qcc_error *error);
qcc_status RT_ENTRY(sequence_set_memory)(rt_sequence *sequence, const qcc_array *arrays,
                                         size_t count, qcc_error *error);
qcc_status RT_ENTRY(feed)(rt_runner *runner, rt_sequence *const *sequences, size_t count,
                          const int64_t *tokens, size_t length, qcc_error *error);
const qcc_array *RT_ENTRY(sequence_logits)(const rt_sequence *sequence);

#endif
