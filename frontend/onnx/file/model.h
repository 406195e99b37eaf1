/* An ONNX file, decoded. The elements of its tensors stay in the file. */
#ifndef QCC_FRONTEND_ONNX_FILE_MODEL_H
#define QCC_FRONTEND_ONNX_FILE_MODEL_H

#include "frontend/files/reader.h"
#include "ir/context.h"
#include "ir/support/text.h"

/* The deepest nesting of subgraphs and of calls to local functions. */
enum { ONNX_MAX_NESTING = 64 };
/* The most of one node or function. They are searched in turn. */
enum { ONNX_MOST_ATTRIBUTES = 256 };

/* ONNX's number for where a tensor's elements lie, if that is another file. */
enum { ONNX_EXTERNAL = 1 };

/* ONNX's numbers for the element types that qcc reads. */
enum {
    ONNX_FLOAT = 1,
    ONNX_UINT8 = 2,
    ONNX_INT8 = 3,
    ONNX_UINT16 = 4,
    ONNX_INT16 = 5,
    ONNX_INT32 = 6,
    ONNX_INT64 = 7,
    ONNX_BOOL = 9,
    ONNX_FLOAT16 = 10,
    ONNX_DOUBLE = 11,
    ONNX_UINT32 = 12,
    ONNX_UINT64 = 13,
    ONNX_BFLOAT16 = 16,
    ONNX_UINT4 = 21,
    ONNX_INT4 = 22,
};

/* ONNX's numbers for the kinds of attribute that qcc reads. */
typedef enum onnx_kind {
    ONNX_A_FLOAT = 1,
    ONNX_AN_INT = 2,
    ONNX_A_STRING = 3,
    ONNX_A_TENSOR = 4,
    ONNX_A_GRAPH = 5,
    ONNX_FLOATS = 6,
    ONNX_INTS = 7,
    ONNX_STRINGS = 8,
} onnx_kind;

typedef struct onnx_graph onnx_graph;
typedef IR_LIST(const char *) onnx_names;
typedef IR_LIST(int64_t) onnx_ints;
typedef IR_LIST(float) onnx_floats;

typedef struct onnx_bytes {
    size_t offset, size; /* In the file, */
    ir_text joined;      /* unless the data came in several pieces, and is here. */
} onnx_bytes;

typedef struct onnx_tensor {
    const char *name;
    int element;
    onnx_ints dims;
    onnx_bytes raw;     /* Little-endian elements, */
    onnx_bytes varints; /* or one varint for each, */
    bool is_external;   /* or a part of another file. */
    bool is_sparse;
    const char *location, *offset, *length;
    onnx_names strings; /* The elements of a tensor of strings. */
} onnx_tensor;
typedef IR_LIST(onnx_tensor *) onnx_tensors;

typedef struct onnx_attribute {
    const char *name;
    const char *reference; /* The attribute of the enclosing function that gives the value. */
    int kind;              /* 0 with a reference. */
    int64_t integer;
    float real;
    const char *text;
    onnx_ints integers;
    onnx_floats reals;
    onnx_names texts;
    onnx_tensor *tensor;
    onnx_graph *graph;
} onnx_attribute;
typedef IR_LIST(onnx_attribute) onnx_attributes;

typedef struct onnx_node {
    const char *name; /* The node's own, else its first output's; but see onnx_node_name. */
    const char *scopes, *rewrites; /* From the metadata of PyTorch's exporter. */
    const char *op_type, *domain, *overload;
    onnx_names inputs, outputs; /* An empty name is one left out. */
    onnx_attributes attributes;
    int position; /* In the file's list. */

    /* Set by onnx_schedule. */
    onnx_names reads; /* The node's inputs, and what its subgraphs capture. */
    bool is_needed;
} onnx_node;
typedef IR_LIST(onnx_node *) onnx_nodes;

typedef struct onnx_dimension {
    int64_t size; /* Negative if it is not fixed. */
    const char *symbol;
} onnx_dimension;
typedef IR_LIST(onnx_dimension) onnx_dimensions;

/* An input or output of a graph. Those of a function have only a name. */
typedef struct onnx_port {
    const char *name;
    bool is_tensor, has_shape;
    int element;
    onnx_dimensions dimensions;
} onnx_port;
typedef IR_LIST(onnx_port) onnx_ports;

/* What a graph knows of one name. */
typedef struct onnx_edge {
    int index;
    int reader_count; /* The graph's outputs count as readers. */
    onnx_node *producer;
    const onnx_tensor *initializer;
    const onnx_port *declaration; /* The value's type, if the file gives one. */
} onnx_edge;

struct onnx_graph {
    const char *name, *description;
    onnx_nodes nodes;
    onnx_tensors initializers;
    onnx_ports inputs, outputs, inner_values;

    /* Set by onnx_schedule. */
    ir_table edges;      /* By name. */
    onnx_names captures; /* The names that it reads but does not define. */
};

typedef struct onnx_function {
    const char *name, *domain, *overload;
    onnx_graph body;
    onnx_attributes defaults;
    ir_table opsets;
    size_t size; /* In the file. */
} onnx_function;
typedef IR_LIST(onnx_function *) onnx_functions;

/* A file in which weights stay after the import. */
typedef struct onnx_open_file {
    const fe_reader *original;
    fe_reader *lasting;
} onnx_open_file;

typedef struct onnx_model {
    ir_context *ctx;
    ir_arena *arena; /* Lasts as long as the import. */
    ir_loc loc;
    fe_reader *file;
    ir_table data_files; /* The readers of external data, by location. */
    IR_LIST(onnx_open_file) open_files;

    const char *producer, *domain, *description;
    int64_t version;
    onnx_names metadata; /* Keys and values in turn. */
    onnx_graph *graph;
    bool is_cut;     /* See frontend/onnx/cut.h. */
    ir_table opsets; /* Versions, by domain. */
    onnx_functions functions;
    ir_table function_index;
} onnx_model;

#define onnx_bad_model(model, ...) ir_fail((model)->ctx, QCC_BAD_MODEL, (model)->loc, __VA_ARGS__)
#define onnx_unsupported(model, ...) \
    ir_fail((model)->ctx, QCC_UNSUPPORTED, (model)->loc, __VA_ARGS__)

/* Fills in a model whose first three fields are set. No name in it is NULL, but a function body's.
 */
qcc_status onnx_decode(onnx_model *model);

/* The version that `opsets` gives a domain, else the model's own; 0 if neither does. */
int64_t onnx_opset(const onnx_model *model, const ir_table *opsets, const char *domain);
void onnx_add_function(onnx_model *model, onnx_function *f);
/* The local function that a node calls, or NULL. */
const onnx_function *onnx_callee(const onnx_model *model, const onnx_node *node);
const onnx_attribute *onnx_find_attribute(const onnx_attributes *attributes, const char *name);

#endif
