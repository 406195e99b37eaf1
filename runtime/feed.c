/* Feeding tokens to sequences: which of them share a run, and how a long prompt is cut into runs.
 * Neither changes a bit of the logits. */
#include "runtime/sequence.h"

#include <inttypes.h>
#include <string.h>

/* The most tokens, and sequences, in one run. Fewer tokens would read the weights more often, and
 * the activations of more would leave the second-level cache. */
enum { RUN_TOKENS = 256, MOST_TOGETHER = 64 };

typedef struct feed {
    rt_context *context;
    rt_sequence *const *sequences;
    int64_t count;
    const int64_t *tokens;
    int64_t length;    /* The number of new tokens for each sequence. */
    qcc_array *inputs; /* Room for one run's inputs. */
} feed;

static qcc_status check_sequence(const feed *f, int64_t index, qcc_error *error)
{
    const rt_plan *plan = f->context->plan;
    const rt_sequence *s = f->sequences[index];
    if (!s || s->program != f->context->program)
        return rt_fail(error, QCC_BAD_USAGE, rt_place(plan),
                       "expected a sequence of this context's program");
    for (int64_t i = 0; i < index; i++)
        if (f->sequences[i] == s)
            return rt_fail(error, QCC_BAD_USAGE, rt_place(plan), "a sequence is given twice");
    if (s->memory_length == RT_NONE)
        return rt_fail(error, QCC_BAD_USAGE, rt_place(plan),
                       "expected the sequence to have been given its encoder's memory");
    if (f->length > plan->head.context - s->length)
        return rt_fail(error, QCC_BAD_DATA, rt_place(plan),
                       "the context holds %d tokens, but the sequence has %" PRId64
                       " and is given %" PRId64 " more",
                       plan->head.context, s->length, f->length);
    return QCC_OK;
}

/* Refuses negative ids, which an embedding's lookup would count from the end of its table. */
static qcc_status check_tokens(const feed *f, qcc_error *error)
{
    for (int64_t i = 0; i < f->count * f->length; i++)
        if (f->tokens[i] < 0)
            return rt_fail(error, QCC_BAD_DATA, rt_place(f->context->plan),
                           "expected token ids of at least 0, found %" PRId64, f->tokens[i]);
    return QCC_OK;
}

/* ---- One run ---- */

static qcc_array memory_input(const feed *f, int input)
{
    const rt_sequence *first = f->sequences[0];
    const rt_port *port = &f->context->plan->inputs.items[input];
    if (first->memory && first->position == 0)
        return rt_tensor_array(first->memory[input], NULL);
    return (qcc_array){
        .dtype = QCC_F32, .rank = 4, .shape = {f->count, port->shape[1], 0, port->shape[3]}};
}

static qcc_status run(const feed *f, int64_t first, int64_t length, qcc_error *error)
{
    const rt_plan *plan = f->context->plan;
    int64_t tokens[RUN_TOKENS], lengths[MOST_TOGETHER], past = 0;
    for (int64_t i = 0; i < f->count; i++) {
        memcpy(tokens + i * length, f->tokens + i * f->length + first,
               (size_t)length * sizeof *tokens);
        lengths[i] = f->sequences[i]->position = f->sequences[i]->length + first;
        past = rt_max(past, lengths[i]);
    }
    for (int i = 0; i < plan->inputs.count; i++)
        if (rt_is_memory_port(plan, i))
            f->inputs[i] = memory_input(f, i);
        else if (rt_is_port(plan, i, RT_TOKENS_PORT))
            f->inputs[i] = (qcc_array){
                .dtype = QCC_I64, .rank = 2, .shape = {f->count, length}, .data = tokens};
        else if (rt_is_port(plan, i, RT_LENGTHS_PORT))
            f->inputs[i] =
                (qcc_array){.dtype = QCC_I64, .rank = 2, .shape = {f->count, 1}, .data = lengths};
        else
            f->inputs[i] = (qcc_array){
                .dtype = QCC_U8,
                .rank = 2,
                .shape = {rt_is_port(plan, i, RT_PAST_PORT) ? past : f->sequences[0]->memory_length,
                          0}};
    RT_TRY(rt_bind(f->context, f->inputs, (size_t)plan->inputs.count, error));
    f->context->sequences = f->sequences;
    qcc_status status = rt_execute(f->context, error);
    f->context->sequences = NULL;
    return status;
}

/* ---- Sequences that share their runs ---- */

static qcc_status feed_together(const feed *f, qcc_error *error)
{
    int64_t runs = rt_ceil_div(f->length, RUN_TOKENS / f->count),
            each = rt_ceil_div(f->length, runs);
    for (int64_t first = 0; first < f->length; first += each)
        RT_TRY(run(f, first, rt_min(each, f->length - first), error));
    const char *logits = f->context->outputs[0].data;
    for (int64_t i = 0; i < f->count; i++) {
        rt_tensor *room = f->sequences[i]->logits[1];
        memcpy(room->data, logits + (size_t)i * rt_tensor_bytes(room), rt_tensor_bytes(room));
    }
    return QCC_OK;
}

static bool takes_lengths(const rt_plan *plan)
{
    for (int i = 0; i < plan->inputs.count; i++)
        if (rt_is_port(plan, i, RT_LENGTHS_PORT))
            return true;
    return false;
}

static bool can_share_run(const rt_plan *plan, const rt_sequence *a, const rt_sequence *b)
{
    bool takes_one = plan->inputs.items->shape[0] == 1;
    return !takes_one && !a->memory && !b->memory && a->memory_length == b->memory_length &&
           (a->length == b->length || takes_lengths(plan));
}

static qcc_status feed_all(feed f, qcc_error *error)
{
    for (int64_t left = f.count; left > 0; left -= f.count) {
        for (f.count = 1; f.count < rt_min(left, MOST_TOGETHER); f.count++)
            if (!can_share_run(f.context->plan, f.sequences[0], f.sequences[f.count]))
                break;
        RT_TRY(feed_together(&f, error));
        f.sequences += f.count;
        f.tokens += f.count * f.length;
    }
    return QCC_OK;
}

static void commit(rt_sequence *s, int64_t length)
{
    rt_tensor *logits = s->logits[1];
    s->logits[1] = s->logits[0];
    s->logits[0] = logits;
    s->logits_array = rt_tensor_array(logits, "logits");
    s->length += length;
    rt_forget_memory(s);
}

qcc_status rt_feed(rt_context *context, rt_sequence *const *sequences, size_t count,
                   const int64_t *tokens, size_t length, qcc_error *error)
{
    context->succeeded = false;
    if (!sequences || !tokens || count < 1 || length < 1 || count > INT32_MAX || length > INT32_MAX)
        return rt_fail(error, QCC_BAD_USAGE, rt_place(context->plan),
                       "expected at least one sequence and one token");
    feed f = {.context = context,
              .sequences = sequences,
              .count = (int64_t)count,
              .tokens = tokens,
              .length = (int64_t)length};
    for (int64_t i = 0; i < f.count; i++)
        RT_TRY(check_sequence(&f, i, error));
    RT_TRY(check_tokens(&f, error));
    f.inputs = rt_alloc(context->allocator, (size_t)context->plan->inputs.count * sizeof *f.inputs);
    qcc_status status = f.inputs ? feed_all(f, error) : rt_no_memory(error);
    rt_free(f.inputs);
    for (size_t i = 0; status == QCC_OK && i < count; i++)
        commit(sequences[i], f.length);
    return rt_conclude(context, status);
}
