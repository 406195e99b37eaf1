/* A model's input has its channels in planes, and a convolution wants them last. Moving the permute
 * into the convolution's group tells the code generator to read the planes where they lie, with
 * runtime/drivers/direct.c. Quads of codes then run along a line, so their weights go plane by
 * plane too, behind a permute of their own. */
#include "ir/copy/clone.h"
#include "ir/infer.h"
#include "ir/ops/window.h"
#include "ir/placement.h"
#include "passes/lower/group.h"
#include "passes/pass.h"

#include <string.h>

static const int64_t TO_CHANNELS_LAST[] = {0, 2, 3, 1};

/* A group, and its convolution. */
typedef struct layer {
    ir_node *group;
    const ir_node *conv;
} layer;

/* A convolution's operand, or NULL if another node reads it too. */
static ir_value *own_operand(layer l, int index)
{
    const ir_value *param = ir_arg(l.conv, index);
    ir_value *value = ir_arg(l.group, param->index);
    return ir_only_user(param) && (index || ir_only_user(value)) ? value : NULL;
}

static bool has_planar_input(layer l, const ir_place *places)
{
    const ir_node *permute = ir_producer(own_operand(l, 0), &ir_op_permute);
    return permute &&
           memcmp(ir_attr_of(permute, "axes")->ints, TO_CHANNELS_LAST, sizeof TO_CHANNELS_LAST) ==
               0 &&
           ir_view_is_dense(l.group->graph->ctx, &places[ir_arg(permute, 0)->id].view);
}

static bool gains_from_planes(const pass_context *pc, layer l)
{
    enum {
        FEW_OUTPUTS = 8, /* Up to this many go to runtime/drivers/planes.c instead. */
        QUAD = 4,        /* The bytes that a VNNI instruction sums into one lane. */
    };
    if (!ir_has_small_window(l.conv))
        return false;
    const ir_dim *weight = ir_arg_shape(l.conv, 1)->dims;
    int64_t width = weight[2]->constant, channels = weight[3]->constant;
    if (l.conv->op == &ir_op_convolve)
        return channels > 1 && weight[0]->constant > FEW_OUTPUTS;
    bool has_no_more_quads =
        channels * rt_ceil_div(width, QUAD) <= rt_ceil_div(channels * width, QUAD);
    return pc->options->has_vnni && channels > 1 && has_no_more_quads &&
           ir_window_of(l.conv).dilation[1] == 1 && own_operand(l, 1) &&
           ir_constant_of(own_operand(l, 1));
}

/* The constant `weight`, as a view of a new constant that is laid out as [O, C, KH, KW]. */
static ir_value *planar_weight(ir_builder *b, ir_value *weight, ir_arena *arena)
{
    const rt_tensor *old = ir_constant_of(weight);
    int64_t taps = old->dims[1] * old->dims[2], channels = old->dims[3];
    rt_tensor *planar = ir_tensor_new(
        arena, QCC_I8, 4, (int64_t[]){old->dims[0], channels, old->dims[1], old->dims[2]});
    int8_t *to = planar->data;
    for (int64_t filter = 0; filter < old->dims[0]; filter++)
        for (int64_t c = 0; c < channels; c++)
            for (int64_t tap = 0; tap < taps; tap++)
                *to++ = ((const int8_t *)old->data)[(filter * taps + tap) * channels + c];
    return ir_permute(b, ir_constant(b, planar), TO_CHANNELS_LAST);
}

/* Forms the group afresh, from the permutes and a copy of its body. */
static qcc_status take_in_permutes(layer l, ir_arena *arena)
{
    ir_builder b = ir_builder_before(l.group);
    ir_node *before = l.group->previous;
    ir_values args = ir_args(arena, l.group);
    ir_value **items = (ir_value **)args.items;
    items[ir_arg(l.conv, 0)->index] =
        ir_permute(&b, ir_arg(own_operand(l, 0)->node, 0), TO_CHANNELS_LAST);
    if (l.conv->op == &ir_op_convolve_int8)
        items[ir_arg(l.conv, 1)->index] = planar_weight(&b, own_operand(l, 1), arena);
    ir_values results = ir_splice(&b, l.group->body, args, NULL);
    RT_TRY(b.status);
    IR_LIST(ir_node *) nodes = {0};
    for (ir_node *n = before->next; n != l.group; n = n->next)
        if (!n->constant)
            IR_PUSH(arena, nodes, n);
    for (int i = 0; i < results.count; i++)
        ir_replace_uses(ir_result(l.group, i), results.items[i]);
    ir_remove_node(l.group);
    return pass_group(nodes.items, nodes.count);
}

static qcc_status run(pass_context *pc)
{
    ir_graph *graph = pc->method->graph;
    const ir_place *places = ir_place_values(graph, pc->arena).places;
    IR_LIST(layer) layers = {0};
    IR_EACH_NODE (n, graph)
        for (const ir_node *inner = n->op == &ir_op_fused ? n->body->first : NULL; inner;
             inner = inner->next) {
            bool convolves = inner->op == &ir_op_convolve || inner->op == &ir_op_convolve_int8;
            layer l = {n, inner};
            if (convolves && !ir_arg(inner, 0)->node && has_planar_input(l, places) &&
                gains_from_planes(pc, l))
                IR_PUSH(pc->arena, layers, l);
        }
    for (int i = 0; i < layers.count; i++)
        RT_TRY(take_in_permutes(layers.items[i], pc->arena));
    ir_remove_dead_nodes(graph);
    return QCC_OK;
}

const pass pass_read_planes = {
    .name = "read-planes",
    .doc = "Moves the permute of a small convolution's planar input into its group, so that a CPU "
           "reads the planes where they lie.",
    .run = run,
};
