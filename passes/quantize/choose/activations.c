/* A layer's input is always observed. Beyond that only feature maps are: values that come from a
 * convolution and lead to a layer, through ops that have a role. So a transformer's residual sums
 * and masks, and whatever only leads to an output, stay in float.
 *
 * A kernel's elementwise work is in float at no cost, so a feature map is observed only where it
 * passes from one kernel to another. This file foresees the kernels that `fuse` will form. */
#include "passes/quantize/choose/activations.h"

#include "passes/quantize/choose/roles.h"
#include "passes/quantize/observe/observers.h"

typedef struct kernel {
    int position;
    bool closed; /* Another kernel has read from this kernel, so it takes no more work. */
} kernel;

typedef struct facts {
    bool leads_to_layer;
    int users;      /* Of a feature map: 1, 2 for several, or 0 if not yet counted. */
    kernel *kernel; /* NULL unless the result is a feature map. */
} facts;

typedef struct placer {
    pass_context *pc;
    pass_known *known;
    const ir_table *layers;
    facts *nodes; /* By id, for the `node_count` nodes that were there at the start. */
    int node_count, kernel_count;
    ir_table observed; /* From a value to the same as passed through its observer. */
} placer;

static const pass_qconfig *qconfig_of(const placer *p, const ir_node *n)
{
    return pass_qconfig_of(p->pc->qconfigs, n);
}

static kernel *kernel_of(const placer *p, const ir_value *x)
{
    return x->node && x->node->id < p->node_count ? p->nodes[x->node->id].kernel : NULL;
}

static kernel *new_kernel(placer *p, bool closed)
{
    return ir_copy(p->pc->arena, &(kernel){p->kernel_count++, closed}, 1, sizeof(kernel));
}

static bool leads_to_layer(const placer *p, const ir_node *n)
{
    if (n->op->role == IR_WEIGHTED)
        return ir_pointer_find(p->layers, n) != NULL;
    if (pass_role_of(n) != IR_STAYS_FLOAT && qconfig_of(p, n)->observer)
        IR_EACH_USE (use, ir_result(n, 0))
            if (p->nodes[use->user->id].leads_to_layer)
                return true;
    return false;
}

static bool makes_feature_map(const placer *p, const ir_node *n)
{
    ir_role role = pass_role_of(n);
    int sources = role == IR_COMBINES ? n->arg_count : pass_source_count(n);
    bool any = false;
    for (int i = 0; i < n->arg_count; i++) {
        bool is_source = i < sources && kernel_of(p, ir_arg(n, i));
        if (!is_source && role != IR_JOINS && !pass_is_known(p->known, ir_arg(n, i)))
            return false;
        any |= is_source;
    }
    return any;
}

/* A mask hides elements by making them hugely negative. Codes that reached that far would have no
 * steps left for the others. */
static qcc_status find_mask(const placer *p, const ir_node *n, bool *found)
{
    const double greatest_mask = -1e4;
    bool mixes = n->op == &ir_op_add || n->op == &ir_op_cat;
    for (int i = 0; mixes && i < n->arg_count; i++) {
        if (!pass_is_known(p->known, ir_arg(n, i)))
            continue;
        ir_arena *arena = ir_arena_new(p->pc->arena);
        rt_tensor *operand;
        RT_TRY(pass_known_value(ir_arg(n, i), arena, &operand));
        for (int64_t at = 0; at < operand->count; at++)
            *found |= rt_get_real(operand, at) <= greatest_mask;
        ir_arena_free(arena);
    }
    return QCC_OK;
}

static pass_observer_spec spec_for(const ir_value *x, const pass_qconfig *qconfig)
{
    /* PyTorch's fixed scales would erase the results of a sigmoid that stays near 0. */
    if (qconfig->refine || !x->node || pass_role_of(x->node) != IR_FIXED_QPARAMS)
        return (pass_observer_spec){qconfig->observer, .reduce_range = qconfig->reduce_range,
                                    .summarize = qconfig->refine};
    bool is_signed = x->node->op == &ir_op_tanh;
    return (pass_observer_spec){PASS_FIXED, .scale = is_signed ? 1.0F / 128 : 1.0F / 256,
                                .zero_point = is_signed ? 128 : 0};
}

static void close_kernel_of(const placer *p, const ir_value *x)
{
    if (kernel_of(p, x))
        kernel_of(p, x)->closed = true;
}

static qcc_status read_as_codes(placer *p, ir_node *n, int index)
{
    ir_value *x = ir_arg(n, index);
    close_kernel_of(p, x);
    if (pass_is_observed(x))
        return QCC_OK;
    void **observed = ir_pointer_place(&p->observed, x);
    if (!*observed) {
        /* A layer becomes an integer one where its quantize is, and must keep its place. */
        ir_builder b = ir_builder_before(n);
        b.before = x->node ? x->node->next : n;
        pass_observer_spec spec = spec_for(x, qconfig_of(p, n));
        *observed = pass_observe_value(&b, n->graph->params.items[0], x, &spec);
        RT_TRY(b.status);
    }
    ir_set_arg(n, index, *observed);
    return QCC_OK;
}

/* The op joins the latest kernel among its operands' if it can, and reads the others' codes. */
static qcc_status place_elementwise(placer *p, ir_node *n, kernel **home)
{
    const ir_value *latest = NULL;
    for (int i = 0; i < n->arg_count; i++) {
        const kernel *k = kernel_of(p, ir_arg(n, i));
        if (k && (!latest || k->position > kernel_of(p, latest)->position))
            latest = ir_arg(n, i);
    }
    bool joins = latest && !kernel_of(p, latest)->closed &&
                 ir_same_shape(ir_shape_of(latest), ir_shape_of(ir_result(n, 0)));
    *home = joins ? kernel_of(p, latest) : new_kernel(p, false);
    for (int i = 0; i < n->arg_count; i++)
        if (kernel_of(p, ir_arg(n, i)) && kernel_of(p, ir_arg(n, i)) != *home)
            RT_TRY(read_as_codes(p, n, i));
    return QCC_OK;
}

/* The answer is kept, since a `cat` may name one value any number of times. */
static bool is_shared(placer *p, const ir_value *x)
{
    facts *producer = &p->nodes[x->node->id];
    if (!producer->users)
        producer->users = ir_only_user(x) ? 1 : 2;
    return producer->users > 1;
}

/* An operand with no other user needs no observer: `fold-prepack` gives it the result's qparams. */
static qcc_status place_selection(placer *p, ir_node *n, kernel **home)
{
    if ((n->op == &ir_op_reshape || n->op == &ir_op_permute) && ir_only_user(ir_arg(n, 0))) {
        *home = kernel_of(p, ir_arg(n, 0));
        return QCC_OK;
    }
    *home = new_kernel(p, true);
    for (int i = 0; i < pass_source_count(n); i++) {
        close_kernel_of(p, ir_arg(n, i));
        if (kernel_of(p, ir_arg(n, i)) && is_shared(p, ir_arg(n, i)))
            RT_TRY(read_as_codes(p, n, i));
    }
    return QCC_OK;
}

static qcc_status place(placer *p, ir_node *n)
{
    kernel **home = &p->nodes[n->id].kernel;
    ir_role role = pass_role_of(n);
    if (role != IR_WEIGHTED && !makes_feature_map(p, n))
        return QCC_OK;
    bool masks = false;
    RT_TRY(find_mask(p, n, &masks));
    if (masks)
        return QCC_OK;
    if (role != IR_WEIGHTED && role != IR_AVERAGES)
        return pass_selects(n) ? place_selection(p, n, home) : place_elementwise(p, n, home);
    if (n->op != &ir_op_linear || kernel_of(p, ir_arg(n, 0)))
        *home = new_kernel(p, false);
    return read_as_codes(p, n, 0);
}

qcc_status pass_observe_activations(pass_context *pc, pass_known *known, const ir_table *layers)
{
    ir_graph *graph = pc->method->graph;
    placer p = {pc,
                known,
                layers,
                IR_ARRAY(pc->arena, facts, graph->node_count),
                graph->node_count,
                .observed = {pc->arena}};
    IR_EACH_NODE_REVERSED (n, graph)
        p.nodes[n->id].leads_to_layer = leads_to_layer(&p, n);
    IR_EACH_NODE (n, graph)
        if (p.nodes[n->id].leads_to_layer)
            RT_TRY(place(&p, n));
    return QCC_OK;
}
