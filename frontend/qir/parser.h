/* What the parts of the QIR parser share.
 *
 * A file is read twice. The first pass declares every member and skips the methods' bodies. The
 * second parses those, each callee before its caller, whose types depend on its results. */
#ifndef QCC_FRONTEND_QIR_PARSER_H
#define QCC_FRONTEND_QIR_PARSER_H

#include "frontend/qir/lexer.h"
#include "frontend/safetensors/safetensors.h"
#include "ir/builder.h"
#include "ir/module.h"

/* A type as it is written, to be checked against the inferred one. */
typedef struct qir_written_type {
    const ir_type *type;
    ir_loc loc;
} qir_written_type;
typedef IR_LIST(qir_written_type) qir_written_types;

/* What the first pass notes about a method for the second. */
typedef struct qir_method {
    ir_method *method;
    qir_token body;
    bool declares_results;
    qir_written_types results;
    enum { QIR_WAITING, QIR_IN_PROGRESS, QIR_DEFINED } state;
    int height; /* The length of its longest chain of calls. */
} qir_method;

typedef struct qir_parser {
    qir_lexer *in;
    const char *weights_file, *weights_id; /* As written; may be NULL. */
    ir_loc weights_loc;
    fe_safetensors *weights;       /* Opened on first need. */
    ir_table methods;              /* From each ir_method, by address, to its qir_method. */
    IR_LIST(qir_method *) callers; /* The methods being parsed, outermost first. */
} qir_parser;

/* ---- types.c. After a failure these return something harmless. ---- */

ir_dim qir_parse_dim(qir_lexer *in);
qcc_dtype qir_parse_dtype(qir_lexer *in);
qir_written_type qir_parse_type(qir_lexer *in);
/* Fails unless each of `values` fits its type. `subject` and `loc` describe the whole list. */
void qir_check_types(qir_lexer *in, qir_written_types types, ir_values values, const char *subject,
                     ir_loc loc);

/* ---- tensors.c ---- */

/* A tensor that has been read but not made, because its type may follow it. */
typedef struct qir_tensor {
    qir_token start;
    const char *key;          /* In weights("key"); it lives in the context. */
    struct qir_tensor *parts; /* In packed(...). */
    qcc_dtype dtype;          /* The rest is what a literal's spelling suggests. */
    int rank;
    int64_t dims[QCC_MAX_RANK];
    bool is_constant; /* Unlike an attribute, it may stay in the weights file as a lazy tensor. */
} qir_tensor;

qir_tensor qir_parse_tensor(qir_lexer *in);
/* `type` may be NULL, to infer it. The lexer's arena has a reference to the result, which is NULL
 * after a failure. */
rt_tensor *qir_make_tensor(qir_parser *p, const qir_tensor *tensor, const ir_type *type);

/* ---- attrs.c ---- */

typedef struct qir_attrs {
    int count;
    ir_attr items[IR_MAX_ATTRS];
} qir_attrs;

/* Adds the attributes in `{name = value, ...}`, if such a list comes next. */
void qir_parse_attrs(qir_lexer *in, const ir_op *op, qir_attrs *attrs);

/* ---- nodes.c ---- */

/* Parses `{ nodes }` into a graph that has only its parameters. */
void qir_parse_body(qir_parser *p, ir_graph *graph);

/* ---- methods.c ---- */

/* The first pass over a method, from after its name. */
void qir_declare_method(qir_parser *p, ir_method *method);
/* The second, unless it has been made. `loc` is the place that needs the method. */
void qir_define_method(qir_parser *p, const ir_method *method, ir_loc loc);

#endif
