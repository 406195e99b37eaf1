/* Experiments on a float model: copies of it, quantized in various ways, run on real data. */
#ifndef QCC_TOOLS_LIBQCC_ACCURACY_LAB_H
#define QCC_TOOLS_LIBQCC_ACCURACY_LAB_H

#include "passes/budget/match.h"
#include "passes/budget/survey.h"
#include "tools/libqcc/handles.h"

/* The caller fills in the first group. It must free the arena before the model, even when memory
 * has run out, and so under an ir_protect of its own. */
typedef struct api_lab {
    qcc_model *model; /* Stays as it is. */
    const qcc_options *options;
    ir_arena *arena;
    qcc_error *error;
    const qcc_array *given; /* The data, if it is not that of the options or the model. */
    size_t given_count;

    const ir_method *exact; /* The entry method in float, flat. */
    qcc_context *reference; /* Runs `exact`. */
    int output_count;
    /* The reference's outputs by sample, if api_record_reference kept them. */
    qcc_arrays **recorded;

    fe_samples *samples; /* NULL if there is one set of inputs. */
    const char *source;  /* The file of the current sample, or NULL. */
    qcc_array *inputs;   /* The current sample. */
    size_t input_count;
    int64_t rows;   /* Of the one set of inputs, if fewer would do as well; else 0. */
    ir_table sizes; /* The symbols' values in the first sample. */
    double work;    /* The multiply-adds of the first sample. */
} api_lab;

/* Samples are made to fit the dimensions that `fixed` gives. */
qcc_status api_open_lab(api_lab *lab, const qcc_options *fixed);

/* ---- Data ---- */

/* An evenly spread part of the data. */
typedef struct api_selection {
    int64_t samples;
    int64_t rows; /* To which the one set of inputs is cut; 0 for all. */
} api_selection;

qcc_status api_open_data(api_lab *lab, const qcc_options *fixed);
/* Fails on a placeholder such as zeros, on which any budget would be met. */
qcc_status api_check_data_varies(api_lab *lab);
int64_t api_sample_count(const api_lab *lab);
/* About as much as `work` multiply-adds allow. */
api_selection api_select(const api_lab *lab, double work);
/* Makes sample `index` of the selection the current sample. */
qcc_status api_load_sample(api_lab *lab, api_selection selection, int64_t index);

/* ---- Copies and runs. What these make is freed with the arena that they are given. ---- */

qcc_status api_copy_model(const qcc_model *model, ir_arena *arena, qcc_model **out);
/* A copy of the model, on which api_quantize_with has run; for no `convert`, api_quantize_fully. */
qcc_status api_draft(const api_lab *lab, const qcc_options *options, const pass *const *convert,
                     ir_arena *arena, qcc_model **out);
/* A copy that stops short of integer kernels, and where it rounds. */
qcc_status api_survey(const api_lab *lab, const qcc_options *options, ir_arena *arena,
                      qcc_model **draft, pass_survey *out);
/* The lab's options, with the survey's layers that `in_float` marks kept in float. */
qcc_options api_keep_in_float(const api_lab *lab, const pass_survey *survey, const bool *in_float,
                              ir_arena *arena);

qcc_status api_new_context(const api_lab *lab, const qcc_program *program, ir_arena *arena,
                           qcc_context **out);
/* Compiles a draft's method for this machine; for NULL, its entry method. */
qcc_status api_compile_draft(const api_lab *lab, qcc_model *draft, const ir_method *method,
                             ir_arena *arena, const qcc_program **out);
/* api_compile_draft, and then api_new_context. */
qcc_status api_start(const api_lab *lab, qcc_model *draft, const ir_method *method, ir_arena *arena,
                     qcc_context **out);
/* Runs on the current sample, which `count` inputs may stand in for. It leaves no state behind. */
qcc_status api_run_on(const api_lab *lab, qcc_context *context, const qcc_array *inputs,
                      size_t count);
qcc_status api_run(const api_lab *lab, qcc_context *context);

/* Whether an output's shape depends on values, so that rounding may change it. */
bool api_is_late(const qcc_program *program, size_t output);
/* Adds what the current sample gave for a program's output, without masked padding. The match then
 * holds memory of the lab's arena. */
void api_add_output(const api_lab *lab, const qcc_program *program, size_t index,
                    const qcc_array *exact, const qcc_array *found, pass_match *match);
/* Whether a port's name has a lowercase word in it, in either case. */
bool api_name_has(const char *name, const char *word);
/* Runs the reference on each sample now, keeps its outputs, and frees its weights, which are then
 * never in memory beside those of a model under test. It does nothing unless that saves memory.
 * From now on the reference serves only api_compare, with the same selection. */
qcc_status api_record_reference(api_lab *lab, api_selection selection);
/* Runs two contexts on each sample, and adds their outputs to `matches`. */
qcc_status api_compare(api_lab *lab, api_selection selection, qcc_context *exact,
                       qcc_context *found, pass_match *matches);
/* Whether an output's noise means anything: indices count only if there is nothing else. */
bool api_has_signal(const api_lab *lab, int output);

#endif
