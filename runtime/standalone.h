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

typedef struct rt_stored_tensor {
    qcc_dtype dtype;
    int rank;
    int64_t dims[QCC_MAX_RANK];
    const void *data; /* NULL if the object holds only forms, or in a bundle. */
    const rt_form *forms[RT_FORM_COUNT];
    int64_t parts[RT_PART_COUNT]; /* In a bundle, the numbers of earlier tensors; else -1. */
} rt_stored_tensor;

typedef struct rt_stored_method {
    const char *name;
    rt_plan plan;         /* Its slots are NULL, */
    const int64_t *slots; /* and these are their numbers. */
    const qcc_port *inputs, *outputs;
} rt_stored_method;

typedef struct rt_object {
    uint64_t layout; /* rt_layout(), in the qcc that wrote it. This field stays first. */
    rt_features needs;
    int64_t method_count, tensor_count, slot_count;
    const rt_stored_method *methods; /* The entry comes first. */
    const rt_stored_tensor *tensors;
    const int64_t *slots; /* The number of the tensor that each starts with, or -1. */
} rt_object;

/* Notices most changes for which the number in RT_ENTRY should have been raised. */
static inline uint64_t rt_layout(void)
{
    const uint64_t sizes[] = {
        sizeof(rt_object),        sizeof(rt_stored_method), sizeof(rt_stored_tensor),
        sizeof(rt_form),          sizeof(rt_port),          sizeof(rt_size_rule),
        sizeof(rt_guard),         sizeof(rt_store),         sizeof(rt_slot_rule),
        sizeof(rt_buffer_rule),   sizeof(rt_word_rule),     sizeof(rt_step),
        sizeof(rt_block),         sizeof(rt_tile),          sizeof(qcc_port),
        sizeof(rt_device_kernel), sizeof(rt_launch_rule)};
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
qcc_status RT_ENTRY(context_new)(const rt_model *model, const char *method, rt_runner **out,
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
