/* The findings for each layer. */
#include "passes/budget/probes.h"
#include "passes/quantize/choose/dynamic_conv.h"
#include "passes/quantize/choose/roles.h"
#include "passes/quantize/int16.h"
#include "passes/quantize/qconfig_file.h"
#include "tools/libqcc/accuracy/effects.h"
#include "tools/libqcc/accuracy/findings.h"

#include <math.h>
#include <string.h>

/* The limits past which a layer gets a warning. */
#define MOST_CLIPPED 0.01
#define MOST_ERASED 0.5
#define MOST_ERASED_BY_FIXED_SCALE 0.25
#define WIDEST_JOIN 16

enum { TIMED_RUNS = 4 };

typedef struct examiner {
    api_lab *lab;
    const qcc_program *program;
    qcc_accuracy *accuracy;
    const pass_qconfig_index *qconfigs;
    qcc_model *draft;
    pass_survey survey; /* As if there were no budget. Its layers are the findings'. */
} examiner;

/* NULL if no layer has that name. */
static api_layer_finding *finding_for(const examiner *e, const char *name)
{
    const int *number = ir_name_find(&e->survey.numbers, name);
    return number ? &e->accuracy->layers.items[*number] : NULL;
}

/* ---- Types, and the reasons for them ---- */

/* Whether a layer that suits 16-bit codes was compiled without them. */
static bool is_kept(const examiner *e, const pass_named_layer *layer)
{
    const qcc_layer *built;
    for (size_t i = 0; (built = qcc_program_layer(e->program, i)); i++)
        if (strcmp(built->name, layer->name) == 0)
            return strcmp(built->op, layer->node->op->name) == 0;
    return false;
}

static const char *why_float(const examiner *e, const pass_named_layer *layer)
{
    const qcc_options *options = e->lab->options;
    const ir_node *n = layer->node;
    if (layer->is_rounded)
        return options->has_budget     ? "kept for the budget"
               : api_may_mend(options) ? "kept for the floor"
                                       : "no integer kernel suits it";
    if (n->body)
        return "it runs on the host";
    if (strcmp(e->draft->quantization.kind, "none") == 0)
        return "no quantization was added";
    const pass_qconfig *qconfig = pass_qconfig_of(e->qconfigs, n);
    if (ir_name_find(&e->draft->spared, layer->name) && !pass_decides(e->qconfigs, n))
        return ir_name_find(&e->draft->spared, layer->name);
    if (qconfig->leave_float)
        return pass_decides(e->qconfigs, n) ? "it decides a size or a branch"
                                            : "the qconfig says so";
    if (ir_arg(n, 1)->type->dtype == QCC_F64)
        return "it computes in f64";
    if (pass_is_dequantized(ir_arg(n, 1)))
        return "its weight keeps the model's own codes";
    if (!ir_constant_of(ir_arg(n, 1)))
        return "its weight is not a constant";
    if (pass_suits_int16(e->qconfigs, n))
        return is_kept(e, layer)
                   ? "kept for the budget or the floor"
                   : "it multiplies 16-bit codes, since int8 would need static quantization";
    bool is_dynamic = !e->draft->quantization.samples || !qconfig->observer;
    if (n->op != &ir_op_linear && is_dynamic && !qconfig->refine)
        return "this preset has no dynamic convolutions";
    if (n->op != &ir_op_linear && qconfig->refine && !n->graph->owner && pass_why_not_dynamic(n))
        return pass_why_not_dynamic(n);
    if (!ir_constant_of(ir_arg(n, 1))->count)
        return "it is empty";
    return pass_has_exact_sum(n, false) ? "calibration never ran it"
                                        : "its sums could exceed 32 bits";
}

static const char *why_int8(const examiner *e, const pass_named_layer *layer)
{
    bool was_float =
        strcmp(e->draft->quantization.kind, "none") != 0 && !api_is_quantized(e->lab->exact->graph);
    if (!layer->is_rounded)
        return was_float ? "it shares an embedding table's codes" : "the model quantizes it itself";
    const pass_qconfig *qconfig = pass_qconfig_of(e->qconfigs, layer->node);
    bool was_missed = layer->is_dynamic && e->draft->quantization.samples && qconfig->observer &&
                      layer->node->graph->owner;
    return ir_format(e->accuracy->arena, "%s, preset %s%s",
                     layer->is_dynamic ? "dynamic" : "static", qconfig->name,
                     was_missed ? "; calibration never ran it" : "");
}

static void list_layers(const examiner *e)
{
    qcc_accuracy *accuracy = e->accuracy;
    const rt_range empty = {INFINITY, -INFINITY};
    for (int i = 0; i < e->survey.layers.count; i++) {
        const pass_named_layer *layer = &e->survey.layers.items[i];
        qcc_layer_accuracy public = {ir_strdup(accuracy->arena, layer->name), .own_sqnr = NAN,
                                     .accumulated_sqnr = NAN, .output_sqnr = NAN};
        IR_PUSH(accuracy->arena, accuracy->layers,
                (api_layer_finding){.public = public,
                                    .op = layer->node->op->name,
                                    .seconds = NAN,
                                    .seen = empty,
                                    .chosen = empty,
                                    .clipped = NAN,
                                    .erased = NAN});
    }
    const qcc_layer *built;
    for (size_t i = 0; (built = qcc_program_layer(e->program, i)); i++)
        if (finding_for(e, built->name) && !rt_dtype_is_float(built->weight_dtype))
            finding_for(e, built->name)->public.weight_dtype = built->weight_dtype;
    for (int i = 0; i < e->survey.layers.count; i++) {
        qcc_layer_accuracy *layer = &accuracy->layers.items[i].public;
        layer->reason = (rt_dtype_is_float(layer->weight_dtype) ? why_float : why_int8)(
            e, &e->survey.layers.items[i]);
    }
    IR_EACH_NESTED_NODE (n, e->survey.graph)
        if (pass_is_layer(n))
            finding_for(e, ir_node_label(n))->multiply_adds +=
                pass_multiply_adds(n, &e->lab->sizes);
}

/* ---- Inputs ---- */

static double share(int64_t part, int64_t whole)
{
    return (double)part / (double)rt_max(whole, 1);
}

static const char *join_warning(const pass_site *site, const api_spread *spread, ir_arena *arena)
{
    const ir_node *cat = site->origin;
    bool has_row_scales = ir_shape_of(ir_arg(site->dequantize, 1))->rank > 0;
    if (has_row_scales && ir_int_attr(cat, "axis") != ir_shape_of(ir_result(cat, 0))->rank - 1)
        return NULL;
    float least = INFINITY, greatest = 0;
    for (int i = 0; i < cat->arg_count; i++) {
        least = spread->part_sizes[i] > 0 ? fminf(least, spread->part_sizes[i]) : least;
        greatest = fmaxf(greatest, spread->part_sizes[i]);
    }
    if (greatest < WIDEST_JOIN * least)
        return NULL;
    return ir_format(arena,
                     "'%s' joins values whose ranges differ %.0f times, and they share a scale",
                     ir_node_label(cat), (double)greatest / least);
}

static const char *warning_at(const pass_site *site, const api_spread *spread, ir_arena *arena)
{
    bool joins = site->origin && site->origin->op == &ir_op_cat;
    /* A fixed scale spans nearly all from 0 to 1. The default qconfig observes a narrower range. */
    bool is_fixed = site->origin && !joins && spread->chosen.high > 0.99F;
    const char *join = joins ? join_warning(site, spread, arena) : NULL;
    const char *subject = pass_is_layer(site->node)
                              ? "its input"
                              : ir_format(arena, "an input of '%s'", ir_node_label(site->node));
    double erased = share(spread->erased, spread->nonzero);
    double clipped = share(spread->clipped, spread->count);
    if (join)
        return join;
    if (is_fixed && erased > MOST_ERASED_BY_FIXED_SCALE)
        return ir_format(arena, "the fixed scale of %s '%s' rounds %.0f%% of its values to zero",
                         site->origin->op->name, ir_node_label(site->origin), 100 * erased);
    if (erased > MOST_ERASED)
        return ir_format(arena, "large values set the scale, and %.0f%% of %s rounds to zero",
                         100 * erased, subject);
    if (clipped > MOST_CLIPPED)
        return ir_format(arena, "%.0f%% of %s lies outside the calibrated range", 100 * clipped,
                         subject);
    return NULL;
}

static void describe_site(const examiner *e, const pass_site *site, const api_spread *spread)
{
    api_layer_finding *layer = &e->accuracy->layers.items[site->layer];
    if (site->is_nested) {
        layer->chosen = pass_is_layer(site->node) ? spread->chosen : layer->chosen;
        return;
    }
    if (!layer->public.warning)
        layer->public.warning = warning_at(site, spread, e->accuracy->arena);
    if (!pass_is_layer(site->node) || !isnan(layer->clipped))
        return;
    layer->seen = spread->seen;
    layer->chosen = spread->chosen;
    layer->clipped = share(spread->clipped, spread->count);
    layer->erased = share(spread->erased, spread->nonzero);
    for (int i = 0; i < RT_BINS; i++)
        layer->counts[i / (RT_BINS / API_SHOWN_BINS)] += spread->counts[i];
}

/* ---- Errors ---- */

/* Of equals, which an output that no layer reaches would make of all, the first comes first. */
static void rank_layers(const qcc_accuracy *accuracy)
{
    api_layer_finding *layers = accuracy->layers.items;
    for (int i = 0; i < accuracy->layers.count; i++) {
        double sqnr = layers[i].public.output_sqnr;
        for (int j = 0; j < accuracy->layers.count; j++) {
            double other = layers[j].public.output_sqnr;
            layers[i].rank += other < sqnr || (other == sqnr && j <= i);
        }
    }
}

static qcc_status find_own_errors(const examiner *e)
{
    api_effects effects;
    RT_TRY(api_find_effects(e->lab, e->draft, &e->survey, API_THOROUGH_SEARCH, true, e->lab->arena,
                            &effects));
    e->accuracy->for_layers = effects.selection;
    for (int i = 0; i < e->survey.layers.count; i++) {
        qcc_layer_accuracy *layer = &e->accuracy->layers.items[i].public;
        if (!e->survey.layers.items[i].is_rounded)
            continue;
        const pass_match *own = &effects.own[i];
        if (own->count)
            layer->own_sqnr = pass_decibels(pass_noise(own));
        if (own->count || api_changes_outputs(e->lab, &effects, i))
            layer->output_sqnr = pass_decibels(api_worst_noise_alone(e->lab, &effects, i));
        else
            layer->warning = "it changed no output, so this data may never reach it";
    }
    for (int i = 0; i < e->survey.sites.count; i++)
        describe_site(e, &e->survey.sites.items[i], &effects.spreads[i]);
    rank_layers(e->accuracy);
    return QCC_OK;
}

static qcc_status trace(const examiner *e, qcc_model *draft, const pass_survey *survey,
                        ir_arena *arena)
{
    qcc_context *contexts[2];
    for (int rounds = 0; rounds < 2; rounds++) {
        ir_method *method;
        RT_TRY(pass_build_trace(survey, rounds, arena, &method));
        RT_TRY(api_start(e->lab, draft, method, arena, &contexts[rounds]));
    }
    size_t count = 0;
    IR_EACH_NODE (n, survey->graph)
        count += pass_is_layer(n);
    pass_match *match = IR_ARRAY(arena, pass_match, count);
    RT_TRY(api_compare(e->lab, e->accuracy->for_layers, contexts[0], contexts[1], match));
    IR_EACH_NODE (n, survey->graph) {
        if (!pass_is_layer(n))
            continue;
        api_layer_finding *layer = finding_for(e, ir_node_label(n));
        if (layer && match->count)
            layer->public.accumulated_sqnr = pass_decibels(pass_noise(match));
        match++;
    }
    return QCC_OK;
}

/* Accumulated errors are of the model as it was compiled, with the budget's layers in float. */
static qcc_status find_accumulated_errors(const examiner *e, ir_arena *arena)
{
    bool *in_float = IR_ARRAY(arena, bool, e->survey.layers.count), any = false;
    for (int i = 0; i < e->survey.layers.count; i++) {
        in_float[i] = e->survey.layers.items[i].is_rounded &&
                      rt_dtype_is_float(e->accuracy->layers.items[i].public.weight_dtype);
        any |= in_float[i];
    }
    qcc_model *draft = e->draft;
    pass_survey survey = e->survey;
    qcc_options options = api_keep_in_float(e->lab, &e->survey, in_float, arena);
    if (any)
        RT_TRY(api_survey(e->lab, &options, arena, &draft, &survey));
    return survey.sites.count ? trace(e, draft, &survey, arena) : QCC_OK;
}

/* ---- Times ---- */

static bool ran_untimed_step(const rt_context *runtime, const bool *is_timed)
{
    for (int i = 0; i < runtime->plan->steps.count; i++)
        if (runtime->records[i].runs && !is_timed[i])
            return true;
    return false;
}

/* Times the steps that the current sample is the first to run. */
static qcc_status time_sample(const examiner *e, qcc_context *context, bool *is_timed,
                              ir_arena *arena)
{
    const rt_plan *plan = context->runtime->plan;
    const rt_record *records = context->runtime->records;
    RT_TRY(api_run(e->lab, context));
    if (!ran_untimed_step(context->runtime, is_timed))
        return QCC_OK;
    double *least = IR_ARRAY(arena, double, plan->steps.count);
    for (int run = 0; run < TIMED_RUNS; run++) {
        RT_TRY(run ? api_run(e->lab, context) : QCC_OK);
        for (int i = 0; i < plan->steps.count; i++)
            least[i] = run ? fmin(least[i], records[i].seconds) : records[i].seconds;
    }
    for (int i = 0; i < plan->steps.count; i++) {
        api_layer_finding *layer = finding_for(e, rt_string(plan, plan->steps.items[i].name));
        if (layer && !is_timed[i] && least[i] > 0)
            layer->seconds = fmax(layer->seconds, 0) + least[i];
        is_timed[i] |= records[i].runs > 0;
    }
    return QCC_OK;
}

/* The runtime can time any plan, even that of a program which was compiled without "profile". */
static qcc_status find_times(const examiner *e, ir_arena *arena)
{
    qcc_context *context;
    RT_TRY(api_new_context(e->lab, e->program, arena, &context));
    context->runtime->profile = true;
    size_t steps = (size_t)context->runtime->plan->steps.count;
    bool *is_timed = IR_ARRAY(arena, bool, steps);
    api_selection part = {e->program->is_data_dependent ? e->accuracy->for_layers.samples : 1};
    for (int64_t i = 0; i < part.samples && steps && memchr(is_timed, 0, steps); i++) {
        RT_TRY(api_load_sample(e->lab, part, i));
        RT_TRY(time_sample(e, context, is_timed, arena));
    }
    return QCC_OK;
}

/* Mending may have changed the preset, and the figures are to be of the one that the program has.
 */
static qcc_status adopt_mended_preset(api_lab *lab, const qcc_program *program)
{
    if (!program->qconfig || !api_may_mend(lab->options))
        return QCC_OK;
    pass_qconfigs chosen = {0};
    RT_TRY(pass_read_qconfigs(lab->arena, &chosen, "the program's qconfig", program->qconfig,
                              strlen(program->qconfig), lab->error));
    qcc_options *options = ir_copy(lab->arena, lab->options, 1, sizeof *options);
    options->passes.qconfigs = pass_copy_qconfigs(options->passes.qconfigs);
    pass_choose(lab->arena, &options->passes.qconfigs, NULL, pass_general_qconfig(&chosen)->name);
    lab->options = options;
    return QCC_OK;
}

qcc_status api_measure_layers(api_lab *lab, const qcc_program *program, qcc_accuracy *accuracy)
{
    examiner e = {lab, program, accuracy};
    RT_TRY(adopt_mended_preset(lab, program));
    RT_TRY(api_survey(lab, lab->options, lab->arena, &e.draft, &e.survey));
    e.qconfigs = pass_index_qconfigs(lab->arena, &lab->options->passes.qconfigs, e.survey.graph);
    list_layers(&e);
    RT_TRY(find_own_errors(&e));
    RT_TRY(find_accumulated_errors(&e, lab->arena));
    return find_times(&e, lab->arena);
}
