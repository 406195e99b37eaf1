/* A fused group as a step for a GPU: a launch of each kernel that is offered for it.
 *
 * Steps in a row that do equal work and share no results, such as attention's query, key and value,
 * are *siblings*. The first one's launch does the work of all, which fills the GPU better. */
#include "codegen/cuda/steps.h"

#include "codegen/cuda/describe.h"
#include "codegen/cuda/patch.h"
#include "ir/infer.h"
#include "runtime/cuda/cuda.h"

#include <string.h>

enum { MOST_SIBLINGS = 4, MOST_SIBLING_ARGUMENTS = 64 };

/* One of the kernels for some work, which all the steps with that work share. */
typedef struct choice {
    int kernel;
    ir_dim suits, wanted_blocks;
    rt_size blocks;
    const gpu_parameter *parameters;
    int parameter_count;
} choice;

typedef struct choices {
    IR_LIST(choice) list;
    const cg_lifetime *lifetime; /* The lifetime in which the choices' `blocks` were worked out. */
} choices;

typedef struct siblings {
    int first_step;
    int count;
    gpu_task tasks[MOST_SIBLINGS];
    ir_arena *arenas[MOST_SIBLINGS]; /* The arena of each task. */
    const ir_node *groups[MOST_SIBLINGS];
} siblings;

typedef struct back_end {
    cg_back_end base;
    cg_planner *p;
    cg_builder *b;
    ir_table known;   /* From gpu_work_key to choices. */
    siblings waiting; /* Steps that have no launches yet. */
    qcc_status status;
} back_end;

static void offer_kernels(gpu_menu *menu)
{
    const gpu_work *work = menu->work;
    bool reduces = work->segments->kernel.reduces;
    if (!work->op)
        (reduces ? gpu_offer_rows : gpu_offer_map)(menu);
    else if (cg_keeps_channels(work->op))
        gpu_offer_window(menu);
    else if (work->op == &ir_op_linear_int4)
        gpu_offer_int4(menu);
    else if (work->left.dtype == QCC_U8)
        gpu_offer_integer_product(menu);
    else if (reduces || work->values.argument >= 0)
        gpu_offer_attention(menu);
    else
        gpu_offer_float_product(menu);
}

static choices *make_choices(back_end *gpu, const gpu_work *work, int count)
{
    cg_planner *p = gpu->p;
    gpu_menu menu = {
        .ctx = p->ctx, .level = gpu->b->target->gpu, .work = work, .b = gpu->b, .siblings = count};
    choices *all = IR_NEW(p->scratch, choices);
    offer_kernels(&menu);
    IR_EACH_ITEM (o, menu.offerings) {
        const gpu_kernel *k = &o->kernel;
        IR_PUSH(p->scratch, all->list,
                (choice){.kernel = p->plan->kernels.count,
                         .suits = o->suits,
                         .wanted_blocks = k->blocks,
                         .parameters = k->parameters.items,
                         .parameter_count = k->parameters.count});
        rt_device_kernel kernel = {
            .name = cg_text(p, o->name), .threads = k->threads, .shared_bytes = k->shared_bytes};
        kernel.algorithm = cg_text(p, o->algorithm);
        IR_PUSH(p->keep, p->plan->kernels, kernel);
    }
    return all;
}

/* A kernel has blocks only in the runs that it suits, and that no earlier kernel suits. */
static void count_blocks(cg_planner *p, choices *all)
{
    rt_size is_open = cg_fixed_size(p, 1);
    IR_EACH_ITEM (c, all->list) {
        rt_size is_chosen = cg_combine_sizes(p, RT_SIZE_MUL, is_open, cg_size(p, c->suits));
        c->blocks = cg_combine_sizes(p, RT_SIZE_MUL, is_chosen, cg_size(p, c->wanted_blocks));
        is_open = cg_combine_sizes(p, RT_SIZE_MUL, is_open,
                                   cg_size(p, ir_dim_affine(p->ctx, c->suits, -1, 1)));
    }
    all->lifetime = p->frame.lifetime;
}

static void add_launch(back_end *gpu, const gpu_task *tasks, const choice *c)
{
    cg_planner *p = gpu->p;
    if (c->parameter_count > RT_MOST_KERNEL_WORDS && gpu->status == QCC_OK) {
        ir_node_report(gpu->waiting.groups[0],
                       "expected at most %d addresses and sizes in a kernel for the GPU, found %d",
                       RT_MOST_KERNEL_WORDS, c->parameter_count);
        gpu->status = QCC_UNSUPPORTED;
    }
    IR_PUSH(p->keep, p->plan->launches,
            (rt_launch_rule){.kernel = c->kernel,
                             .blocks = c->blocks,
                             .words = {p->plan->words.count, c->parameter_count}});
    for (const gpu_parameter *x = c->parameters; x < c->parameters + c->parameter_count; x++) {
        if (x->argument < 0)
            cg_add_word(p, cg_size_word(p, x->size));
        else
            cg_add_word(p, tasks[x->sibling].arguments.items[x->argument]);
    }
}

static ir_text key_of(const gpu_task *task)
{
    ir_text key = {task->work.segments->kernel.formula.arena};
    gpu_work_key(&task->work, &key);
    return key;
}

static void add_launches(back_end *gpu, const gpu_task *tasks, int count)
{
    ir_text key = key_of(tasks);
    ir_printf(&key, "%d", count);
    void **known = ir_table_place(&gpu->known, key.data, key.size);
    choices *all = *known = *known ? *known : make_choices(gpu, &tasks->work, count);
    if (!all->lifetime || all->lifetime->has_ended)
        count_blocks(gpu->p, all);
    for (int i = 0; i < all->list.count; i++)
        add_launch(gpu, tasks, &all->list.items[i]);
}

/* Has each run refuse sizes that a kernel's 32-bit indices could not reach. */
static void limit_sizes(cg_planner *p, const ir_node *group, const gpu_work *work)
{
    const char *const subject = "the number of elements, on a GPU,";
    for (int i = 0; i < group->arg_count + group->results.count; i++) {
        const ir_value *value = ir_touched(group, i);
        cg_limit_size(p, group, subject, ir_shape_count(p->ctx, ir_shape_of(value)),
                      RT_MOST_DEVICE_ELEMENTS);
        cg_limit_size(p, group, subject,
                      ir_shape_count(p->ctx, ir_shape_of(cg_place_of(p, value)->root)),
                      RT_MOST_DEVICE_ELEMENTS);
    }
    cg_limit_size(p, group, subject, gpu_row_count(work->segments), RT_MOST_DEVICE_ELEMENTS);
    cg_limit_size(p, group, subject, gpu_column_count(work->segments), RT_MOST_DEVICE_ELEMENTS);
    for (int axis = 0; work->has_window && axis < 2; axis++) {
        cg_limit_size(p, group, "the padding, on a GPU,", work->window.before[axis],
                      RT_MOST_DEVICE_ELEMENTS);
        cg_limit_size(p, group, "the windows' reach, on a GPU,",
                      ir_window_reach(p->ctx, &work->window, axis), RT_MOST_DEVICE_ELEMENTS);
    }
}

static ir_dim count_multiply_adds(ir_context *ctx, const gpu_work *work)
{
    if (!work->op || work->right.argument < 0)
        return ir_dim_const(ctx, 0);
    ir_dim depth = gpu_depth_of(work);
    if (work->values.argument >= 0)
        depth = ir_dim_add(ctx, depth, gpu_column_count(&work->segments[1]));
    return ir_dim_mul(ctx, ir_shape_count(ctx, &work->result), depth);
}

/* ---- Siblings ---- */

static void launch_siblings(cg_back_end *self)
{
    back_end *gpu = (back_end *)self;
    cg_planner *p = gpu->p;
    siblings *s = &gpu->waiting;
    if (!s->count)
        return;
    rt_step *first = &p->plan->steps.items[s->first_step];
    first->calls.first = p->plan->launches.count;
    for (int i = 0; i < s->count; i++)
        if (s->tasks[i].weight_sums)
            add_launches(gpu, s->tasks[i].weight_sums, 1);
    add_launches(gpu, s->tasks, s->count);
    first->calls.count = p->plan->launches.count - first->calls.first;
    first->multiply_adds = cg_size(
        p, ir_dim_affine(p->ctx, count_multiply_adds(p->ctx, &s->tasks->work), s->count, 0));
    for (int i = 0; i < s->count; i++)
        ir_arena_free(s->arenas[i]);
    *s = (siblings){0};
}

static bool writes_memory_of(const cg_planner *p, const ir_node *writer, const ir_node *other)
{
    for (int i = 0; i < writer->results.count; i++)
        for (int j = 0; j < other->arg_count + other->results.count; j++)
            if (cg_buffer_of(p, ir_result(writer, i)) == cg_buffer_of(p, ir_touched(other, j)))
                return true;
    return false;
}

static bool is_sibling(const back_end *gpu, const gpu_task *task, const ir_node *group, int step)
{
    const siblings *s = &gpu->waiting;
    if (!s->count || s->count == MOST_SIBLINGS || step != s->first_step + s->count ||
        !task->work.op || task->arguments.count > MOST_SIBLING_ARGUMENTS)
        return false;
    for (int i = 0; i < s->count; i++)
        if (writes_memory_of(gpu->p, group, s->groups[i]) ||
            writes_memory_of(gpu->p, s->groups[i], group))
            return false;
    ir_text own = key_of(task), theirs = key_of(s->tasks);
    return own.size == theirs.size && memcmp(own.data, theirs.data, own.size) == 0;
}

static void plan_step(cg_back_end *self, const cg_segment *segment, rt_step *step)
{
    back_end *gpu = (back_end *)self;
    siblings *s = &gpu->waiting;
    ir_arena *arena = ir_arena_new(gpu->p->scratch);
    gpu_task task = gpu_describe(gpu->p, segment, arena);
    limit_sizes(gpu->p, segment->group, &task.work);
    step->driver = RT_LAUNCH;
    int index = (int)(step - gpu->p->plan->steps.items);
    if (!is_sibling(gpu, &task, segment->group, index)) {
        launch_siblings(self);
        s->first_step = index;
    }
    s->arenas[s->count] = arena;
    s->tasks[s->count] = task;
    s->groups[s->count++] = segment->group;
}

qcc_status gpu_plan_steps(cg_planner *p, cg_builder *b)
{
    const gpu_level *level = b->target->gpu;
    back_end gpu = {.base = {plan_step, launch_siblings}, .p = p, .b = b, .known = {p->scratch}};
    p->program->runnable.device = &RT_ENTRY(cuda);
    p->plan->head.gpu = (rt_device_needs){.level = cg_text(p, level->name),
                                          .least_capability = level->least_capability,
                                          .most_capability = level->most_capability,
                                          .ordinal = p->options->gpu_ordinal,
                                          .overlaps = level->overlaps,
                                          .fault_buffer = RT_NONE};
    cg_plan_blocks(p, &gpu.base);
    return gpu.status;
}
