#include "frontend/files/sources.h"
#include "tools/libqcc/accuracy/findings.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

/* Multiply-adds for comparing outputs: well under a second. A study of the layers may take more. */
#define QUICK_WORK 2e10
#define THOROUGH_WORK 3e11

/* An output gets a warning under this SQNR, or for indices if more than this share differ. */
#define POOR_DECIBELS 15
#define POOR_SHARE_DIFFERING 0.1

typedef struct request {
    api_lab lab;
    const qcc_program *program;
    unsigned flags;
    ir_arena *keep;
    qcc_accuracy *accuracy;
} request;

static const char *warning_for(const api_output_finding *output, const pass_match *match,
                               ir_arena *arena)
{
    bool are_amounts =
        rt_dtype_is_float(output->dtype) || output->dtype == QCC_I8 || output->dtype == QCC_U8;
    if (isnan(output->public.sqnr))
        return "is always empty on this data, so nothing was compared";
    if (match->misshapen)
        return ir_format(arena,
                         "differs from float in shape in %" PRId64 " of %" PRId64
                         " runs, which count as all noise",
                         match->misshapen, match->runs);
    if (match->spoiled)
        return "has infinities or NaNs that differ from float's";
    if (pass_has_become_constant(match))
        return "has become constant";
    bool is_poor = are_amounts ? pass_decibels(pass_worst_noise(match)) < POOR_DECIBELS
                               : output->differing > POOR_SHARE_DIFFERING;
    return is_poor ? "is far from float" : NULL;
}

static bool name_has_any(const char *name, const char *const *words)
{
    while (*words && !api_name_has(name, *words))
        words++;
    return *words != NULL;
}

/* Whether an output seems to score classes, by its name or else by the node that makes it. An
 * embedding mostly ends in a normalization, a mean or a tanh. */
static bool is_classifier(const qcc_port *port, const ir_value *value)
{
    static const char *const others[] = {"emb",    "hidden", "feat", "pool",
                                         "latent", "attent", "box",  NULL};
    static const char *const scores[] = {"logit", "prob", "score", "class", NULL};
    if (name_has_any(port->name, others))
        return false;
    return name_has_any(port->name, scores) || ir_producer(value, &ir_op_softmax) ||
           ir_producer(value, &ir_op_log_softmax) ||
           (port->rank == 2 && value->node && pass_is_layer(value->node));
}

static void add_output(qcc_accuracy *accuracy, const qcc_port *port, const ir_value *value,
                       bool is_late, const pass_match *match)
{
    api_output_finding output = {{ir_strdup(accuracy->arena, port->name), NULL,
                                  pass_decibels(pass_noise(match)), pass_cosine(match)},
                                 port->dtype,
                                 (double)match->differing / (double)rt_max(match->count, 1),
                                 match->misshapen};
    output.public.column_sqnr =
        pass_can_judge_columns(match) ? pass_decibels(pass_column_noise(match)) : NAN;
    output.public.top1_agreement = match->rows && is_classifier(port, value)
                                       ? (double)match->agreeing / (double)match->rows
                                       : NAN;
    if (is_late && !match->count)
        output.public.sqnr = NAN;
    output.public.warning = warning_for(&output, match, accuracy->arena);
    IR_PUSH(accuracy->arena, accuracy->outputs, output);
}

static bool has_state(const ir_graph *graph)
{
    IR_EACH_NESTED_NODE (n, graph)
        if (n->op == &ir_op_set_attr)
            return true;
    return false;
}

/* A program with state may have run since it was made, and must not be disturbed. So a twin of it
 * runs, from the same state as the float model. */
static qcc_status find_subject(request *r)
{
    api_lab *lab = &r->lab;
    if (!has_state(lab->exact->graph))
        return QCC_OK;
    qcc_options quiet = *lab->options;
    quiet.passes.log = NULL;
    qcc_model *twin;
    RT_TRY(api_draft(lab, &quiet, NULL, lab->arena, &twin));
    return api_compile_draft(lab, twin, NULL, lab->arena, &r->program);
}

static qcc_status measure_outputs(request *r)
{
    api_lab *lab = &r->lab;
    qcc_accuracy *accuracy = r->accuracy;
    ir_arena *scratch = ir_arena_new(lab->arena);
    pass_match *matches = IR_ARRAY(scratch, pass_match, lab->output_count);
    qcc_context *context;
    accuracy->for_outputs = api_select(lab, r->flags ? THOROUGH_WORK : QUICK_WORK);
    RT_TRY(api_record_reference(lab, accuracy->for_outputs));
    RT_TRY(api_new_context(lab, r->program, scratch, &context));
    RT_TRY(api_compare(lab, accuracy->for_outputs, lab->reference, context, matches));
    for (int i = 0; i < lab->output_count; i++)
        add_output(accuracy, qcc_program_output(r->program, (size_t)i),
                   ir_arg(lab->exact->graph->last, i), api_is_late(r->program, (size_t)i),
                   &matches[i]);
    ir_arena_free(scratch);
    return QCC_OK;
}

static qcc_status measure(void *data)
{
    request *r = data;
    api_lab *lab = &r->lab;
    lab->arena = ir_arena_new(lab->model->arena);
    r->keep = ir_arena_new(lab->model->arena);
    const char *kind = lab->given                ? "inputs"
                       : lab->options->calibrate ? "calibration data"
                                                 : "bundled inputs";
    RT_TRY(api_open_lab(lab, lab->options));
    const ir_module *module = lab->model->module;
    const char *name = ir_strdup(r->keep, module->loc.file ? module->loc.file : module->name);
    r->accuracy = IR_NEW(r->keep, qcc_accuracy);
    *r->accuracy = (qcc_accuracy){r->keep, name, kind, api_sample_count(lab)};
    r->accuracy->sources = fe_copy_sources(r->keep, module->ctx->sources);
    RT_TRY(find_subject(r));
    RT_TRY(measure_outputs(r));
    return r->flags ? api_measure_layers(lab, r->program, r->accuracy) : QCC_OK;
}

qcc_status qcc_measure(qcc_model *original, const qcc_program *program, const qcc_options *options,
                       const qcc_array *inputs, size_t input_count, unsigned flags,
                       qcc_accuracy **out, qcc_error *error)
{
    API_REQUIRE(out != NULL, error);
    *out = NULL;
    API_REQUIRE(original != NULL && program != NULL, error);
    API_REQUIRE(inputs != NULL || input_count == 0, error);
    API_REQUIRE(flags == 0 || flags == QCC_MEASURE_LAYERS, error);
    if (strcmp(original->quantization.kind, "none") != 0)
        return rt_fail(error, QCC_BAD_USAGE, NULL,
                       "expected the original model, found one that has been quantized");
    RT_TRY(fe_check_unchanged(program->sources, original->ctx->sources, error));
    request r = {
        {original, api_options(options), NULL, error, inputs, input_count}, program, flags};
    qcc_status status = api_use_model(original, measure, &r, error);
    ir_arena_free(r.lab.arena);
    if (status != QCC_OK) {
        ir_arena_free(r.keep);
        return status;
    }
    ir_arena_detach(r.keep);
    *out = r.accuracy;
    return QCC_OK;
}

void qcc_accuracy_free(qcc_accuracy *accuracy)
{
    if (accuracy)
        ir_arena_free(accuracy->arena);
}

int64_t qcc_accuracy_samples(const qcc_accuracy *accuracy)
{
    return accuracy->for_outputs.samples;
}

const qcc_output_accuracy *qcc_accuracy_output(const qcc_accuracy *accuracy, size_t index)
{
    const api_output_finding *output = API_ITEM(accuracy->outputs, index);
    return output ? &output->public : NULL;
}

const qcc_layer_accuracy *qcc_accuracy_layer(const qcc_accuracy *accuracy, size_t index)
{
    const api_layer_finding *layer = API_ITEM(accuracy->layers, index);
    return layer ? &layer->public : NULL;
}
