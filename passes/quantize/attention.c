/* Finds attention as exporters spell it out, and makes one integer op of it:
 *
 *     matmul(softmax(matmul(q, transpose(k)) * scale + mask + bias), v)
 *
 * It does so only where an int8 layer has rounded an operand already. The 16 bits add little
 * to that noise. */
#include "passes/quantize/attention.h"

#include "ir/infer.h"
#include "ir/ops/attention.h"
#include "passes/optimize/algebra.h"
#include "passes/rewrite.h"

#include <float.h>
#include <math.h>

enum {
    MOST_ADDENDS = 6,    /* Masks and biases on the scores. */
    LONGEST_SEARCH = 64, /* For the layer behind a value, in nodes. */
};

/* Something that is added to the scores: `value` times `factor`; or, where `value` is a condition
 * that equals `hides_when`, `fill`. */
typedef struct addend {
    ir_value *value;
    double factor, fill;
    bool hides_when;
    ir_shape scores; /* The scores' shape at this addend, which a reshape may since have changed. */
} addend;

typedef struct pattern {
    ir_node *softmax, *scores, *product;
    double scale, cap;
    bool has_floor;
    int count;
    addend addends[MOST_ADDENDS];
} pattern;

/* ---- Layers ---- */

static bool is_layer(const ir_node *n)
{
    return n->op->role == IR_WEIGHTED || n->op == &ir_op_linear_dynamic ||
           ir_has(n, IR_CONTRACTION);
}

/* One of the nearest layers that `x` comes from; or NULL, after `*budget` nodes. */
static const ir_node *layer_behind(const ir_value *x, int *budget)
{
    const ir_node *n = x->node, *layer = NULL;
    if (!n || --*budget < 0 || is_layer(n))
        return n && is_layer(n) ? n : NULL;
    for (int i = 0; !layer && i < n->arg_count; i++)
        layer = layer_behind(ir_arg(n, i), budget);
    return layer;
}

static bool comes_from_layer(const ir_value *x)
{
    return layer_behind(x, &(int){LONGEST_SEARCH}) != NULL;
}

static bool is_rounded_already(const pass_context *pc, const ir_value *x)
{
    const ir_node *layer = layer_behind(x, &(int){LONGEST_SEARCH});
    return layer && (layer->op == &ir_op_linear_dynamic || ir_has(layer, IR_QUANTIZED)) &&
           pass_qconfig_of(pc->qconfigs, layer)->refine;
}

/* ---- Matching ---- */

static bool is_private(const ir_value *x)
{
    return x->node && ir_only_user(x);
}

/* Whether a reshape leaves each matrix whole, as in merging samples and heads or parting them. */
static bool only_regroups_matrices(const ir_node *n)
{
    if (n->op != &ir_op_reshape)
        return false;
    const ir_shape *from = ir_arg_shape(n, 0), *to = ir_shape_of(ir_result(n, 0));
    return from->rank > 2 && to->rank > 2 && from->dims[from->rank - 1] == to->dims[to->rank - 1] &&
           from->dims[from->rank - 2] == to->dims[to->rank - 2];
}

static ir_value *before_regrouping(ir_value *x)
{
    while (is_private(x) && only_regroups_matrices(x->node))
        x = ir_arg(x->node, 0);
    return x;
}

/* The other operand, if the node multiplies or divides it by a number, which joins `*scale`. */
static ir_value *take_factor(const ir_node *n, double *scale)
{
    double number;
    for (int i = 0; n && (n->op == &ir_op_mul || n->op == &ir_op_div) && i < 2; i++) {
        if (!pass_read_number(ir_arg(n, 1 - i), &number) || !isnormal(number) ||
            (n->op == &ir_op_div && i == 1) || ir_arg(n, i)->type != ir_result(n, 0)->type)
            continue;
        *scale = n->op == &ir_op_mul ? *scale * number : *scale / number;
        return ir_arg(n, i);
    }
    return NULL;
}

static bool match_scores(ir_value *x, pattern *p);

static bool match_with(ir_value *rest, const ir_node *n, addend a, pattern *p)
{
    pattern more = *p;
    if (more.count == MOST_ADDENDS || p->cap != 0 || rest->type != ir_result(n, 0)->type)
        return false;
    a.scores = *ir_shape_of(rest);
    more.addends[more.count++] = a;
    if (!match_scores(rest, &more))
        return false;
    *p = more;
    return true;
}

/* A `where` that puts a very low number in place of some scores. */
static bool match_fill(const ir_node *n, int scores, pattern *p)
{
    double fill;
    return pass_read_number(ir_arg(n, 3 - scores), &fill) && p->scale > 0 &&
           fill * p->scale <= -IR_HIDING_GAP &&
           match_with(ir_arg(n, scores), n,
                      (addend){ir_arg(n, 0), .fill = fill, .hides_when = scores == 2}, p);
}

static bool match_scores(ir_value *x, pattern *p)
{
    ir_node *n = is_private(x) ? x->node : NULL;
    if (!n || n->op == &ir_op_matmul) {
        p->scores = n;
        return n != NULL;
    }
    ir_value *rest = only_regroups_matrices(n) ? ir_arg(n, 0) : take_factor(n, &p->scale);
    if (rest)
        return match_scores(rest, p);
    if (n->op == &ir_op_tanh && p->cap == 0) {
        p->cap = p->scale;
        p->scale = 1;
        return match_scores(ir_arg(n, 0), p);
    }
    if (n->op == &ir_op_where)
        return match_fill(n, 1, p) || match_fill(n, 2, p);
    if (n->op == &ir_op_sub)
        return match_with(ir_arg(n, 0), n, (addend){ir_arg(n, 1), -p->scale}, p);
    return n->op == &ir_op_add &&
           (match_with(ir_arg(n, 0), n, (addend){ir_arg(n, 1), p->scale}, p) ||
            match_with(ir_arg(n, 1), n, (addend){ir_arg(n, 0), p->scale}, p));
}

/* XGLM, and older exports of OPT, end with maximum(scores, -FLT_MAX). That changes only -inf, which
 * comes from the mask. Returns the scores, or else `x` itself. */
static ir_value *before_floor(ir_value *x, pattern *p)
{
    x = before_regrouping(x);
    const ir_node *n = is_private(x) ? ir_producer(x, &ir_op_maximum) : NULL;
    p->has_floor = n && ir_is_all(ir_arg(n, 1), -FLT_MAX) && ir_arg(n, 0)->type == x->type;
    return p->has_floor ? ir_arg(n, 0) : x;
}

/* Exporters write where(isnan(x), 0, x) for the queries that see no key, which need no such help
 * here. Returns x, or else `y` itself. */
static ir_value *before_nan_guard(ir_value *y)
{
    const ir_node *where = is_private(y) ? ir_producer(y, &ir_op_where) : NULL;
    const ir_node *test = where ? ir_producer(ir_arg(where, 0), &ir_op_isnan) : NULL;
    if (!test || !is_private(ir_arg(where, 0)) || !ir_is_all(ir_arg(where, 1), 0) ||
        ir_arg(test, 0) != ir_arg(where, 2) || ir_arg(where, 2)->type != y->type)
        return y;
    IR_EACH_USE (use, ir_arg(where, 2))
        if (use->user != where && use->user != test)
            return y;
    return ir_arg(where, 2);
}

static ir_node *softmax_behind(ir_value *x)
{
    x = before_regrouping(x);
    ir_node *n = is_private(x) ? before_nan_guard(x)->node : NULL;
    bool is_by_row =
        n && n->op == &ir_op_softmax && ir_int_attr(n, "axis") == ir_arg_shape(n, 0)->rank - 1;
    return is_by_row ? n : NULL;
}

static bool is_head(ir_dim width)
{
    return ir_dim_is_const(width) && width->constant >= 1 && width->constant <= IR_WIDEST_HEAD;
}

static bool match(ir_context *ctx, pattern *p)
{
    p->softmax = softmax_behind(ir_arg(p->product, 0));
    return p->softmax && ir_arg_dtype(p->softmax, 0) == QCC_F32 &&
           match_scores(before_floor(ir_arg(p->softmax, 0), p), p) &&
           is_head(ir_last_dim(ctx, ir_arg_shape(p->scores, 0))) &&
           is_head(ir_last_dim(ctx, ir_arg_shape(p->product, 1))) &&
           ir_arg(p->product, 0)->type == ir_result(p->scores, 0)->type;
}

static bool may_quantize(const pass_context *pc, const pattern *p)
{
    const ir_node *nodes[] = {p->scores, p->softmax, p->product};
    for (int i = 0; i < RT_COUNT(nodes); i++)
        if (pass_is_named(pc->qconfigs, nodes[i]) &&
            pass_qconfig_of(pc->qconfigs, nodes[i])->leave_float)
            return false;
    return is_rounded_already(pc, ir_arg(p->product, 1)) &&
           (is_rounded_already(pc, ir_arg(p->scores, 0)) ||
            is_rounded_already(pc, ir_arg(p->scores, 1)));
}

/* ---- Building ---- */

static ir_value *without_factors(ir_value *x, double *scale)
{
    for (ir_value *rest; (rest = take_factor(x->node, scale));)
        x = rest;
    return x;
}

static ir_value *unexpanded(ir_value *x)
{
    const ir_node *expand = ir_producer(x, &ir_op_expand);
    return expand && !expand->guards.count ? unexpanded(ir_arg(expand, 0)) : x;
}

static ir_value *regrouped(ir_builder *b, ir_value *x, const addend *a, const ir_shape *scores)
{
    return ir_same_shape(&a->scores, scores) ? x
                                             : ir_reshape(b, ir_expand(b, x, a->scores), *scores);
}

/* The result must swallow any score, as the fill replaced it. */
static ir_value *build_fill(ir_builder *b, const addend *a, ir_value *condition, ir_value *rest)
{
    const double below_any_score = -1e30;
    ir_value *fill = ir_scalar(b, QCC_F32, fmin(a->fill, below_any_score));
    return IR_BUILD(b, where, condition, a->hides_when ? fill : rest, a->hides_when ? rest : fill);
}

/* `sum` may be NULL. A fill replaces it, so a key that two masks hide is no lower than the rest. */
static ir_value *join_addend(ir_builder *b, ir_value *sum, const addend *a, const ir_shape *scores)
{
    ir_value *x = unexpanded(a->value);
    if (x->type->dtype == QCC_BOOL && sum)
        return build_fill(b, a, regrouped(b, x, a, scores), sum);
    if (x->type->dtype == QCC_BOOL)
        x = build_fill(b, a, x, ir_scalar(b, QCC_F32, 0));
    else if (a->factor != 1)
        x = IR_BUILD(b, mul, x, ir_scalar(b, QCC_F32, a->factor));
    x = regrouped(b, x, a, scores);
    return sum ? IR_BUILD(b, add, sum, x) : x;
}

/* Whether to treat an addend as the mask, which is searched for the keys that it hides. The search
 * is cheap if layers and heads share the addend. */
static bool is_mask(const addend *a)
{
    const ir_value *x = unexpanded(a->value);
    const ir_shape *shape = ir_shape_of(x);
    bool varies_by_head =
        a->scores.rank > 3 && shape->rank >= 3 && !ir_dim_is(shape->dims[shape->rank - 3], 1);
    return x->type->dtype == QCC_BOOL || (!varies_by_head && !comes_from_layer(x));
}

/* The sum of the masks, or of the other addends, in the order of the graph. NULL if there are none.
 */
static ir_value *sum_addends(ir_builder *b, const pattern *p, bool masks)
{
    const ir_shape *scores = ir_shape_of(ir_result(p->scores, 0));
    ir_value *sum = NULL;
    for (const addend *a = p->addends + p->count; a-- > p->addends;)
        if (is_mask(a) == masks)
            sum = join_addend(b, sum, a, scores);
    return sum;
}

static ir_value *make_attention(pass_rewriter *rw, ir_node *n)
{
    pattern p = {.product = n, .scale = 1};
    bool takes_all = rw->data != NULL;
    if (!match(rw->pc->ctx, &p) || !(takes_all || may_quantize(rw->pc, &p)))
        return NULL;
    ir_value *queries = without_factors(ir_arg(p.scores, 0), &p.scale);
    ir_value *keys = ir_move_axis(rw->b, without_factors(ir_arg(p.scores, 1), &p.scale), -1, -2);
    ir_value *mask = sum_addends(rw->b, &p, true), *bias = sum_addends(rw->b, &p, false);
    if (mask && p.has_floor)
        mask = IR_BUILD(rw->b, maximum, mask, ir_scalar(rw->b, QCC_F32, -FLT_MAX));
    if (bias && !mask)
        mask = ir_scalar(rw->b, QCC_F32, 0);
    return ir_build(rw->b, &ir_op_attention, IR_ARGS(queries, keys, ir_arg(n, 1), mask, bias),
                    IR_ATTRS(IR_FLOAT("scale", (float)p.scale), IR_FLOAT("cap", (float)p.cap)));
}

static const pass_rule rules[] = {
    {&ir_op_matmul, make_attention},
    {0},
};

qcc_status pass_quantize_all_attention(pass_context *pc)
{
    return pass_rewrite(pc, rules, pc);
}

const pass pass_quantize_attention = {
    .name = "quantize-attention",
    .doc = "Makes one `attention`, in 16-bit integers, of a matmul, a softmax and a matmul whose "
           "operands come from int8 layers.",
    .fidelity = PASS_QUANTIZES,
    .optional = true,
    .rules = rules,
};
