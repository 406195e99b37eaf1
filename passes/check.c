/* A change of rounding can move a value across the edge of a code, and the next layers make that a
 * large change. So a pass that rounds is judged node by node: each value that is near enough to the
 * one that it replaced is set to that one, and only then are the results compared. */
#include "passes/check.h"

#include "ir/infer.h"
#include "ir/interpreter/interpret.h"
#include "passes/compare.h"

#include <inttypes.h>
#include <math.h>
#include <xxhash.h>

/* Stricter than PASS_LEAST_SQNR, since a pass may rescale a value on purpose. */
enum { LEAST_SQNR_TO_RESET = PASS_LEAST_SQNR + 20 };

/* What a value was each time that it was computed, which in a loop is once a turn. */
typedef IR_LIST(rt_tensor *) history;

typedef struct run {
    ir_arena *arena;
    ir_table histories; /* By value. */
    rt_tensor **results;
    bool resets;
    const ir_node *first_changed;
} run;

struct pass_checker {
    ir_watcher watcher;
    ir_arena *arena;
    const ir_method *method;
    rt_tensor *const *inputs;
    pass_options options;
    run last, *current;
    ir_table products; /* The results of contractions, by fingerprint. */
};

/* ---- State ---- */

typedef struct kept_state {
    rt_slot *slot;
    rt_tensor *tensor;
    bool changed;
} kept_state;

static void restore_state(void *resource)
{
    kept_state *kept = resource;
    rt_tensor_assign(&kept->slot->tensor, kept->tensor);
    kept->slot->changed = kept->changed;
    rt_tensor_release(kept->tensor);
}

void pass_keep_state(ir_arena *arena, const ir_module *module)
{
    for (int i = 0; i < module->attributes.count; i++) {
        rt_slot *slot = module->attributes.items[i]->slot;
        kept_state *kept = IR_NEW(arena, kept_state);
        *ir_arena_defer(arena, restore_state) = kept;
        *kept = (kept_state){slot, rt_tensor_retain(slot->tensor), slot->changed};
    }
    for (int i = 0; i < module->modules.count; i++)
        pass_keep_state(arena, module->modules.items[i]);
}

/* ---- Watching the interpreter ---- */

static void put_fingerprint(ir_text *key, const ir_evaluation *e)
{
    const ir_node *n = e->node;
    ir_puts(key, n->op->name);
    for (const ir_attr *attr = n->attrs; attr < n->attrs + ir_attr_count(n->op); attr++) {
        ir_put_attr_value(key, attr);
        for (int i = 0; attr->dims && i < attr->count; i++)
            ir_printf(key, " %" PRId64, ir_evaluate_dim(e, attr->dims[i]));
    }
    for (int i = 0; i < n->arg_count; i++) {
        const rt_tensor *x = e->args[i];
        XXH128_hash_t hash = XXH3_128bits(x->data, rt_tensor_bytes(x));
        ir_puts(key, rt_describe_shape(x->dtype, x->rank, x->dims).text);
        ir_write(key, &hash, sizeof hash);
    }
}

/* Contractions take nearly all of the interpreter's time, and most passes leave them alone. */
static qcc_status contract_once(pass_checker *c, ir_evaluation *e, ir_evaluator *evaluate)
{
    ir_text key = {e->arena};
    put_fingerprint(&key, e);
    void **place = ir_table_place(&c->products, key.data, key.size);
    if (!*place) {
        RT_TRY(evaluate(e));
        rt_tensor_assign(ir_tensor_holder(c->arena), e->results[0]);
        *place = e->results[0];
    }
    e->results[0] = *place;
    return QCC_OK;
}

static void note_result(pass_checker *c, const ir_node *n, int index, rt_tensor **result)
{
    run *r = c->current;
    void **place = ir_pointer_place(&r->histories, ir_result(n, index));
    history *own = *place = *place ? *place : IR_NEW(r->arena, history);
    const history *last = ir_pointer_find(&c->last.histories, ir_result(n, index));
    rt_tensor *before = last && own->count < last->count ? last->items[own->count] : NULL;
    if (before && *result && before != *result && (r->resets || !r->first_changed)) {
        bool is_near = r->resets ? pass_is_near(before, *result, LEAST_SQNR_TO_RESET)
                                 : pass_first_difference(before, *result) < 0;
        if (is_near && r->resets)
            *result = before;
        if (!is_near && !r->first_changed)
            r->first_changed = n;
    }
    rt_tensor_assign(ir_tensor_holder(r->arena), *result);
    IR_PUSH(r->arena, *own, *result);
}

static const ir_graph *outermost_graph(const ir_node *n)
{
    return n->graph->owner ? outermost_graph(n->graph->owner) : n->graph;
}

static qcc_status watch_node(ir_watcher *watcher, ir_evaluation *e, ir_evaluator *evaluate)
{
    pass_checker *c = (pass_checker *)watcher;
    const ir_node *n = e->node;
    if (!c->current)
        return evaluate(e);
    RT_TRY(ir_has(n, IR_CONTRACTION) ? contract_once(c, e, evaluate) : evaluate(e));
    for (int i = 0; outermost_graph(n) == c->method->graph && i < n->results.count; i++)
        note_result(c, n, i, &e->results[i]);
    return QCC_OK;
}

static void watch_replacement(ir_watcher *watcher, const ir_value *value, const ir_value *by)
{
    ir_table *histories = &((pass_checker *)watcher)->last.histories;
    history *known = ir_pointer_find(histories, value);
    if (known)
        *ir_pointer_place(histories, by) = known;
}

/* ---- Steps ---- */

static int result_count(const pass_checker *c)
{
    return c->method->graph->last->arg_count;
}

static qcc_status interpret(pass_checker *c, bool resets, run *r)
{
    ir_arena *arena = ir_arena_new(c->arena), *state = ir_arena_new(c->arena);
    *r = (run){arena, {arena}, IR_ARRAY(arena, rt_tensor *, result_count(c)), resets};
    pass_keep_state(state, c->method->owner);
    c->current = r;
    qcc_status status = ir_interpret(c->method, c->inputs, arena, r->results);
    c->current = NULL;
    ir_arena_free(state);
    return status;
}

/* The first result that is further from the last run's than `fidelity` allows, or -1. */
static int first_fault(const pass_checker *c, rt_tensor *const *results, pass_fidelity fidelity)
{
    for (int i = 0; fidelity != PASS_QUANTIZES && i < result_count(c); i++)
        if (fidelity == PASS_EXACT ? pass_first_difference(c->last.results[i], results[i]) >= 0
                                   : !pass_is_near(c->last.results[i], results[i], PASS_LEAST_SQNR))
            return i;
    return -1;
}

static qcc_status judge(const pass_checker *c, const char *step, const run *r,
                        pass_fidelity fidelity)
{
    int index = first_fault(c, r->results, fidelity);
    if (index < 0)
        return QCC_OK;
    qcc_error *error = c->method->graph->ctx->error;
    rt_report(error, c->method->loc.file, "the step '%s' changes the output '%s': ", step,
              ir_result_name(c->arena, c->method, index));
    pass_explain_difference(error, c->last.results[index], r->results[index]);
    if (r->first_changed)
        rt_append(error, "\nnote: the first value to change is that of %s, in '%s'",
                  r->first_changed->op->name, ir_node_label(r->first_changed));
    if (fidelity == PASS_EXACT)
        rt_append(error, "\nnote: the step should change nothing, so this is a bug in qcc");
    else
        rt_append(error, "\nnote: the step should keep %d dB, or one code", PASS_LEAST_SQNR);
    return QCC_INTERNAL_ERROR;
}

static void log_step(const pass_checker *c, const char *step, const run *r, pass_fidelity fidelity)
{
    ir_text line = {c->arena};
    ir_printf(&line, "verify   %-24s ", step);
    double least = INFINITY;
    for (int i = 0; i < result_count(c); i++)
        least = fmin(least, pass_sqnr(c->last.results[i], r->results[i]));
    if (first_fault(c, r->results, PASS_EXACT) < 0)
        ir_puts(&line, "the same\n");
    else
        ir_printf(&line, "%s: %.0f dB from the step before\n",
                  fidelity == PASS_ROUNDS ? "rounds" : "quantizes", least);
    if (c->options.log)
        c->options.log(c->options.log_user, ir_string(&line), line.size);
}

static qcc_status check_rounding(pass_checker *c, const char *step)
{
    run reset;
    RT_TRY(interpret(c, true, &reset));
    RT_TRY(judge(c, step, &reset, PASS_ROUNDS));
    ir_arena_free(reset.arena);
    return QCC_OK;
}

qcc_status pass_check(pass_checker *c, const ir_method *method, const char *step,
                      pass_fidelity fidelity)
{
    if (method != c->method)
        return QCC_OK;
    run r;
    qcc_status status = interpret(c, false, &r);
    if (status != QCC_OK) {
        rt_append(method->graph->ctx->error, "\nnote: the model ran before the step '%s'", step);
        return status;
    }
    if (first_fault(c, r.results, fidelity) >= 0)
        RT_TRY(fidelity == PASS_ROUNDS ? check_rounding(c, step) : judge(c, step, &r, fidelity));
    log_step(c, step, &r, fidelity);
    ir_arena_free(c->last.arena);
    c->last = r;
    return QCC_OK;
}

qcc_status pass_check_results(pass_checker *c, const char *step, rt_tensor *const *results)
{
    run r = {.results = (rt_tensor **)results};
    RT_TRY(judge(c, step, &r, PASS_EXACT));
    log_step(c, step, &r, PASS_EXACT);
    return QCC_OK;
}

void pass_check_instead(pass_checker *c, const ir_method *method)
{
    c->method = method;
}

static void stop_watching(void *ctx)
{
    ((ir_context *)ctx)->watcher = NULL;
}

qcc_status pass_start_checking(ir_arena *arena, const ir_method *method, rt_tensor *const *inputs,
                               pass_options *options)
{
    ir_context *ctx = method->graph->ctx;
    pass_checker *c = options->checker = IR_NEW(arena, pass_checker);
    *c = (pass_checker){
        {watch_node, watch_replacement}, arena, method, inputs, *options, .products = {arena}};
    *ir_arena_defer(arena, stop_watching) = ctx;
    ctx->watcher = &c->watcher;
    run first;
    RT_TRY(interpret(c, false, &first));
    c->last = first;
    return QCC_OK;
}
