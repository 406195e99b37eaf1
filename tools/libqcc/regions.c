/* The regions of an ONNX model, for a host that keeps its graph. Each becomes a model of its own.
 */
#include "frontend/onnx/regions/regions.h"

#include "ir/region.h"
#include "tools/libqcc/handles.h"

typedef struct entry {
    qcc_region region;
    qcc_model *model; /* NULL once it has been compiled. */
    ir_arena *holder; /* Freeing this frees the model. */
    bool reads_inner_values;
} entry;

struct qcc_regions {
    ir_arena *arena;
    fe_regions source; /* Its contents are valid only in qcc_regions_find. */
    IR_LIST(entry) entries;
};

typedef struct request {
    qcc_regions *regions;
    const qcc_options *options;
    qcc_error *error;
    const char *name;
    fe_chunk contents;
    int index;
    qcc_model *model;
    qcc_program **program;
} request;

/* ---- Which options concern a region ---- */

static bool has_dim(const ir_graph *graph, const char *name)
{
    ir_dim symbol = ir_dim_symbol(graph->ctx, name);
    for (int i = 1; i < graph->params.count; i++) {
        const ir_shape *shape = ir_shape_of(graph->params.items[i]);
        for (int axis = 0; axis < shape->rank; axis++)
            if (shape->dims[axis] == symbol)
                return true;
    }
    return false;
}

static const ir_graph *graph_of(const qcc_model *model)
{
    return model->module->methods.items[0]->graph;
}

static bool names_a_node(const qcc_model *model, pass_qconfig_choice *choice)
{
    model->ctx->error = NULL;
    return pass_check_qconfigs(&(pass_qconfigs){choice, 1}, graph_of(model), (ir_loc){0}, true) ==
           QCC_OK;
}

static qcc_options options_for(const entry *e, const qcc_options *given)
{
    ir_arena *arena = e->model->arena;
    const pass_qconfigs *qconfigs = &given->passes.qconfigs;
    qcc_options own = *given;
    own.blocks = (pass_blocks){0};
    own.passes.qconfigs = (pass_qconfigs){0};
    own.dims = (pass_fixed_dims){0};
    for (int i = 0; i < qconfigs->count; i++)
        if (names_a_node(e->model, &qconfigs->items[i]))
            IR_PUSH(arena, own.passes.qconfigs, qconfigs->items[i]);
    for (int i = 0; i < given->dims.count; i++)
        if (has_dim(graph_of(e->model), given->dims.items[i].name))
            IR_PUSH(arena, own.dims, given->dims.items[i]);
    if (e->reads_inner_values) {
        own.calibrate = NULL;
        own.has_budget = false;
        own.quantize = given->has_budget            ? API_NONE
                       : own.quantize == API_STATIC ? API_AUTO
                                                    : own.quantize;
    }
    return own;
}

/* ---- Finding ---- */

static qcc_status read_division(void *data, ir_context *ctx, ir_module **out)
{
    return fe_find_regions(ctx, &((request *)data)->regions->source, out);
}

static qcc_status read_region(void *data, ir_context *ctx, ir_module **out)
{
    const request *r = data;
    return fe_import_region(ctx, &r->regions->source, r->index, out);
}

static qcc_status divide(request *r)
{
    ir_arena *scratch = ir_arena_new(r->regions->arena);
    qcc_model *whole;
    RT_TRY(api_load_with(scratch, r->options, read_division, r, &whole, r->error));
    for (int i = 0; i < r->options->dims.count; i++)
        if (!has_dim(graph_of(whole), r->options->dims.items[i].name))
            return rt_fail(r->error, QCC_BAD_USAGE, r->name, "there is no dimension '%s'",
                           r->options->dims.items[i].name);
    ir_arena_free(scratch);
    return QCC_OK;
}

static bool multiplies(const ir_graph *graph)
{
    IR_EACH_NESTED_NODE (n, graph)
        if (ir_has(n, IR_CONTRACTION) || n->op->role == IR_WEIGHTED)
            return true;
    return false;
}

static qcc_status load_region(ir_arena *arena, void *data)
{
    request *r = data;
    qcc_options unblocked = *r->options;
    unblocked.blocks = (pass_blocks){0};
    return api_load_with(arena, &unblocked, read_region, r, &r->model, r->error);
}

static void free_model(void *model)
{
    qcc_model_free(model);
}

static qcc_status add_region(request r, int index)
{
    qcc_regions *regions = r.regions;
    const onnx_division *division = &regions->source.division;
    const onnx_part *part = &division->regions.items[index];
    qcc_error cause, *error = r.error;
    r.index = index;
    r.error = &cause;
    ir_arena *holder = ir_arena_new(regions->arena);
    void **model = ir_arena_defer(holder, free_model);
    qcc_status status = api_create(r.options, load_region, &r, &cause);
    if (status != QCC_OK && status != QCC_UNSUPPORTED && status != QCC_BAD_MODEL)
        return rt_fail(error, status, r.name, "%s", ir_cause_of(holder, &cause));
    *model = status == QCC_OK ? r.model : NULL;
    if (status == QCC_OK && multiplies(graph_of(r.model))) {
        qcc_region region = {part->nodes.items, (size_t)part->nodes.count};
        IR_PUSH(regions->arena, regions->entries,
                (entry){region, r.model, holder, part->reads_inner_values});
        return QCC_OK;
    }
    const char *reason = status == QCC_OK ? "its region would have no layer or matrix product"
                                          : ir_cause_of(regions->arena, &cause);
    for (int i = 0; i < part->nodes.count; i++)
        division->verdicts[part->nodes.items[i]].reason = reason;
    ir_arena_free(holder);
    return QCC_OK;
}

static qcc_status check_qconfig(void *data)
{
    const request *r = data;
    return names_a_node(r->model, &r->options->passes.qconfigs.items[r->index]) ? QCC_OK
                                                                                : QCC_BAD_USAGE;
}

/* A name that no region has is more likely a slip than meant. */
static qcc_status check_qconfigs(request r)
{
    for (r.index = 0; r.index < r.options->passes.qconfigs.count; r.index++) {
        const char *pattern = r.options->passes.qconfigs.items[r.index].pattern;
        qcc_status status = pattern ? QCC_BAD_USAGE : QCC_OK;
        for (int i = 0; i < r.regions->entries.count && status == QCC_BAD_USAGE; i++) {
            r.model = r.regions->entries.items[i].model;
            status = api_use_model(r.model, check_qconfig, &r, r.error);
        }
        if (status == QCC_BAD_USAGE)
            return rt_fail(r.error, status, r.name,
                           "the qconfig names '%s', but no node that qcc takes is called that",
                           pattern);
        RT_TRY(status);
    }
    return QCC_OK;
}

static qcc_status find(ir_arena *arena, void *data)
{
    request *r = data;
    r->regions = IR_NEW(arena, qcc_regions);
    *r->regions = (qcc_regions){
        arena, {arena, r->name, r->contents, .takes_random = r->options->seeding != API_OWN_SEED}};
    RT_TRY(divide(r));
    for (int i = 0; i < r->regions->source.division.regions.count; i++)
        RT_TRY(add_region(*r, i));
    return check_qconfigs(*r);
}

qcc_status qcc_regions_find(const void *data, size_t size, const char *name,
                            const qcc_options *options, qcc_regions **out, qcc_error *error)
{
    API_REQUIRE(out != NULL, error);
    *out = NULL;
    API_REQUIRE(data != NULL && name != NULL && size <= PTRDIFF_MAX, error);
    request r = {
        .options = api_options(options), .error = error, .name = name, .contents = {data, size}};
    if (r.options->outputs.count)
        return rt_fail(error, QCC_BAD_USAGE, name, "'outputs' cannot cut a host's graph");
    RT_TRY(api_create(options, find, &r, error));
    *out = r.regions;
    return QCC_OK;
}

void qcc_regions_free(qcc_regions *regions)
{
    if (regions)
        ir_arena_free(regions->arena);
}

const qcc_region *qcc_regions_get(const qcc_regions *regions, size_t index)
{
    const entry *e = API_ITEM(regions->entries, index);
    return e ? &e->region : NULL;
}

const char *qcc_regions_reason(const qcc_regions *regions, size_t node)
{
    const onnx_division *division = &regions->source.division;
    return node < (size_t)division->node_count ? division->verdicts[node].reason : NULL;
}

/* ---- Compiling ---- */

static qcc_status compile(void *data)
{
    const request *r = data;
    qcc_options options = options_for(&r->regions->entries.items[r->index], r->options);
    RT_TRY(qcc_model_quantize(r->model, &options, r->error));
    return qcc_compile(r->model, &options, r->program, r->error);
}

qcc_status qcc_regions_compile(qcc_regions *regions, size_t index, const qcc_options *options,
                               qcc_program **out, qcc_error *error)
{
    API_REQUIRE(out != NULL, error);
    *out = NULL;
    API_REQUIRE(regions != NULL && index < (size_t)regions->entries.count, error);
    entry *e = &regions->entries.items[index];
    if (!e->model)
        return rt_fail(error, QCC_BAD_USAGE, NULL, "expected each region to be compiled once");
    request r = {regions,           api_options(options), error, .index = (int)index,
                 .model = e->model, .program = out};
    qcc_status status = api_use_model(e->model, compile, &r, error);
    ir_arena_free(e->holder);
    e->model = NULL;
    return status;
}
