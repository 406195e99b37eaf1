/* What the public handles are. */
#ifndef QCC_TOOLS_LIBQCC_HANDLES_H
#define QCC_TOOLS_LIBQCC_HANDLES_H

#include "codegen/codegen.h"
#include "frontend/cache/folder.h"
#include "frontend/numpy/numpy.h"
#include "frontend/samples/samples.h"
#include "passes/entry.h"
#include "passes/partition/block.h"
#include "passes/pass.h"
#include "runtime/context.h"
#include "tools/libqcc/qcc.h"

typedef enum api_quantize {
    API_AUTO,
    API_NONE,
    API_DYNAMIC,
    API_STATIC,
    API_PREPARE_ON_DEVICE,
    API_ON_DEVICE
} api_quantize;

typedef struct api_host_op {
    qcc_host_fn fn;
    void *user;
} api_host_op;

typedef struct api_setting {
    const char *name, *value;
} api_setting;

typedef struct api_notebook api_notebook;

struct qcc_options {
    ir_arena *arena;
    const char *method, *cpu, *triple, *calibrate;
    bool has_gpu;    /* Whether the option "device" names a GPU, */
    int gpu_ordinal; /* and which. */
    api_quantize quantize;
    bool has_budget;
    float min_sqnr;
    pass_options passes;
    fe_sample_options images;
    fe_arrays observations; /* If there are any, they stand for calibration. */
    api_notebook *notebook; /* May be NULL. See accuracy/notebook.h. */
    qcc_progress_fn progress;
    void *progress_user;
    pass_fixed_dims dims;
    pass_blocks blocks;
    ir_texts outputs;
    ir_table host_ops; /* From names to api_host_op. */
    rt_allocator allocator;
    rt_threads threads;            /* A count of 0 means all cores. */
    IR_LIST(api_setting) settings; /* All that were made by name, in order. */
    const char *cache_folder;
    int cache_megabytes;
    int context; /* If not 0, the model is compiled as a decoder. */
    bool cache, no_winograd, perf_map, map_weights, lazy_weights;
    bool interpret, profile, private_state;
    enum { API_OWN_SEED, API_GIVEN_SEED, API_SEED_INPUT } seeding;
    int64_t seed;
};

struct qcc_arrays {
    ir_arena *arena;
    fe_arrays list;
    fe_omissions omitted;
};

/* Example inputs that are no part of the module, so that no file can come to hold them. */
typedef struct api_examples {
    const char *method;
    qcc_arrays *inputs; /* In an arena of their own; NULL if there are none. */
} api_examples;

struct qcc_model {
    ir_arena *arena;
    int borrowers; /* Programs that interpret the model; each puts off its freeing. */
    ir_context *ctx;
    ir_module *module;
    const char *path; /* From fe_anchor_model_path; NULL if it was loaded from memory. */
    qcc_quantization quantization;
    ir_table spared; /* From a layer that quantizing found fragile to the reason. */
    qcc_arrays *observations;
    api_examples examples;
    int block_count; /* In the options with which it was loaded. */
    bool is_spoiled; /* Quantizing stopped half way. */
};

struct qcc_program {
    ir_arena *arena;
    cg_program code;
    const ir_method *interpreted;      /* If set, the plan has no steps, */
    const ir_host_runner *host_runner; /* and this runs the host's nodes. */
    bool uses_interpreter;             /* For host nodes, or for the whole method. */
    qcc_model *borrowed;               /* If anything in it is interpreted. */
    int64_t revision;                  /* The model's revision when the method was copied. */
    ir_sources sources;                /* The model's. */
    const char *model_path;            /* The model's. */
    const char *qconfig;               /* From the model's qcc_quantization. */
    const char *device;                /* For qcc_program_device. */
    rt_threads threads;
    bool profile, is_data_dependent;
    int64_t weight_bytes;
    IR_LIST(qcc_port) inputs, outputs;
    IR_LIST(qcc_layer) layers;
    IR_LIST(qcc_kernel) kernels;
};

struct qcc_context {
    const qcc_program *program;
    rt_context *runtime;
    ir_arena *results; /* The interpreter's, from the last run. */
    qcc_timing timings[];
};

/* The options, or the defaults for NULL. */
const qcc_options *api_options(const qcc_options *options);

/* Tells the caller's progress function, if there is one, and fails if that cancels. */
qcc_status api_progress(const qcc_options *options, const char *stage, int64_t done, int64_t total,
                        qcc_error *error);

/* Makes a handle in a new arena, which `fill` is given. If that fails, nothing is left. */
qcc_status api_create(const qcc_options *options, qcc_status (*fill)(ir_arena *arena, void *data),
                      void *data, qcc_error *error);

/* With no module yet. */
qcc_model *api_new_model(ir_arena *arena, const qcc_options *options, qcc_error *error);
/* Makes a model in `arena` of what `read` gives, under the options that concern loading. */
typedef qcc_status (*api_reader)(void *data, ir_context *ctx, ir_module **out);
qcc_status api_load_with(ir_arena *arena, const qcc_options *options, api_reader read, void *data,
                         qcc_model **out, qcc_error *error);
/* Runs `work`, which may allocate in the model's arenas and report through its context. */
qcc_status api_use_model(qcc_model *model, qcc_status (*work)(void *data), void *data,
                         qcc_error *error);
/* A copy of the entry method that is no member of the module, with its dimensions fixed. */
qcc_status api_copy_entry(const qcc_model *model, const qcc_options *options, ir_arena *arena,
                          ir_method **out);
cg_options api_target(const qcc_options *options);
/* api_target, with the bounds on dimensions. Fails if a dimension is fixed beyond its bound. */
qcc_status api_bounded_target(const qcc_options *options, ir_arena *arena, cg_options *out,
                              qcc_error *error);
/* NULL if the options ask for no cache, or it has no usable folder. */
fe_cache *api_open_cache(ir_arena *arena, const qcc_options *options);
/* The options' threads, with a count even if the options give none. */
rt_threads api_threads(const qcc_options *options);
/* A context that the arena frees. */
rt_context *api_new_runtime(ir_arena *arena, const rt_program *program, rt_threads threads);
/* After a run that succeeded, for qcc_context_timing. */
void api_record_timings(qcc_context *context);
/* Writes a .o or .so file, and its header. */
qcc_status api_save_standalone(qcc_model *model, const qcc_options *options, const char *path,
                               ir_arena *arena);
/* qcc_compile, with the passes that first make the copy one flat graph. The program does not keep
 * the model alive, so one of the model's arenas may own it. */
qcc_status api_compile(qcc_model *model, const qcc_options *options, const pass *const *flatten,
                       qcc_program **out, qcc_error *error);
/* Runs the passes that come before the code generator. */
qcc_status api_lower(ir_method *method, const qcc_options *options);
/* Give a program the code for the host's nodes: for its steps, or for the method that it
 * interprets. */
qcc_status api_add_host_steps(qcc_program *program, const qcc_options *options);
qcc_status api_add_host_runner(qcc_program *program, const qcc_options *options);
/* Runs the observers of the entry method on every sample of the calibration data. */
qcc_status api_calibrate(qcc_model *model, const ir_method *method, const qcc_options *options);
/* Lets passes run methods of their own on that data; NULL if there is none. */
const pass_calibration *api_lend_calibration(ir_arena *arena, qcc_model *model,
                                             const qcc_options *options);
/* Opens that data, for the inputs of `method`. */
qcc_status api_open_samples(ir_arena *arena, const qcc_model *model, const ir_method *method,
                            const qcc_options *options, fe_samples **out);
/* Whether there is anything to calibrate on. */
bool api_can_calibrate(const qcc_options *options);
void api_record_observations(qcc_model *model, const ir_method *method, fe_arrays restored);
/* Whether a merged set, which may be empty, has format version 1. */
bool api_are_first_observations(fe_arrays seen);
/* With their names and elements; NULL for NULL. */
qcc_arrays *api_copy_arrays(ir_arena *arena, const qcc_arrays *arrays);
qcc_status api_restore_observations(qcc_model *model, const ir_method *method, fe_arrays seen);

/* The options for a program that runs here, on samples of any size, whatever `options` are for. */
qcc_options api_host_options(const qcc_options *options);
/* Puts the attributes that the graph writes back as they are now, when `arena` is freed. */
void api_save_state(ir_arena *arena, const ir_graph *graph);

/* qcc_model_quantize with no budget and no check, and with the passes that follow calibration. */
qcc_status api_quantize_with(qcc_model *model, const qcc_options *given,
                             const pass *const *convert);
qcc_status api_quantize_to_budget(qcc_model *model, const qcc_options *options);
/* Whether the options ask for a calibrated model that is held to the default floor. */
bool api_may_mend(const qcc_options *options);
qcc_status api_quantize_and_mend(qcc_model *model, const qcc_options *options);
/* Quantizes to a budget, with mending, or plainly, as the options ask. */
qcc_status api_quantize_fully(qcc_model *model, const qcc_options *options);
/* The "qconfig" option, and qcc_model_save for .qconfig. */
qcc_status api_add_qconfig(qcc_options *options, const char *value, qcc_error *error);
qcc_status api_save_qconfig(const qcc_model *model, const qcc_options *options, const char *path,
                            ir_arena *scratch);

/* Copies an array into a tensor, which an output or an attribute may come to share. */
rt_tensor *api_tensor_of(ir_arena *arena, const qcc_array *array);

bool api_is_quantized(const ir_graph *graph);
/* Whether the mode, or the model's being prepared, leaves quantizing to api_quantize_for_device. */
bool api_is_for_device(const ir_method *entry, api_quantize mode);
qcc_status api_quantize_for_device(qcc_model *model, const qcc_options *options, ir_method *entry);
/* Gives the method's example inputs, else its bundled inputs, else NULL. */
qcc_status api_example_inputs(const qcc_model *model, const ir_method *method, ir_arena *arena,
                              qcc_arrays **out);

#define API_REQUIRE(condition, error) \
    RT_TRY((condition) ? QCC_OK       \
                       : rt_fail(error, QCC_BAD_USAGE, __func__, "expected %s", #condition))

/* Item `index` of an IR_LIST, or NULL. */
#define API_ITEM(list, index) ((index) < (size_t)(list).count ? &(list).items[index] : NULL)

#endif
