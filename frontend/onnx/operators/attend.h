/* The one expansion of every attention operator. It is the plain graph that exporters write, which
 * the passes know: matmul, scale, add a mask, softmax, matmul. */
#ifndef QCC_FRONTEND_ONNX_OPERATORS_ATTEND_H
#define QCC_FRONTEND_ONNX_OPERATORS_ATTEND_H

#include "frontend/onnx/call.h"

/* The axes of [batch, heads, tokens, size]. */
enum { ONNX_HEAD_AXIS = 1, ONNX_TOKEN_AXIS = 2 };

/* What is left 0 or NULL plays no part. Masks broadcast to [batch, heads, queries, keys]. */
typedef struct onnx_attention {
    ir_value *query, *key, *value; /* Keys and values may have fewer heads than queries. */
    bool has_scale;                /* With none, the scale is 1 / sqrt(size). */
    float scale, softcap;
    ir_value *allowed; /* A mask of bools. */
    ir_value *bias;    /* A mask that is added. */
    bool may_be_blind; /* The masks may leave a query no key, and it then gives zeros. */
    ir_value *sink;    /* The score of one more key, whose value is 0. */
    const onnx_graph *change_scores, *change_weights;
} onnx_attention;

/* The steps from queries and keys to the weights of the values. */
typedef enum onnx_score_kind {
    ONNX_SCALED,
    ONNX_CAPPED,
    ONNX_MASKED,
    ONNX_WEIGHTS,
    ONNX_SCORE_KINDS
} onnx_score_kind;

/* Gives [batch, heads, queries, size], and fills in `all_scores` unless that is NULL. */
ir_value *onnx_attend(onnx_call *c, const onnx_attention *a, ir_value **all_scores);

void onnx_allow_only(onnx_call *c, onnx_attention *a, ir_value *allowed);
/* Lets a query see `before` keys before its own and `after` after it; a negative number is no
 * limit. The first query's own key is the one at `offset`, an i64 that may be NULL for 0. */
void onnx_allow_window(onnx_call *c, onnx_attention *a, ir_value *offset, int64_t before,
                       int64_t after);

/* From [batch, tokens, heads * size] to [batch, heads, tokens, size], and back. */
ir_value *onnx_split_heads(onnx_call *c, ir_value *x, ir_dim heads);
ir_value *onnx_merge_heads(onnx_call *c, ir_value *x);
/* Repeats each head of `x` for its group, among `heads` in all. */
ir_value *onnx_share_heads(onnx_call *c, ir_value *x, ir_dim heads);
/* The keys or values of earlier tokens, which may be NULL, followed by the new ones. */
ir_value *onnx_after_past(onnx_call *c, ir_value *past, ir_value *x);

typedef struct onnx_rotation {
    ir_value *cosine, *sine; /* Each [batch, tokens, pairs]. */
    ir_dim pairs;
    bool is_interleaved; /* A pair is two neighbours, not one element of each half. */
} onnx_rotation;

/* Rotary position embedding of the first `2 * pairs` elements of each head. */
ir_value *onnx_rotate(onnx_call *c, ir_value *x, const onnx_rotation *r);

#endif
