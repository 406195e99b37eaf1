/* TfIdfVectorizer, on integer tokens. It compares each place with every n-gram of the pool. */
#include "frontend/onnx/operators/table.h"
#include "frontend/onnx/sizes/late.h"
#include "ir/ops/reduce.h"

#include <string.h>

enum { LONGEST_GRAM = 16, MOST_SKIPPED = 64 };

static ir_value *vector_of(onnx_call *c, qcc_dtype dtype, const void *items, int64_t count)
{
    rt_tensor *tensor = ir_tensor_new(c->arena, dtype, 1, &count);
    if (count)
        memcpy(tensor->data, items, rt_tensor_bytes(tensor));
    return ir_constant(c->b, tensor);
}

/* How often each of grams[count, n] occurs in each row of tokens, with its items `step` apart. */
static ir_value *count_matches(onnx_call *c, ir_value *tokens, ir_value *grams, int n, int step)
{
    ir_builder *b = c->b;
    ir_dim length = onnx_dim(c, tokens, 1), one = onnx_size(c, 1);
    ir_dim places = ir_dim_max(c->ctx, ir_dim_affine(c->ctx, length, 1, (1 - (int64_t)n) * step),
                               onnx_size(c, 0));
    ir_value *matches = ir_scalar(b, QCC_BOOL, 1);
    for (int64_t i = 0; i < n; i++) {
        ir_dim start = ir_dim_min(c->ctx, onnx_size(c, i * step), length);
        ir_value *found = onnx_unsqueeze(c, ir_narrow(b, tokens, 1, start, places, 1), 1);
        ir_value *same = IR_BUILD(b, eq, found, ir_narrow(b, grams, 1, onnx_size(c, i), one, 1));
        matches = IR_BUILD(b, logical_and, matches, same);
    }
    return ir_reduce_axes(b, &ir_op_sum, ir_cast(b, matches, QCC_F32), 1U << 2, false);
}

/* For the pool's n-grams of one length, as [rows, count]. */
static ir_value *count_grams(onnx_call *c, ir_value *tokens, const int64_t *items, int64_t count,
                             int n)
{
    ir_value *grams = vector_of(c, QCC_I64, items, count * n);
    grams = ir_reshape(c->b, grams, ONNX_SHAPE(onnx_size(c, count), onnx_size(c, n)));
    ir_value *total = ir_expand(c->b, ir_scalar(c->b, QCC_F32, 0),
                                ONNX_SHAPE(onnx_dim(c, tokens, 0), onnx_size(c, count)));
    bool counts =
        n >= onnx_count(c, "min_gram_length", 0) && n <= onnx_count(c, "max_gram_length", 0);
    int64_t skips = n > 1 ? onnx_int(c, "max_skip_count", 0) : 0;
    if (counts && (n > LONGEST_GRAM || skips > MOST_SKIPPED))
        return onnx_refuse(c, "expected n-grams of at most %d items, which skip at most %d",
                           LONGEST_GRAM, MOST_SKIPPED);
    for (int skip = 0; counts && skip <= skips; skip++)
        total = IR_BUILD(c->b, add, total, count_matches(c, tokens, grams, n, skip + 1));
    return total;
}

/* For the whole pool, as [rows, n-grams]. */
static ir_value *count_pool(onnx_call *c, ir_value *tokens, const onnx_ints *pool,
                            const onnx_ints *starts)
{
    IR_LIST(ir_value *) parts = {0};
    for (int n = 1; n <= starts->count; n++) {
        int64_t start = starts->items[n - 1],
                end = n < starts->count ? starts->items[n] : pool->count;
        if (start < 0 || start > end || end > pool->count || (end - start) % n)
            return onnx_invalid(c, "expected 'ngram_counts' to divide the pool into whole n-grams");
        if (start < end)
            IR_PUSH(c->arena, parts,
                    count_grams(c, tokens, pool->items + start, (end - start) / n, n));
    }
    return parts.count ? onnx_cat(c, IR_VALUES(parts), 1)
                       : onnx_invalid(c, "expected an n-gram in the pool");
}

static ir_value *weigh(onnx_call *c, ir_value *counts)
{
    enum { TF, IDF };
    const onnx_attribute *weights = onnx_attribute_of(c, "weights", ONNX_FLOATS);
    int mode = ONNX_CHOICE(c, "mode", "TF", "IDF", "TFIDF");
    counts = mode == IDF ? IR_BUILD_WITH(c->b, minimum, counts, 1) : counts;
    if (mode == TF || !weights || !weights->reals.count)
        return counts;
    return IR_BUILD(c->b, mul, counts,
                    vector_of(c, QCC_F32, weights->reals.items, weights->reals.count));
}

static ir_value *tf_idf_vectorizer(onnx_call *c)
{
    ir_builder *b = c->b;
    const onnx_attribute *pool = onnx_required(c, "pool_int64s", ONNX_INTS);
    const onnx_attribute *starts = onnx_required(c, "ngram_counts", ONNX_INTS);
    const onnx_attribute *columns = onnx_required(c, "ngram_indexes", ONNX_INTS);
    if (!onnx_expect_rank(c, 0, 1, 2) || !pool || !starts || !columns)
        return NULL;
    bool is_one_row = onnx_rank(c->x[0]) == 1;
    ir_value *tokens = ir_cast(b, is_one_row ? onnx_unsqueeze(c, c->x[0], 0) : c->x[0], QCC_I64);
    ir_value *counts = count_pool(c, tokens, &pool->integers, &starts->integers);
    int64_t last = 0;
    for (int i = 0; i < columns->integers.count; i++)
        last = rt_max(last, columns->integers.items[i]);
    ir_shape shape =
        ONNX_SHAPE(ir_dim_affine(c->ctx, onnx_size(c, last), 1, 1), onnx_dim(c, tokens, 0));
    ir_value *places = vector_of(c, QCC_I64, columns->integers.items, columns->integers.count);
    places = onnx_unsqueeze(c, places, 1);
    ir_value *y = ir_expand(b, ir_scalar(b, QCC_F32, 0), shape);
    y = IR_BUILD(b, scatter_nd, y, places, ir_move_axis(b, weigh(c, counts), 0, 1));
    return is_one_row ? onnx_squeeze(c, y, 1) : ir_move_axis(b, y, 0, 1);
}

const onnx_operator onnx_ngram_operators[] = {
    {"TfIdfVectorizer", tf_idf_vectorizer, 1, 1},
    {0},
};
