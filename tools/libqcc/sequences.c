/* A qcc_sequence is an rt_sequence by another name. */
#include "runtime/sequence.h"
#include "tools/libqcc/handles.h"

qcc_status qcc_sequence_new(const qcc_program *program, qcc_sequence **out, qcc_error *error)
{
    API_REQUIRE(out != NULL, error);
    *out = NULL;
    API_REQUIRE(program != NULL, error);
    return rt_sequence_new(ir_arena_allocator(program->arena), &program->code.runnable, out, error);
}

void qcc_sequence_free(qcc_sequence *sequence)
{
    rt_sequence_free(sequence);
}

int64_t qcc_sequence_length(const qcc_sequence *sequence)
{
    return sequence->length;
}

qcc_status qcc_sequence_truncate(qcc_sequence *sequence, int64_t length, qcc_error *error)
{
    API_REQUIRE(sequence != NULL, error);
    return rt_sequence_truncate(sequence, length, error);
}

qcc_status qcc_sequence_set_memory(qcc_sequence *sequence, const qcc_array *arrays, size_t count,
                                   qcc_error *error)
{
    API_REQUIRE(sequence != NULL, error);
    return rt_sequence_set_memory(sequence, arrays, count, error);
}

qcc_status qcc_feed(qcc_context *context, qcc_sequence *const *sequences, size_t count,
                    const int64_t *tokens, size_t length, qcc_error *error)
{
    API_REQUIRE(context != NULL, error);
    RT_TRY(rt_feed(context->runtime, sequences, count, tokens, length, error));
    api_record_timings(context);
    return QCC_OK;
}

const qcc_array *qcc_sequence_logits(const qcc_sequence *sequence)
{
    return rt_sequence_logits(sequence);
}
