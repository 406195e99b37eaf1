/* What an operator's converter is written with.
 *
 * Failure sticks, as in the builder. After it, these functions accept NULL values and return
 * harmless stand-ins, so a converter need check only before it divides or indexes. */
#ifndef QCC_FRONTEND_ONNX_CALL_H
#define QCC_FRONTEND_ONNX_CALL_H

#include "frontend/onnx/values.h"

typedef struct onnx_call onnx_call;

enum { ONNX_MOST_OPERANDS = 18, ONNX_ANY_NUMBER = INT32_MAX };

typedef struct onnx_operator {
    const char *name;
    /* Returns the first output, and stores any others in `y`. */
    ir_value *(*convert)(onnx_call *c);
    int least_inputs, most_inputs;
    const ir_op *op;     /* For a converter that serves several operators. */
    int sequence_inputs; /* How many of its first inputs may be sequences. */
    /* If not 0, the input that lists axes, which may come from data; see operators/axes.h. */
    int axes_input;
    bool adds_axes; /* The listed axes count among the result's. */
} onnx_operator;

struct onnx_call {
    onnx_importer *importer;
    ir_builder *b;
    ir_context *ctx;
    ir_arena *arena;
    const onnx_node *node;
    struct onnx_frame *frame; /* The use of a graph that the node is in. */
    const ir_op *op;
    int64_t opset;
    onnx_attributes attributes; /* With references to a function's attributes resolved. */
    int input_count;
    /* The inputs and the outputs, each with at least ONNX_MOST_OPERANDS items. An input that is
     * left out is NULL. */
    ir_value **x, **y;
    /* `elements` has each input's narrow type (frontend/onnx/file/formats.h), or 0. Outputs take
     * the narrow type `*element` if it suits them; it starts as the first narrow input's. */
    int *elements, *element;
};

/* Reports "Op in 'node': text", unless something has failed already. Returns NULL. */
ir_value *onnx_report(onnx_call *c, qcc_status status, const char *format, ...) RT_PRINTF(3);
#define onnx_invalid(c, ...) onnx_report(c, QCC_BAD_MODEL, __VA_ARGS__)
#define onnx_refuse(c, ...) onnx_report(c, QCC_UNSUPPORTED, __VA_ARGS__)

static inline bool onnx_ok(const onnx_call *c)
{
    return c->b->status == QCC_OK;
}

/* Returns the value, and fails if it stands for a sequence. It may be NULL. */
ir_value *onnx_expect_tensor(onnx_call *c, ir_value *value);
/* Whether the node names an output at `index`. */
bool onnx_wants(const onnx_call *c, int index);

/* ---- Attributes ---- */

/* NULL if it is absent, or is of another kind, which is an error. */
const onnx_attribute *onnx_attribute_of(onnx_call *c, const char *name, onnx_kind kind);
const onnx_attribute *onnx_required(onnx_call *c, const char *name, onnx_kind kind);
bool onnx_has(const onnx_call *c, const char *name);
int64_t onnx_int(onnx_call *c, const char *name, int64_t otherwise);
/* An integer from 1 to 2^31. It is required if `otherwise` is 0. */
int64_t onnx_count(onnx_call *c, const char *name, int64_t otherwise);
float onnx_float(onnx_call *c, const char *name, float otherwise);
/* Whether the attribute is this string. */
bool onnx_says(onnx_call *c, const char *name, const char *text);
/* An index into `choices`, which ends with NULL. The first is the default. */
int onnx_choice(onnx_call *c, const char *name, const char *const *choices);
#define ONNX_CHOICE(c, name, ...) onnx_choice(c, name, (const char *const[]){__VA_ARGS__, NULL})
/* Refuses the node if one of these integers is given, and is not 0. */
void onnx_refuse_any_set(onnx_call *c, const char *const *names);
#define onnx_refuse_flags(c, ...) onnx_refuse_any_set(c, (const char *const[]){__VA_ARGS__, NULL})
/* The attribute `key` of `op`, whose choices have the names and the default of ONNX's `name`. */
ir_attr onnx_same_choice(onnx_call *c, const ir_op *op, const char *key, const char *name);
/* The type that an attribute names by ONNX's number. */
qcc_dtype onnx_type(onnx_call *c, const char *name, qcc_dtype otherwise);

/* ---- Operands that decide shapes ---- */

typedef struct onnx_list {
    bool given;
    int count;
    const ir_dim *items;
} onnx_list;

/* The integers that input `index` holds, or else the attribute `name`, which older opsets use.
 * They may depend on sizes, but not on data. The index is -1 if there is no such input. */
onnx_list onnx_sizes(onnx_call *c, int index, const char *name);
/* onnx_sizes for a list that, if it is given at all, must have `count` integers. */
onnx_list onnx_exactly(onnx_call *c, int index, const char *name, int count);
/* onnx_exactly for an input that may also depend on data, whose items are then NULL; see
 * frontend/onnx/sizes/late.h. A negative `count` allows any number. */
onnx_list onnx_open_sizes(onnx_call *c, int index, const char *name, int count);
/* The elements of an input of any type, which may depend on sizes but not on data. */
const onnx_fraction *onnx_known(onnx_call *c, int index, const char *name);
/* The value of `dim`, which must not depend on sizes. */
int64_t onnx_fixed(onnx_call *c, ir_dim dim, const char *name);

/* ---- Shapes ---- */

/* The shape of `x`, with 1 for the dimensions beyond its rank. */
ir_shape onnx_shape(onnx_call *c, const ir_value *x);
int onnx_rank(const ir_value *x);
qcc_dtype onnx_dtype_of(const ir_value *x);
/* A negative axis counts from the end. */
ir_dim onnx_dim(onnx_call *c, const ir_value *x, int axis);
ir_dim onnx_size(onnx_call *c, int64_t value);
ir_dim onnx_element_count(onnx_call *c, const ir_value *x);
bool onnx_expect_rank(onnx_call *c, int index, int least, int most);
/* Checks an axis and makes it non-negative. */
int onnx_axis(onnx_call *c, int64_t axis, int rank);
/* The axis that input `index` holds, if it is given. */
int onnx_axis_input(onnx_call *c, int index, int64_t otherwise, int rank);
/* One bit for each of the axes, which must differ. */
unsigned onnx_axis_set(onnx_call *c, onnx_list axes, int rank);
void onnx_append(onnx_call *c, ir_shape *shape, ir_dim dim);
ir_shape onnx_shape_from(onnx_call *c, const ir_dim *dims, int count);
#define ONNX_SHAPE(...) ((ir_shape){RT_COUNT(((ir_dim[]){__VA_ARGS__})), {__VA_ARGS__}})

#endif
