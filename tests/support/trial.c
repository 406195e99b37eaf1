#include "tests/support/trial.h"

#include "ir/copy/clone.h"
#include "ir/interpreter/interpret.h"
#include "passes/pipelines.h"
#include "runtime/context.h"
#include "tests/support/guarded.h"

#include <inttypes.h>
#include <math.h>
#include <stdio.h>
#include <sys/stat.h>

enum { MOST_THREADS = 4 };

const char *test_fill_in(const char *text, const char *const *arguments)
{
    ir_text filled = {test_ctx->arena};
    for (; *text; text++) {
        if (*text == '$')
            ir_puts(&filled, arguments[*++text - '0']);
        else
            ir_write(&filled, text, 1);
    }
    return ir_string(&filled);
}

const char *test_dims_text(const rt_tensor *tensor)
{
    ir_text text = {test_ctx->arena};
    for (int axis = 0; axis < tensor->rank; axis++)
        ir_printf(&text, "%s%" PRId64, axis ? ", " : "", tensor->dims[axis]);
    return ir_string(&text);
}

int test_count_threads(void)
{
    struct stat tasks;
    return stat("/proc/self/task", &tasks) == 0 ? (int)tasks.st_nlink - 2 : 0;
}

/* ---- Building ---- */

static test_trial *trial_of_text(const char *text)
{
    test_trial trial = {text, "forward", test_parse(text)};
    return ir_copy(test_ctx->arena, &trial, 1, sizeof trial);
}

test_trial *test_trial_new(const char *members)
{
    return trial_of_text(TEST_TEXT("module @trial {\n$0\n}\n", members));
}

test_trial *test_trial_of(const ir_module *module)
{
    return trial_of_text(test_print(module));
}

static bool is_baseline(const char *cpu)
{
    return strcmp(cpu, "x86-64") == 0 || strcmp(cpu, TEST_ARM_BASELINE) == 0;
}

static bool can_stand_in_for(const char *cpu)
{
    bool arm = strcmp(cpu, TEST_ARM_BASELINE) == 0;
#if defined(__x86_64__)
    return !arm && (is_baseline(cpu) || __builtin_cpu_supports("avx2"));
#else
    return arm;
#endif
}

static test_build *add_build(test_trial *trial, cg_options options)
{
    test_build *build = IR_NEW(test_ctx->arena, test_build);
    *build = (test_build){options, NULL, test_parse(trial->text), {test_ctx->arena}};
    IR_PUSH(test_ctx->arena, trial->builds, build);
    return build;
}

test_build *test_add_build(test_trial *trial, const char *cpu, int optimize)
{
    if (cpu && !can_stand_in_for(cpu))
        return NULL;
    return add_build(trial, (cg_options){cpu, NULL, optimize, .emulate = cpu && !is_baseline(cpu)});
}

test_build *test_add_gpu_build(test_trial *trial, const char *level, int optimize,
                               int multiprocessors)
{
    return add_build(trial, (cg_options){level, NULL, optimize, .on_gpu = true,
                                         .multiprocessors = multiprocessors});
}

test_trial *test_trial_at_both_levels(const char *members, test_build **optimized)
{
    test_trial *trial = test_trial_new(members);
    test_add_build(trial, NULL, 0);
    *optimized = test_add_build(trial, NULL, 2);
    test_add_gpu_build(trial, "sm_90a", 2, 0);
    return trial;
}

void test_store(test_trial *trial, const char *name, rt_tensor *tensor)
{
    rt_slot_store(ir_find_attribute(trial->reference, name)->slot, tensor);
    for (int i = 0; i < trial->builds.count; i++)
        rt_slot_store(ir_find_attribute(trial->builds.items[i]->module, name)->slot, tensor);
}

static qcc_status compile(const test_build *build, const char *name, cg_program *program)
{
    const ir_method *original = ir_find_method(build->module, name);
    ir_method method = *original;
    pass_options options = {build->options.optimize,
                            .has_vnni = cg_targets_vnni(&build->options, test_ctx->arena)};
    RT_TRY(ir_clone_graph(original->graph, test_ctx->arena, NULL, &method.graph));
    if (build->first)
        RT_TRY(pass_run(build->first, &method, &options));
    bool for_gpu = build->options.on_gpu;
    RT_TRY(pass_run(pass_lowering(options.optimize, for_gpu), &method, &options));
    return cg_compile(&method, &build->options, test_ctx->arena, program);
}

static const rt_program *program_of(const test_trial *trial, test_build *build)
{
    void **place = ir_table_place(&build->plans, trial->method, strlen(trial->method));
    if (!*place) {
        cg_program *program = IR_NEW(test_ctx->arena, cg_program);
        ASSERT_OK(compile(build, trial->method, program));
        *place = &program->runnable;
    }
    return *place;
}

/* ---- Comparing ---- */

typedef struct comparison {
    test_trial *trial;
    ir_arena *arena;
    rt_tensor *const *inputs;
    int input_count;
    qcc_array *guarded[2]; /* The inputs: just after a guard page, and just before one. */
    qcc_status status;     /* The interpreter's. */
    rt_tensor **expected;

    test_build *build;
    int threads;
} comparison;

/* Check's own messages are too short to hold a module. */
static void fail_with(const comparison *c, const char *cause)
{
    const cg_options *options = &c->build->options;
    fprintf(stderr, "%s@%s for %s at -O%d on %d threads, given", c->trial->text, c->trial->method,
            options->cpu ? options->cpu : "this machine", options->optimize, c->threads);
    for (int i = 0; i < c->input_count; i++)
        fprintf(stderr, " [%s]", test_dims_text(c->inputs[i]));
    fprintf(stderr, "\n%s\n", cause);
    ck_abort_msg("%.500s", cause);
}

static bool same_element(const rt_tensor *a, const rt_tensor *b, int64_t index)
{
    size_t size = rt_dtype_size(a->dtype), offset = (size_t)index * size;
    return memcmp((char *)a->data + offset, (char *)b->data + offset, size) == 0 ||
           (isnan(rt_get_real(a, index)) && isnan(rt_get_real(b, index)));
}

static void compare_output(const comparison *c, const rt_tensor *expected, const qcc_array *output)
{
    size_t shape_size = (size_t)expected->rank * sizeof(int64_t);
    if (output->dtype != expected->dtype || output->rank != expected->rank ||
        memcmp(output->shape, expected->dims, shape_size) != 0)
        fail_with(c, ir_format(c->arena, "%s has the wrong type", output->name));
    if (memcmp(output->data, expected->data, rt_tensor_bytes(expected)) == 0)
        return;
    const rt_tensor found = {output->dtype, .data = (void *)output->data};
    for (int64_t i = 0; i < expected->count; i++)
        if (!same_element(expected, &found, i))
            fail_with(c,
                      ir_format(c->arena, "%s[%" PRId64 "]: expected %.9g, found %.9g",
                                output->name, i, rt_get_real(expected, i), rt_get_real(&found, i)));
}

static void take_notes(test_build *build, const rt_context *context)
{
    ir_text kinds = {test_ctx->arena}, algorithms = {test_ctx->arena};
    for (int i = 0; i < context->plan->steps.count; i++) {
        ir_printf(&kinds, "%s%s", i ? " " : "",
                  rt_string(context->plan, context->plan->steps.items[i].kind));
        ir_printf(&algorithms, "%s%s", i ? " " : "",
                  context->records[i].runs ? context->records[i].algorithm : "none");
    }
    build->kinds = ir_string(&kinds);
    build->algorithms = ir_string(&algorithms);
}

static void note_launches(test_trial *trial, const rt_context *context)
{
    const rt_plan *plan = context->plan;
    for (int i = 0; i < plan->launches.count; i++) {
        const rt_launch_rule *launch = &plan->launches.items[i];
        if (context->sizes[launch->blocks])
            IR_PUSH(test_ctx->arena, trial->launched,
                    rt_string(plan, plan->kernels.items[launch->kernel].algorithm));
    }
}

static void run_once(const comparison *c, const rt_program *program)
{
    int threads_before = test_count_threads();
    rt_context *context =
        rt_context_new(test_guarded_allocator(), program, (rt_threads){c->threads}, false);
    qcc_status status =
        rt_bind(context, c->guarded[c->threads % 2], (size_t)c->input_count, &test_error);
    if (status == QCC_OK)
        status = rt_execute(context, &test_error);
    if (status != c->status)
        fail_with(c, ir_format(c->arena, "expected status %d, found %d: %s", c->status, status,
                               test_error.message));
    for (int i = 0; status == QCC_OK && i < program->plan.outputs.count; i++)
        compare_output(c, c->expected[i], &context->outputs[i]);
    if (status == QCC_OK) {
        take_notes(c->build, context);
        note_launches(c->trial, context);
    }
    c->build->split |= test_count_threads() > threads_before;
    rt_context_free(context);
}

static void run_build(comparison *c)
{
    const rt_program *program = program_of(c->trial, c->build);
    int most = program->plan.stores.count || c->build->options.on_gpu ? 1 : MOST_THREADS;
    c->build->split = false;
    /* Work that is too little for two threads would take the same course on more. */
    for (c->threads = 1; c->threads <= most && (c->threads <= 2 || c->build->split); c->threads++)
        run_once(c, program);
}

static void run_builds(comparison *c, bool on_gpu)
{
    for (int i = 0; i < c->trial->builds.count; i++) {
        c->build = c->trial->builds.items[i];
        if (c->build->options.on_gpu == on_gpu)
            run_build(c);
    }
}

qcc_status test_compare(test_trial *trial, rt_tensor *const *inputs)
{
    const ir_method *method = ir_find_method(trial->reference, trial->method);
    comparison c = {trial, ir_arena_new(test_ctx->arena), inputs, method->graph->params.count - 1};
    for (int side = 0; side < 2; side++) {
        c.guarded[side] = IR_ARRAY(c.arena, qcc_array, c.input_count);
        for (int i = 0; i < c.input_count; i++)
            c.guarded[side][i] = test_guarded_array(c.arena, inputs[i], side);
    }
    c.expected = IR_ARRAY(c.arena, rt_tensor *, method->graph->last->arg_count);
    c.status = ir_interpret(method, inputs, c.arena, c.expected);
    run_builds(&c, true);
    run_builds(&c, false);
    ir_arena_free(c.arena);
    return c.status;
}

/* ---- The kernels that a GPU chose ---- */

bool test_launched(const test_trial *trial, const char *family)
{
    for (int i = 0; i < trial->launched.count; i++)
        if (strncmp(trial->launched.items[i], family, strlen(family)) == 0)
            return true;
    return false;
}

const char *test_idle_kernel(const test_trial *trial)
{
    for (int i = 0; i < trial->builds.count; i++) {
        const rt_plan *plan = &program_of(trial, trial->builds.items[i])->plan;
        for (int k = 0; k < plan->kernels.count; k++)
            if (!test_launched(trial, rt_string(plan, plan->kernels.items[k].algorithm)))
                return rt_string(plan, plan->kernels.items[k].algorithm);
    }
    return NULL;
}
