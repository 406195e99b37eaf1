/* An ONNX graph on its way to a file. Equal nodes are made once, and those that no output needs are
 * never written, so an emitter may ask for anything that it might need. */
#ifndef QCC_FRONTEND_ONNX_EXPORT_DRAFT_H
#define QCC_FRONTEND_ONNX_EXPORT_DRAFT_H

#include "frontend/onnx/file/model.h"
#include "ir/graph.h"

enum { EXPORT_OPSET = 20, EXPORT_IR_VERSION = 9 };

/* An input, an initializer or a node's output. */
typedef struct export_edge {
    const char *name; /* A wish until it is `settled`; may be NULL. */
    rt_tensor *tensor;
    bool is_settled, is_needed;
} export_edge;

typedef struct export_edges {
    int count;
    export_edge *const *items; /* NULL for an input that is left out. */
} export_edges;

typedef struct export_attr {
    const char *name;
    onnx_kind kind;
    int64_t integer;
    float real;
    const char *text;
    int count;
    const int64_t *ints;
} export_attr;

typedef struct export_attrs {
    int count;
    const export_attr *items;
} export_attrs;

// clang-format off
#define EXPORT_IN(...) \
    ((export_edges){RT_COUNT(((export_edge *[]){__VA_ARGS__})), (export_edge *[]){__VA_ARGS__}})
#define EXPORT_ATTRS(...) \
    ((export_attrs){RT_COUNT(((export_attr[]){__VA_ARGS__})), (export_attr[]){__VA_ARGS__}})
#define EXPORT_NO_ATTRS ((export_attrs){0})
#define EXPORT_INT(key, value) {key, ONNX_AN_INT, .integer = (value)}
#define EXPORT_FLOAT(key, value) {key, ONNX_A_FLOAT, .real = (value)}
#define EXPORT_TEXT(key, value) {key, ONNX_A_STRING, .text = (value)}
#define EXPORT_INTS(key, length, values) {key, ONNX_INTS, .count = (length), .ints = (values)}
// clang-format on

typedef struct export_graph export_graph;

typedef struct export_node {
    const char *op, *layer, *name;
    export_edges inputs;
    ir_text attributes;                      /* Encoded. */
    export_graph *subgraphs[IR_MAX_REGIONS]; /* Further attributes, of an If or a Loop. */
    int output_count;
    export_edge *outputs;
    bool is_needed;
} export_node;

typedef struct export_port {
    export_edge *edge;
    const ir_type *type;
    bool rank_varies; /* Only in a subgraph. */
} export_port;

/* A check on sizes, with a `count` and a `message`; or else all the checks of a subgraph. */
typedef struct export_check {
    export_edge *count; /* [1] if the check holds, else [2]. */
    const char *message;
    export_edge *passed; /* The f32 scalar 1, which the subgraph gives. */
} export_check;

/* The model's graph, a branch of an If, or the body of a Loop. */
struct export_graph {
    export_graph *outer;
    const char *name;        /* For a subgraph, that of its attribute. */
    export_edge *is_running; /* True, but not a constant to a runtime's optimizer; or NULL. */
    IR_LIST(export_port) inputs, outputs;
    IR_LIST(export_node *) nodes;
    IR_LIST(export_check) checks;
    ir_table known_nodes, known_sizes;
};

typedef struct export_draft {
    ir_context *ctx;
    ir_arena *arena;
    export_graph *graph;          /* Of new nodes. */
    const char *layer;            /* The layer that new nodes belong to. */
    IR_LIST(export_node *) nodes; /* Of all graphs. A subgraph's come before their If or Loop. */
    IR_LIST(export_edge *) initializers; /* All are in the model's graph. */
    ir_table known_tensors, symbols;
} export_draft;

/* ---- draft.c ---- */

/* Returns the first of the node's outputs, which form an array. */
export_edge *export_several(export_draft *d, const char *op, export_edges inputs,
                            export_attrs attrs, int output_count);
export_edge *export_one(export_draft *d, const char *op, export_edges inputs, export_attrs attrs);
/* For operators with no attributes. C leaves the order of arguments open, so nest at most one call
 * that makes a node or a constant in another. */
#define EXPORT(d, op, ...) export_one(d, op, EXPORT_IN(__VA_ARGS__), EXPORT_NO_ATTRS)

/* Starts a graph inside the current one, if any. New nodes go there until it is left, and may read
 * the edges of the graphs around it. */
export_graph *export_enter(export_draft *d, const char *name);
void export_leave(export_draft *d);
/* An If or a Loop. The second subgraph of a Loop is NULL. */
export_edge *export_nested(export_draft *d, const char *op, export_edges inputs,
                           export_graph *const subgraphs[IR_MAX_REGIONS], int output_count);
/* Of the current graph. `name` is a wish, and may be NULL. */
export_edge *export_input(export_draft *d, const ir_type *type, const char *name);

/* Takes a reference to the tensor. `name` may be NULL. */
export_edge *export_tensor(export_draft *d, rt_tensor *tensor, const char *name);
export_edge *export_scalar(export_draft *d, qcc_dtype dtype, double value);
export_edge *export_integer(export_draft *d, qcc_dtype dtype, int64_t value);
export_edge *export_ints(export_draft *d, int count, const int64_t *values);
/* A vector of one i64. */
export_edge *export_int(export_draft *d, int64_t value);

/* The type in which to compute `dtype`, since runtimes lack most operators for narrow integers. */
qcc_dtype export_working_type(qcc_dtype dtype);

/* Casting and transposing, which work on a constant at once. export_cast keeps `x` if the types are
 * the same. */
export_edge *export_cast(export_draft *d, export_edge *x, qcc_dtype from, qcc_dtype to);
export_edge *export_transposed(export_draft *d, export_edge *matrix);
export_edge *export_permuted(export_draft *d, export_edge *x, int rank, const int64_t *order);

/* ---- sizes.c: the run-time values of dimensions ---- */

/* From now on `symbol` is `size`, a vector of one i64. */
void export_bind(export_draft *d, ir_dim symbol, export_edge *size);
/* Binds `symbol` to the size of an axis. */
void export_bind_axis(export_draft *d, ir_dim symbol, export_edge *x, int axis);
export_edge *export_axis_size(export_draft *d, export_edge *x, int axis);
export_edge *export_sizes(export_draft *d, int count, const ir_dim *dims);
export_edge *export_size_scalar(export_draft *d, ir_dim dim);
export_edge *export_range(export_draft *d, ir_dim count);
export_edge *export_reshape(export_draft *d, export_edge *x, const ir_shape *shape);

/* ---- guards.c: making the export fail where the model does ---- */

/* `holds` is a bool vector of one element. A runtime's error shows the message. */
void export_require(export_draft *d, export_edge *holds, const char *message);
void export_guard(export_draft *d, const ir_guard *guard);
/* Runtimes do not check that axes of the same name have the same size. */
void export_input_guards(export_draft *d);
/* `x`, once all the current graph's checks so far have passed. */
export_edge *export_guarded(export_draft *d, export_edge *x, qcc_dtype dtype);

/* ---- names.c ---- */

/* Marks what the outputs need, and gives all that names that differ. Ports keep theirs. */
void export_settle(export_draft *d);

/* ---- encode.c ---- */

void export_encode_attr(ir_text *node, const export_attr *attr);
/* Writes a settled draft. If that would pass `most_bytes`, its weights go to PATH.data. */
qcc_status export_write(const export_draft *d, const char *path, size_t most_bytes);

#endif
