/* The operators that ONNX Runtime's optimizers make of several. They are taken apart again, so that
 * the passes find the graph that they know. */
#include "frontend/onnx/operators/matmul.h"
#include "frontend/onnx/operators/table.h"
#include "ir/ops/reduce.h"

#include <string.h>

/* ---- Products and convolutions ---- */

static ir_value *fused_operand(onnx_call *c, ir_value *x, const char *batch, const char *flip)
{
    if (onnx_rank(x) < 2)
        return x;
    x = onnx_int(c, batch, 0) ? ir_move_axis(c->b, x, 0, -2) : x;
    return onnx_int(c, flip, 0) ? ir_move_axis(c->b, x, -1, -2) : x;
}

static ir_value *fused_matmul(onnx_call *c)
{
    ir_value *a = fused_operand(c, c->x[0], "transBatchA", "transA");
    ir_value *b = fused_operand(c, c->x[1], "transBatchB", "transB");
    b = onnx_rank(b) == 2 ? onnx_fold(c->importer, b) : b;
    return onnx_ok(c) ? onnx_scale(c, onnx_matmul(c, a, b), onnx_float(c, "alpha", 1)) : NULL;
}

/* The standard operator that the attribute 'activation' names. */
static const char *activation_of(onnx_call *c)
{
    static const char *const names[] = {
        "Identity", "Clip",    "Elu",      "HardSigmoid", "HardSwish",       "LeakyRelu", "Relu",
        "Selu",     "Sigmoid", "Softplus", "Softsign",    "ThresholdedRelu", "Tanh",      NULL};
    return names[onnx_choice(c, "activation", names)];
}

static ir_value *activate(onnx_call *c, ir_value *x, onnx_attributes attributes)
{
    return onnx_convert_with(c, activation_of(c), IR_ARGS(x), attributes);
}

/* The activation's attributes have a prefix. */
static ir_value *fused_gemm(onnx_call *c)
{
    const char *const prefix = "activation_";
    onnx_attributes own = {0};
    for (int i = 0; i < c->attributes.count; i++) {
        onnx_attribute attribute = c->attributes.items[i];
        if (strncmp(attribute.name, prefix, strlen(prefix)) != 0)
            continue;
        attribute.name += strlen(prefix);
        IR_PUSH(c->arena, own, attribute);
    }
    return activate(c, onnx_convert_as(c, "Gemm", (ir_values){c->input_count, c->x}), own);
}

/* The activation's attributes are a list. A fourth input is added before the activation. */
static ir_value *fused_conv(onnx_call *c)
{
    static const char *const keys[][2] = {{"alpha", "beta"}, {"min", "max"}};
    const onnx_attribute *list = onnx_attribute_of(c, "activation_params", ONNX_FLOATS);
    onnx_attributes own = {0};
    for (int i = 0; list && i < list->reals.count && i < 2; i++)
        IR_PUSH(c->arena, own,
                (onnx_attribute){keys[onnx_says(c, "activation", "Clip")][i], .kind = ONNX_A_FLOAT,
                                 .real = list->reals.items[i]});
    ir_value *y = onnx_convert_as(c, "Conv", IR_ARGS(c->x[0], c->x[1], c->x[2]));
    return activate(c, c->x[3] ? IR_BUILD(c->b, add, y, c->x[3]) : y, own);
}

/* ---- Norms ---- */

static ir_value *normalize(onnx_call *c, const ir_op *op, ir_value *x, ir_value *scale,
                           ir_value *shift)
{
    return ir_build(c->b, op, IR_ARGS(x, scale, shift),
                    IR_ATTRS(IR_FLOAT("eps", onnx_float(c, "epsilon", 1e-12F))));
}

static ir_value *simplified_norm(onnx_call *c)
{
    return onnx_convert_as(c, "RMSNormalization", IR_ARGS(c->x[0], c->x[1]));
}

/* The bias goes to the operand that a layer gives, of which it was part. */
static ir_value *skip_norm(onnx_call *c)
{
    enum { INPUT, SKIP, SCALE, SUM_OUTPUT = 3 };
    bool has_shift = c->op == &ir_op_layer_norm;
    ir_value *shift = has_shift ? c->x[SCALE + 1] : NULL, *bias = c->x[SCALE + 1 + has_shift];
    int biased = !ir_producer(c->x[INPUT], &ir_op_linear) && ir_producer(c->x[SKIP], &ir_op_linear);
    if (bias)
        c->x[biased] = IR_BUILD(c->b, add, c->x[biased], bias);
    c->y[SUM_OUTPUT] = IR_BUILD(c->b, add, c->x[INPUT], c->x[SKIP]);
    return normalize(c, c->op, c->y[SUM_OUTPUT], c->x[SCALE], shift);
}

/* ---- Embeddings ---- */

enum { IDS, SEGMENT_IDS, WORDS, POSITIONS, SEGMENTS, SCALE, SHIFT, MASK, POSITION_IDS };

static ir_value *mask_lengths(onnx_call *c)
{
    if (!c->x[MASK])
        return ir_expand(c->b, ir_scalar(c->b, QCC_I32, 0), ONNX_SHAPE(onnx_dim(c, c->x[IDS], 0)));
    ir_value *flags = IR_BUILD(c->b, eq, c->x[MASK], onnx_like(c, c->x[MASK], 1));
    return ir_reduce_axes(c->b, &ir_op_sum, ir_cast(c->b, flags, QCC_I32), 1U << 1, false);
}

/* Gives some rows of input `index`, or all of it for NULL. */
typedef ir_value *table_reader(onnx_call *c, int index, ir_value *rows);

static ir_value *embed(onnx_call *c, table_reader *read, ir_value *positions)
{
    if (!c->x[WORDS] || !c->x[POSITIONS] || !c->x[SCALE] || !c->x[SHIFT] ||
        !c->x[SEGMENTS] != !c->x[SEGMENT_IDS])
        return onnx_invalid(c, "expected a table for each kind of id, and 'gamma' and 'beta'");
    if (!onnx_expect_rank(c, IDS, 2, 2) || !onnx_expect_rank(c, MASK, 2, 2))
        return NULL;
    positions = positions ? positions : onnx_arange(c, onnx_dim(c, c->x[IDS], 1));
    ir_value *sum = read(c, WORDS, c->x[IDS]);
    if (c->x[SEGMENTS])
        sum = IR_BUILD(c->b, add, sum, read(c, SEGMENTS, c->x[SEGMENT_IDS]));
    c->y[2] = sum = IR_BUILD(c->b, add, sum, read(c, POSITIONS, positions));
    c->y[1] = mask_lengths(c);
    ir_value *scale = read(c, SCALE, NULL);
    return normalize(c, &ir_op_layer_norm, sum, scale, read(c, SHIFT, NULL));
}

static ir_value *read_floats(onnx_call *c, int index, ir_value *rows)
{
    return rows ? onnx_select(c, c->x[index], rows, 0) : c->x[index];
}

static ir_value *embed_norm(onnx_call *c)
{
    return embed(c, read_floats, c->x[POSITION_IDS]);
}

/* The scales of the five quantized inputs follow the mask, and the zero points follow the
 * scales. */
static ir_value *read_codes(onnx_call *c, int index, ir_value *rows)
{
    enum { TABLE_COUNT = 5 };
    ir_value **scale = &c->x[MASK + 1 + index - WORDS];
    return onnx_convert_as(c, "DequantizeLinear",
                           IR_ARGS(read_floats(c, index, rows), scale[0], scale[TABLE_COUNT]));
}

static ir_value *quantized_embed_norm(onnx_call *c)
{
    return embed(c, read_codes, NULL);
}

const onnx_operator onnx_fused_operators[] = {
    {"SimplifiedLayerNormalization", simplified_norm, 2, 2},
    {ONNX_MICROSOFT "EmbedLayerNormalization", embed_norm, 1, 9},
    {ONNX_MICROSOFT "FusedConv", fused_conv, 2, 4},
    {ONNX_MICROSOFT "FusedGemm", fused_gemm, 2, 3},
    {ONNX_MICROSOFT "FusedMatMul", fused_matmul, 2, 2},
    {ONNX_MICROSOFT "QEmbedLayerNormalization", quantized_embed_norm, 1, 18},
    {ONNX_MICROSOFT "SkipLayerNormalization", skip_norm, 3, 5, &ir_op_layer_norm},
    {ONNX_MICROSOFT "SkipSimplifiedLayerNormalization", skip_norm, 3, 4, &ir_op_rms_norm},
    {ONNX_MICROSOFT "TransposeMatMul", fused_matmul, 2, 2},
    {0},
};
