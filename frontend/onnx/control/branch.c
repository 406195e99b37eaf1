#include "frontend/onnx/control/branch.h"

#include "frontend/onnx/control/join.h"
#include "frontend/onnx/sizes/late.h"
#include "ir/ops/custom.h"
#include "ir/region.h"

/* ---- Regions ---- */

onnx_outside onnx_enter_region(onnx_call *c, ir_builder region)
{
    onnx_importer *im = c->importer;
    onnx_outside outside = {im->builder, im->scope};
    im->builder = region;
    im->scope = onnx_new_scope(im->model->arena, im->scope);
    if (im->scope->depth > IR_MAX_REGION_DEPTH) {
        onnx_refuse(c, "expected branches and loops to nest at most %d deep", IR_MAX_REGION_DEPTH);
        im->is_exhausted = true;
    }
    return outside;
}

ir_builder onnx_leave_region(onnx_call *c, onnx_outside outside)
{
    onnx_importer *im = c->importer;
    if (im->undecided && onnx_is_local(im->scope, im->undecided->size)) {
        im->undecided = NULL;
        im->builder.status = QCC_OK;
        onnx_refuse(
            c, "expected results of a fixed rank, but that depends on a size that is found in it");
    }
    ir_builder region = im->builder;
    im->builder = outside.builder;
    im->scope = outside.scope;
    im->doomed.count = 0;
    return region;
}

/* ---- Checks that a run makes ---- */

static void fail_unless(onnx_call *c, ir_value *flag, bool holds, const char *message)
{
    ir_builder sides[] = {ir_begin_branch(c->b), ir_begin_branch(c->b)};
    ir_return(&sides[!holds], IR_NO_ARGS);
    ir_fail_branch(&sides[holds], message, (ir_types){0}, &(ir_attr){0});
    ir_build_if(c->b, flag, sides, (ir_types){0}, IR_NO_ATTRS);
}

void onnx_require(onnx_call *c, ir_value *flags, const char *message)
{
    ir_value *faults = ir_cast(c->b, IR_BUILD(c->b, logical_not, flags), QCC_I64);
    ir_value *has_any = ir_cast(c->b, IR_BUILD(c->b, sum, faults), QCC_BOOL);
    if (onnx_ok(c))
        fail_unless(c, has_any, false, message);
}

void onnx_require_size(onnx_call *c, ir_dim size, ir_dim expected, const char *subject)
{
    if (ir_dim_compare(c->ctx, size, RT_EQUAL, expected) != IR_ALWAYS)
        ir_build(c->b, &ir_op_check_size, IR_ARGS(ir_scalar(c->b, QCC_BOOL, 1)),
                 IR_ATTRS(IR_DIM("size", size), IR_DIM("bound", expected),
                          {"subject", .text = subject}));
}

/* ---- Conditions ---- */

static const void *key_of(const onnx_condition *condition)
{
    return condition->size ? (const void *)condition->size : condition->value;
}

static void assume(onnx_importer *im, const onnx_condition *condition, bool holds)
{
    static const ir_truth truths[] = {IR_NEVER, IR_ALWAYS};
    *ir_pointer_place(&im->scope->assumptions, key_of(condition)) = (void *)&truths[holds];
}

/* Has a run fail unless a condition on sizes is as assumed. */
static void check_sizes(onnx_call *c, ir_dim condition, bool holds, const char *reason)
{
    const char *subject = ir_format(c->arena, "the condition on '%s' (%s)",
                                    ir_dim_unbound_symbol(condition, &(ir_table){0})->name, reason);
    onnx_require_size(c, condition, onnx_size(c, holds), subject);
}

ir_truth onnx_decide(onnx_call *c, const onnx_condition *condition)
{
    for (const onnx_scope *s = c->importer->scope; s; s = s->outer) {
        const ir_truth *assumed = ir_pointer_find(&s->assumptions, key_of(condition));
        if (assumed)
            return *assumed;
    }
    const ir_host *host = c->ctx->host;
    ir_dim size = condition->size;
    ir_dim fixed = size && host ? ir_dim_substitute(c->ctx, size, host->sizes) : size;
    if (!fixed || !ir_dim_is_const(fixed))
        return IR_MAYBE;
    bool holds = !ir_dim_is(fixed, 0);
    if (fixed != size)
        check_sizes(c, size, holds, "--dim decided it when the file was read");
    assume(c->importer, condition, holds);
    return holds ? IR_ALWAYS : IR_NEVER;
}

ir_value *onnx_ask_to_decide(onnx_call *c, onnx_condition condition)
{
    if (onnx_ok(c)) {
        c->importer->undecided =
            ir_copy(c->importer->model->arena, &condition, 1, sizeof condition);
        c->b->status = QCC_UNSUPPORTED;
    }
    return NULL;
}

ir_dim onnx_is_one(ir_context *ctx, ir_dim size)
{
    onnx_fraction one = onnx_whole(ctx, ir_dim_const(ctx, 1));
    return onnx_fraction_sub(ctx, one, onnx_fraction_differs(ctx, onnx_whole(ctx, size), one)).top;
}

static ir_value *as_flag(onnx_call *c, const onnx_condition *condition)
{
    return condition->size ? ir_dim_value(c->b, QCC_BOOL, condition->size)
                           : ir_reshape(c->b, condition->value, (ir_shape){0});
}

/* ---- Two sides ---- */

/* Whether a side's failure says only that it cannot run. A model that branches on data is meant to
 * take either side, so there an unsupported operator is the whole model's fault. */
static bool is_dead_end(const onnx_importer *im, const onnx_condition *condition, qcc_status status)
{
    return !im->undecided && !im->is_exhausted &&
           (status == QCC_BAD_MODEL || (status == QCC_UNSUPPORTED && condition->size));
}

/* Returns why the side cannot run, or NULL. After that, or a failure of the call, it has no region.
 */
static const char *try_side(onnx_call *c, const onnx_choice_of_two *choice, bool holds,
                            onnx_side *out)
{
    onnx_importer *im = c->importer;
    ir_arena *arena = ir_arena_new(c->arena);
    const qcc_error *error = ir_divert_errors(c->ctx, arena);
    ir_value **results = IR_ARRAY(c->arena, ir_value *, choice->result_count);
    onnx_outside outside = onnx_enter_region(c, ir_begin_branch(c->b));
    assume(im, &choice->condition, holds);
    if (onnx_ok(c))
        choice->build(c, choice->data, holds, results);
    *out = (onnx_side){.scope = im->scope, .results = results};
    out->builder = onnx_leave_region(c, outside);
    qcc_status status = out->builder.status;
    const char *reason =
        is_dead_end(im, &choice->condition, status) ? ir_cause_of(c->arena, error) : NULL;
    if (status != QCC_OK)
        ir_discard_region(out->builder.graph);
    if (status != QCC_OK && !reason) {
        c->b->status = status;
        if (!im->undecided)
            ir_pass_on_error(error);
    }
    ir_arena_free(arena);
    return reason;
}

/* Has a run fail unless the condition is as `holds` says, and goes on as if it is. */
static onnx_outcome insist(onnx_call *c, const onnx_condition *condition, bool holds,
                           const char *reason)
{
    assume(c->importer, condition, holds);
    if (condition->is_lenient && !holds)
        return ONNX_DECIDED;
    if (condition->size)
        check_sizes(c, condition->size, holds, ir_format(c->arena, "otherwise: %s", reason));
    else
        fail_unless(c, as_flag(c, condition), holds, reason);
    return ONNX_DECIDED;
}

/* The second side is tried first. In PyTorch's `squeeze` it is the one that seldom can run, and
 * then the first is built only once. */
onnx_outcome onnx_branch(onnx_call *c, const onnx_choice_of_two *choice, ir_value **results)
{
    const onnx_condition *condition = &choice->condition;
    onnx_side sides[2];
    const char *reason = try_side(c, choice, false, &sides[1]);
    if (reason || !onnx_ok(c))
        return reason ? insist(c, condition, true, reason) : ONNX_JOINED;
    reason = try_side(c, choice, true, &sides[0]);
    if (reason || !onnx_ok(c)) {
        ir_discard_region(sides[1].builder.graph);
        return reason ? insist(c, condition, false, reason) : ONNX_JOINED;
    }
    if (!choice->are_outputs && onnx_ranks_differ(c, sides, choice->result_count)) {
        ir_discard_region(sides[0].builder.graph);
        ir_discard_region(sides[1].builder.graph);
        return ONNX_RANKS_DIFFER;
    }
    onnx_join(c, as_flag(c, condition), condition->size, sides, choice->result_count, results);
    return ONNX_JOINED;
}
