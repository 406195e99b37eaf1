/* The entries that run a standalone model: its contexts, runs and sequences. */
#include "runtime/sequence.h"
#include "runtime/standalone_model.h"

#include <string.h>

struct rt_runner {
    const rt_method *method;
    rt_context *context;
};

/* ---- Contexts ---- */

static qcc_status find_method(const rt_model *model, const char *name, const rt_method **out,
                              qcc_error *error)
{
    const rt_method *first = model->methods, *end = first + model->object->methods.count;
    for (*out = first; *out < end; ++*out)
        if (!name || strcmp((*out)->name, name) == 0)
            return QCC_OK;
    rt_report(error, rt_place(&first->program.plan), "there is no method '%s'; the object has",
              name);
    for (const rt_method *m = first; m < end; m++)
        rt_append(error, "%s '%s'", m > first ? "," : "", m->name);
    return QCC_BAD_USAGE;
}

qcc_status RT_ENTRY(context_new)(const rt_model *model, const char *name, rt_runner **out,
                                 qcc_error *error)
{
    if (!out)
        return rt_missing("a place for the context", error);
    *out = NULL;
    if (!model)
        return rt_missing("a model", error);
    const rt_method *found;
    RT_TRY(find_method(model, name, &found, error));
    rt_context *context = rt_context_new(model->allocator, &found->program, model->threads, false);
    *out = context ? rt_alloc(model->allocator, sizeof **out) : NULL;
    if (!*out) {
        rt_context_free(context);
        return rt_no_memory(error);
    }
    **out = (rt_runner){found, context};
    return QCC_OK;
}

void RT_ENTRY(context_free)(rt_runner *runner)
{
    if (runner)
        rt_context_free(runner->context);
    rt_free(runner);
}

const qcc_port *RT_ENTRY(input_port)(const rt_runner *runner, size_t index)
{
    const rt_plan *plan = runner->context->plan;
    return index < (size_t)plan->inputs.count ? &runner->method->ports[index] : NULL;
}

const qcc_port *RT_ENTRY(output_port)(const rt_runner *runner, size_t index)
{
    const rt_plan *plan = runner->context->plan;
    const qcc_port *outputs = runner->method->ports + plan->inputs.count;
    return index < (size_t)plan->outputs.count ? &outputs[index] : NULL;
}

/* ---- Running ---- */

qcc_status RT_ENTRY(infer_shapes)(rt_runner *runner, const qcc_array *inputs, size_t input_count,
                                  qcc_error *error)
{
    if (!runner)
        return rt_missing("a context", error);
    return rt_conclude(runner->context, rt_bind(runner->context, inputs, input_count, error));
}

qcc_status RT_ENTRY(run_into)(rt_runner *runner, const qcc_array *inputs, size_t input_count,
                              const qcc_buffer *outputs, size_t output_count, qcc_error *error)
{
    if (!runner)
        return rt_missing("a context", error);
    RT_TRY(rt_bind_into(runner->context, inputs, input_count, outputs, output_count, error));
    return rt_conclude(runner->context, rt_execute(runner->context, error));
}

qcc_status RT_ENTRY(run)(rt_runner *runner, const qcc_array *inputs, size_t input_count,
                         qcc_error *error)
{
    return RT_ENTRY(run_into)(runner, inputs, input_count, NULL, 0, error);
}

const qcc_array *RT_ENTRY(output)(const rt_runner *runner, size_t index)
{
    return rt_output(runner->context, index);
}

void RT_ENTRY(cancel)(rt_runner *runner)
{
    runner->context->cancelled = true;
}

void RT_ENTRY(resume)(rt_runner *runner)
{
    runner->context->cancelled = false;
}

/* ---- Sequences, which belong to the entry method ---- */

qcc_status RT_ENTRY(sequence_new)(const rt_model *model, rt_sequence **out, qcc_error *error)
{
    if (!out)
        return rt_missing("a place for the sequence", error);
    *out = NULL;
    return model ? rt_sequence_new(model->allocator, &model->methods->program, out, error)
                 : rt_missing("a model", error);
}

void RT_ENTRY(sequence_free)(rt_sequence *sequence)
{
    rt_sequence_free(sequence);
}

int64_t RT_ENTRY(sequence_length)(const rt_sequence *sequence)
{
    return sequence->length;
}

qcc_status RT_ENTRY(sequence_truncate)(rt_sequence *sequence, int64_t length, qcc_error *error)
{
    return sequence ? rt_sequence_truncate(sequence, length, error)
                    : rt_missing("a sequence", error);
}

qcc_status RT_ENTRY(sequence_set_memory)(rt_sequence *sequence, const qcc_array *arrays,
                                         size_t count, qcc_error *error)
{
    return sequence ? rt_sequence_set_memory(sequence, arrays, count, error)
                    : rt_missing("a sequence", error);
}

qcc_status RT_ENTRY(feed)(rt_runner *runner, rt_sequence *const *sequences, size_t count,
                          const int64_t *tokens, size_t length, qcc_error *error)
{
    return runner ? rt_feed(runner->context, sequences, count, tokens, length, error)
                  : rt_missing("a context", error);
}

const qcc_array *RT_ENTRY(sequence_logits)(const rt_sequence *sequence)
{
    return rt_sequence_logits(sequence);
}
