#include "passes/pass.h"

#include "ir/print.h"
#include "ir/region.h"
#include "ir/verify.h"
#include "passes/check.h"
#include "passes/rewrite.h"
#include "passes/self_quantizing/helpers.h"

#include <string.h>

const pass *const pass_all[] = {
#define PASS(name) &pass_##name,
#include "passes/passes.def"
#undef PASS
    NULL,
};

qcc_status pass_find(const char *name, const pass **out, qcc_error *error)
{
    for (const pass *const *p = pass_all; *p; p++)
        if (strcmp((*p)->name, name) == 0) {
            *out = *p;
            return QCC_OK;
        }
    rt_report(error, NULL, "there is no pass '%s'; the passes are", name);
    for (const pass *const *p = pass_all; *p; p++)
        rt_append(error, "%s %s", p == pass_all ? "" : ",", (*p)->name);
    return QCC_BAD_USAGE;
}

qcc_status pass_skip(ir_arena *arena, pass_options *options, const char *name, qcc_error *error)
{
    int before = options->skipped.count;
    for (const pass *const *p = pass_all; *p; p++)
        if ((*p)->optional && (strcmp(name, "all") == 0 || strcmp((*p)->name, name) == 0))
            IR_PUSH(arena, options->skipped, *p);
    if (options->skipped.count > before)
        return QCC_OK;
    rt_report(error, NULL, "expected a pass that can be skipped, found '%s'; those are", name);
    for (const pass *const *p = pass_all; *p; p++)
        if ((*p)->optional)
            rt_append(error, " %s,", (*p)->name);
    rt_append(error, " or all");
    return QCC_BAD_USAGE;
}

bool pass_skips_all(const pass_options *options)
{
    for (const pass *const *p = pass_all; *p; p++)
        if ((*p)->optional && !pass_is_skipped(options, *p))
            return false;
    return true;
}

bool pass_is_skipped(const pass_options *options, const pass *p)
{
    for (int i = 0; i < options->skipped.count; i++)
        if (options->skipped.items[i] == p)
            return true;
    return false;
}

static const char *default_entry(const ir_module *module)
{
    const char *only = NULL;
    int count = 0;
    for (int i = 0; i < module->methods.count; i++)
        if (!pass_served_by(module->methods.items[i])) {
            only = module->methods.items[i]->name;
            count++;
        }
    return count == 1 && !ir_find_method(module, "forward") ? only : "forward";
}

static qcc_status no_such_entry(const ir_module *module, const char *name)
{
    qcc_error *error = module->ctx->error;
    rt_report(error, module->loc.file, "expected a method @%s in module @%s, found%s", name,
              module->name, module->methods.count ? "" : " none");
    for (int i = 0; i < module->methods.count; i++)
        rt_append(error, "%s @%s", i ? "," : "", module->methods.items[i]->name);
    return QCC_BAD_MODEL;
}

qcc_status pass_find_entry(const ir_module *module, const char *name, ir_method **out)
{
    name = name ? name : default_entry(module);
    *out = ir_find_method(module, name);
    return *out ? QCC_OK : no_such_entry(module, name);
}

static void print_if_asked(const pass_context *pc, const pass *p)
{
    const pass_options *options = pc->options;
    bool asked = false;
    for (int i = 0; i < options->print_after.count; i++)
        asked |= options->print_after.items[i] == p;
    if (!asked || !options->log)
        return;
    ir_text text = {pc->arena};
    ir_print_options brief = {.elide = true};
    ir_printf(&text, "// after %s\n", p->name);
    if (ir_find_method(pc->method->owner, pc->method->name) == pc->method)
        ir_print_module(&text, pc->method->owner, &brief);
    else
        ir_print_method(&text, pc->method, &brief);
    options->log(options->log_user, ir_string(&text), text.size);
}

/* Closing a node's regions again moves captures that have become constants inside them. */
static void tidy_captures(ir_node *n)
{
    ir_open_regions(n);
    ir_close_regions(n);
}

static qcc_status apply_to_regions(const pass_context *pc, const pass *p, ir_node *n)
{
    tidy_captures(n);
    for (int i = 0; i < ir_region_count(n); i++) {
        ir_method region = {.name = pc->method->name,
                            .owner = pc->method->owner,
                            .graph = n->regions[i],
                            .loc = n->loc};
        pass_context inner = *pc;
        inner.method = &region;
        qcc_status status = pass_apply(&inner, p);
        n->regions[i] = region.graph;
        region.graph->owner = n;
        RT_TRY(status);
    }
    tidy_captures(n);
    return QCC_OK;
}

qcc_status pass_apply(const pass_context *pc, const pass *p)
{
    pass_context own = *pc;
    ir_graph *graph = pc->method->graph;
    graph->node_limit = IR_MAX_NODES + (int64_t)IR_MAX_GROWTH * graph->node_count;
    RT_TRY(p->run ? p->run(&own) : pass_rewrite(&own, p->rules, NULL));
    IR_EACH_NODE (n, pc->method->graph)
        if (n->regions[0] && !p->whole_method)
            RT_TRY(apply_to_regions(pc, p, n));
    return QCC_OK;
}

static qcc_status run_one(pass_context *pc, const pass *p)
{
    RT_TRY(ir_ask(pc->ctx, pc->options->poll));
    RT_TRY(pass_apply(pc, p));
    if (ir_verify_method(pc->method) != QCC_OK) {
        rt_append(pc->ctx->error, "\nnote: this is a bug in qcc's pass '%s'", p->name);
        return QCC_INTERNAL_ERROR;
    }
    print_if_asked(pc, p);
    pass_checker *checker = pc->options->checker;
    return checker ? pass_check(checker, pc->method, p->name, p->fidelity) : QCC_OK;
}

qcc_status pass_run(const pass *const *passes, ir_method *method, const pass_options *options)
{
    ir_context *ctx = method->graph->ctx;
    qcc_status status = QCC_OK;
    for (; *passes && status == QCC_OK; passes++) {
        if (pass_is_skipped(options, *passes))
            continue;
        pass_context pc = {ctx, method, ir_arena_new(ctx->arena), options};
        pc.qconfigs = pass_index_qconfigs(pc.arena, &options->qconfigs, method->graph);
        status = run_one(&pc, *passes);
        ir_arena_free(pc.arena);
    }
    return status;
}
