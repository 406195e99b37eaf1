/* Linear layers with 4-bit weights.
 *
 * With calibration data, each rounding error is passed on to later weights (GPTQ). That needs the
 * second moments of the layer's inputs, which for a whole model take as much memory as its floats.
 * So layers are taken in a few *sweeps*. Each runs the model only as far as its own layers, with
 * those of the earlier sweeps already rounded. */
#include "ir/copy/clone.h"
#include "ir/support/workers.h"
#include "passes/refine/int4_rounding.h"
#include "passes/refine/refine.h"
#include "runtime/abi.h"
#include "runtime/sums.h"

enum {
    BLOCK_UNIT = RT_HADAMARD_BLOCK, /* Unrotated, weights would not suit the levels. */
    MOST_BLOCK = 2048, /* The time and memory for a block's feedback grow with its square. */
    SWEEPS = 8,
    LEAST_SWEEP = 1 << 25, /* In floats, of weights and moments. */
};

typedef struct layer {
    pass_weighted weighted;
    int64_t block;
    int first_moments; /* An index among the moments of the layer's sweep. */
} layer;

typedef IR_LIST(layer) layer_list;

static int64_t block_for(int64_t inputs)
{
    int64_t block = MOST_BLOCK;
    while (block && inputs % block)
        block -= BLOCK_UNIT;
    return block;
}

/* A layer adds about as much error whatever its size. So one that is far smaller than most, such as
 * the keys' and the values' of grouped attention, is worth its 8 bits. */
static layer_list without_smallest(const pass_context *pc, layer_list all)
{
    const int64_t parts_of_mean = 4;
    layer_list kept = {0};
    int64_t total = 0;
    for (int i = 0; i < all.count; i++)
        total += all.items[i].weighted.weight->count;
    IR_EACH_ITEM (l, all)
        if (l->weighted.weight->count >= total / all.count / parts_of_mean ||
            pass_is_named(pc->qconfigs, l->weighted.node))
            IR_PUSH(pc->arena, kept, *l);
    return kept;
}

static layer_list list_layers(const pass_context *pc)
{
    layer_list layers = {0};
    IR_EACH_NODE (n, pc->method->graph) {
        pass_weighted l;
        if (n->op == &ir_op_linear && pass_qconfig_of(pc->qconfigs, n)->four_bits &&
            pass_read_layer(n, &l) && l.inputs % BLOCK_UNIT == 0 &&
            l.inputs / block_for(l.inputs) <= RT_SPAN)
            IR_PUSH(pc->arena, layers, (layer){l, block_for(l.inputs)});
    }
    return layers.count ? without_smallest(pc, layers) : layers;
}

static qcc_status replace(ir_node *linear, const pass_int4_weight *weight)
{
    ir_builder b = ir_builder_before(linear);
    ir_value *codes = ir_constant(&b, weight->codes), *scales = ir_constant(&b, weight->scales);
    ir_value *y = IR_BUILD(&b, linear_int4, ir_arg(linear, 0), codes, scales);
    y = ir_arg(linear, 2) ? IR_BUILD(&b, add, y, ir_arg(linear, 2)) : y;
    RT_TRY(b.status);
    ir_value *floats = ir_arg(linear, 1);
    ir_replace_uses(ir_result(linear, 0), y);
    ir_remove_node(linear);
    if (!floats->uses)
        ir_remove_node(floats->node);
    return QCC_OK;
}

/* A weight that is not finite is left for the later passes to report. */
static qcc_status round_layer(const pass_context *pc, const layer *l, rt_tensor *const *feedback)
{
    ir_arena *arena = ir_arena_new(pc->arena);
    const rt_tensor *floats = pass_with_elements(&l->weighted, arena).weight;
    pass_int4_weight weight;
    if (pass_int4_codes(pc->ctx, arena, floats, l->block, feedback, &weight))
        RT_TRY(replace(l->weighted.node, &weight));
    ir_arena_free(arena);
    return QCC_OK;
}

/* ---- Sweeps ---- */

typedef struct sweep {
    const pass_context *pc;
    ir_arena *arena;
    layer *begin, *end;
    IR_LIST(ir_value *) products; /* In the method that measures the moments. */
} sweep;

static void add_products(sweep *s, ir_builder *b, ir_value *x, const layer *l)
{
    ir_context *ctx = s->pc->ctx;
    const ir_shape *shape = ir_shape_of(x);
    ir_dim rows = ir_dim_product(ctx, shape->dims, shape->rank - 1);
    x = ir_reshape(b, x, (ir_shape){2, {rows, ir_dim_const(ctx, l->weighted.inputs)}});
    for (int64_t k = 0; k < l->weighted.inputs; k += l->block) {
        ir_value *part = ir_narrow(b, x, 1, ir_dim_const(ctx, k), ir_dim_const(ctx, l->block), 1);
        IR_PUSH(s->arena, s->products, IR_BUILD(b, matmul, ir_move_axis(b, part, 0, 1), part));
    }
}

/* Makes `method` return the second moments of each block of the layers' inputs. */
static qcc_status build_moments(sweep *s, ir_method *method)
{
    const ir_graph *graph = s->pc->method->graph;
    ir_builder b = {method->graph, .loc = s->pc->method->loc};
    ir_cloner c = ir_cloner_new(&b, s->arena, graph, NULL);
    for (int i = 0; i < graph->params.count; i++) {
        const ir_value *param = graph->params.items[i];
        c.copies[param->id] =
            i ? ir_add_param(b.graph, param->type, param->name) : b.graph->params.items[0];
    }
    for (const ir_node *n = graph->first; n != graph->last; n = n->next)
        ir_clone_node(&c, n);
    RT_TRY(b.status);
    ir_table readers = {s->arena}; /* From an input to the first layer that reads it. */
    for (layer *l = s->begin; l < s->end; l++) {
        const ir_value *x = ir_arg(l->weighted.node, 0);
        void **reader = ir_pointer_place(&readers, x);
        l->first_moments = *reader ? ((const layer *)*reader)->first_moments : s->products.count;
        if (!*reader)
            add_products(s, &b, c.copies[x->id], l);
        *reader = l;
    }
    ir_return(&b, IR_VALUES(s->products));
    if (b.status == QCC_OK)
        ir_remove_dead_nodes(method->graph);
    return b.status;
}

static bool is_same(const void *member, void *method)
{
    return member == method;
}

static qcc_status measure_moments(sweep *s, rt_tensor ***out)
{
    const pass_calibration *data = s->pc->options->calibration;
    ir_module *module = s->pc->method->owner;
    ir_method *method = ir_add_method(module, ir_free_member_name(module, "moments"));
    method->loc = s->pc->method->loc;
    qcc_status status = build_moments(s, method);
    *out = IR_ARRAY(s->arena, rt_tensor *, s->products.count);
    if (status == QCC_OK)
        status = data->sum_results(data, method, s->arena, *out);
    ir_remove_members(module, is_same, method);
    ir_graph_free(method->graph);
    return status;
}

static void make_feedback(void *moments, int64_t first, int64_t end, int worker)
{
    for (int64_t i = first; i < end; i++)
        pass_moments_to_feedback(((rt_tensor **)moments)[i]);
}

static qcc_status run_sweep(const pass_context *pc, layer *begin, layer *end)
{
    sweep s = {pc, ir_arena_new(pc->arena), begin, end};
    rt_tensor **moments;
    RT_TRY(measure_moments(&s, &moments));
    ir_share_work(pc->ctx, s.products.count, begin->block * begin->block * begin->block,
                  make_feedback, (void *)moments);
    for (const layer *l = begin; l < end; l++)
        RT_TRY(round_layer(pc, l, moments + l->first_moments));
    ir_arena_free(s.arena);
    return QCC_OK;
}

static int64_t floats_of(const layer *l)
{
    return l->weighted.inputs * (l->weighted.outputs + l->block);
}

static qcc_status run_sweeps(const pass_context *pc, layer_list layers)
{
    layer *begin = layers.items, *end = begin + layers.count;
    int64_t total = 0, taken = 0;
    for (const layer *l = begin; l < end; l++)
        total += floats_of(l);
    for (layer *l = begin; l < end; l++) {
        taken += floats_of(l);
        if (taken < rt_max(total / SWEEPS, LEAST_SWEEP) && l + 1 < end)
            continue;
        RT_TRY(run_sweep(pc, begin, l + 1));
        begin = l + 1;
        taken = 0;
    }
    return QCC_OK;
}

static qcc_status run(pass_context *pc)
{
    layer_list layers = list_layers(pc);
    bool is_region = pc->method->graph->owner != NULL;
    if (layers.count && pc->options->calibration && !is_region)
        return run_sweeps(pc, layers);
    for (int i = 0; i < layers.count; i++)
        RT_TRY(round_layer(pc, &layers.items[i], NULL));
    return QCC_OK;
}

const pass pass_round_to_int4 = {
    .name = "round-to-int4",
    .doc = "Makes a `linear` a `linear_int4` where the qconfig says so. With calibration data, it "
           "passes each rounding error on to later weights (GPTQ). This changes results.",
    .fidelity = PASS_QUANTIZES,
    .run = run,
};
