#include "runtime/control.h"

#include "runtime/drivers/job.h"

/* ---- Binding ---- */

static void fill_words(rt_context *c, rt_items words)
{
    RT_EACH (i, words) {
        const rt_word_rule *rule = &c->plan->words.items[i];
        /* The address is added as an integer, since a rehearsal leaves most buffers at NULL. */
        uintptr_t base = rule->buffer == RT_NONE ? 0 : (uintptr_t)c->addresses[rule->buffer];
        c->words[i].n = (int64_t)(base + (uintptr_t)c->sizes[rule->size]);
    }
}

static qcc_status bind_block(rt_context *c, int index, qcc_error *error)
{
    const rt_basic_block *block = &c->plan->blocks.items[index];
    if (index > 0)
        RT_TRY(rt_bind_sizes(c, block, error));
    RT_TRY(c->program->device->place_scratch(c, index, error));
    fill_words(c, block->words);
    c->blocks[index].epoch = c->epoch;
    return QCC_OK;
}

/* ---- Moves ---- */

static qcc_status read_size(rt_context *c, const rt_move *move, qcc_error *error)
{
    int64_t size, most = c->sizes[move->size];
    RT_TRY(c->program->device->exchange(c, &size, c->words[move->word].p, sizeof size, error));
    if (size < 0 || size > most)
        return rt_blame(c->plan, move->check, (rt_fault){RT_BAD_SIZE_MESSAGE, {most, size}}, error);
    rt_set_size(c, move->target, size);
    return QCC_OK;
}

static qcc_status fill_variable(rt_context *c, const rt_move *move, qcc_error *error)
{
    const rt_device *device = c->program->device;
    int64_t bytes = c->sizes[move->size];
    int64_t kept = move->kind == RT_APPEND ? c->turns[move->loop] * bytes : 0;
    if (bytes > RT_MAX_ELEMENTS - kept)
        return rt_fail(error, QCC_NO_MEMORY, rt_place(c->plan), RT_VAST_MESSAGE);
    RT_TRY(device->grow(c, move->target, (size_t)(kept + bytes), (size_t)kept, error));
    if (move->kind == RT_RESERVE)
        return QCC_OK;
    return device->copy(c, c->addresses[move->target] + kept, c->words[move->word].p, (size_t)bytes,
                        error);
}

static qcc_status make_move(rt_context *c, const rt_move *move, qcc_error *error)
{
    switch (move->kind) {
    case RT_READ_SIZE: return read_size(c, move, error);
    case RT_SET_SIZE: rt_set_size(c, move->target, c->sizes[move->size]); return QCC_OK;
    case RT_FAIL: {
        const rt_check *check = &c->plan->checks.items[move->check];
        return rt_fail(error, QCC_BAD_DATA, rt_string(c->plan, check->place), "%s: %s",
                       rt_string(c->plan, check->node), rt_string(c->plan, check->message));
    }
    default: return fill_variable(c, move, error);
    }
}

/* ---- Exits ---- */

static qcc_status read_flag(rt_context *c, const void *address, bool *out, qcc_error *error)
{
    uint8_t flag;
    RT_TRY(c->program->device->exchange(c, &flag, address, sizeof flag, error));
    *out = flag != 0;
    return QCC_OK;
}

static qcc_status decide_turn(rt_context *c, const rt_basic_block *block, int *next,
                              qcc_error *error)
{
    const rt_loop *loop = &c->plan->loops.items[block->subject];
    int64_t *turn = &c->turns[block->subject];
    *turn = block->exit == RT_ENTER ? 0 : *turn + 1;
    bool goes_on = loop->turns == RT_NONE || *turn < c->sizes[loop->turns];
    if (goes_on && loop->condition != RT_NONE)
        RT_TRY(read_flag(c, c->addresses[loop->condition], &goes_on, error));
    if (goes_on && loop->turn != RT_NONE)
        RT_TRY(
            c->program->device->exchange(c, c->addresses[loop->turn], turn, sizeof *turn, error));
    if (!goes_on && loop->made != RT_NONE)
        rt_set_size(c, loop->made, *turn);
    *next = goes_on ? loop->body : block->target;
    return QCC_OK;
}

/* Changes `*at` to the block that comes next, or to RT_NONE. */
static qcc_status leave_block(rt_context *c, int *at, qcc_error *error)
{
    const rt_basic_block *block = &c->plan->blocks.items[*at];
    bool falls_through = false;
    if (block->exit == RT_ENTER || block->exit == RT_REPEAT)
        return decide_turn(c, block, at, error);
    if (block->exit == RT_BRANCH)
        RT_TRY(read_flag(c, c->words[block->subject].p, &falls_through, error));
    *at = block->exit == RT_RETURN ? RT_NONE : falls_through ? *at + 1 : block->target;
    return QCC_OK;
}

/* ---- Walking ---- */

qcc_status rt_run_blocks(rt_context *c, qcc_error *error)
{
    for (int at = 0; at != RT_NONE;) {
        const rt_basic_block *block = &c->plan->blocks.items[at];
        RT_TRY(rt_check_cancelled(&c->cancelled, error));
        if (c->blocks[at].epoch != c->epoch)
            RT_TRY(bind_block(c, at, error));
        if (block->steps.count)
            RT_TRY(c->program->device->run_steps(c, block->steps, error));
        RT_EACH (i, block->moves)
            RT_TRY(make_move(c, &c->plan->moves.items[i], error));
        RT_TRY(leave_block(c, &at, error));
    }
    return QCC_OK;
}

qcc_status rt_rehearse_blocks(rt_context *c, qcc_error *error)
{
    enum { GUESSED_SIZE = 16 }; /* It only decides which scheme the weights are packed for. */
    const rt_plan *plan = c->plan;
    for (int i = 0; i < plan->sizes.count; i++)
        if (plan->sizes.items[i].op == RT_SIZE_SYMBOL && plan->sizes.items[i].a == RT_NONE)
            c->sizes[i] = GUESSED_SIZE;
    for (int i = 0; i < plan->buffers.count; i++)
        c->addresses[i] = plan->buffers.items[i].kind == RT_SLOT ? rt_home(c, i) : NULL;
    /* Once a guessed size fails a guard, later sizes mean nothing, so later blocks' weights stay
     * unpacked. */
    for (const rt_basic_block *block = plan->blocks.items;
         block < plan->blocks.items + plan->blocks.count && rt_bind_sizes(c, block, NULL) == QCC_OK;
         block++) {
        fill_words(c, block->words);
        RT_EACH (i, block->steps)
            RT_TRY(rt_run_step(c, i, true, error));
    }
    return QCC_OK;
}
