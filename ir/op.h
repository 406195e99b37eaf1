/* An op is one record. The parser, printer, verifier, interpreter, passes and code generator all
 * read it, and know few ops by name. */
#ifndef QCC_IR_OP_H
#define QCC_IR_OP_H

#include "ir/graph.h"
#include "runtime/routines.h"

typedef struct ir_builder ir_builder;
typedef struct ir_evaluation ir_evaluation;
typedef struct ir_formula ir_formula;
typedef struct ir_view ir_view;
typedef int ir_term;

/* Sets of what an operand may be. */
enum {
    IR_F32 = 1 << QCC_F32,
    IR_I8 = 1 << QCC_I8,
    IR_U8 = 1 << QCC_U8,
    IR_I32 = 1 << QCC_I32,
    IR_I64 = 1 << QCC_I64,
    IR_BOOL = 1 << QCC_BOOL,
    IR_F64 = 1 << QCC_F64,
    IR_SHORTS = 1 << QCC_I16 | 1 << QCC_U16,
    IR_RARE_INTEGERS = IR_SHORTS | 1 << QCC_U32 | 1 << QCC_U64,
    IR_A_PACKED = 1 << RT_DTYPE_COUNT,
    IR_A_MODULE = IR_A_PACKED << 1,
    IR_BYTES = IR_I8 | IR_U8,
    IR_INDICES = IR_I32 | IR_I64,
    IR_COMMON_INTEGERS = IR_BYTES | IR_INDICES,
    IR_INTEGERS = IR_COMMON_INTEGERS | IR_RARE_INTEGERS,
    IR_FLOATS = IR_F32 | IR_F64,
    IR_NUMBERS = IR_FLOATS | IR_INTEGERS,
    IR_ANY_TENSOR = IR_NUMBERS | IR_BOOL,
    IR_ANY_DATA = IR_ANY_TENSOR | IR_A_PACKED,
};

typedef enum ir_operand_flags {
    IR_OPTIONAL = 1 << 0, /* May be left out, with all that follow it. */
    IR_VARIADIC = 1 << 1, /* May be repeated. */
    IR_SAME = 1 << 2,     /* Has the element type of the operand before it. */
    IR_INDEXED = 1 << 3,  /* The formula reads it with ir_load, not at the result's position. */
    /* What a kernel needs of the operand's strides. A copy is made where they fall short. */
    IR_DENSE = 1 << 4,      /* No gaps at all. */
    IR_DENSE_ROWS = 1 << 5, /* None along the last axis. */
    IR_MATRIX = 1 << 6,     /* Dense rows, all the same distance apart. */
} ir_operand_flags;

typedef struct ir_operand {
    const char *name;
    unsigned accepts;
    unsigned flags;
} ir_operand;

typedef enum ir_traits {
    IR_EFFECT = 1 << 0,      /* Must stay even if nothing uses its results. */
    IR_STATEFUL = 1 << 1,    /* Reads or writes attributes, so is neither folded nor merged. */
    IR_ELEMENTWISE = 1 << 2, /* Each result element depends on its broadcast operands alone. */
    IR_COMMUTATIVE = 1 << 3,
    /* Sums products in tiles; elementwise work may follow in its kernel. */
    IR_CONTRACTION = 1 << 4,
    IR_MOVES_DATA = 1 << 5, /* Only rearranges the elements of its data operands. */
    IR_QUANTIZED = 1 << 6,  /* A model that has the op is quantized already. */
    IR_UNORDERED = 1 << 7,  /* The order of its first operand's elements does not matter. */
    IR_BINDS = 1 << 8,      /* Defines the symbols in its attribute `binds`. */
    IR_SETTABLE = 1 << 9,   /* An option may yet change the result, so it is not folded. */
    /* Only lowering makes the op, so no saved model holds it, and any release may change it. */
    IR_INTERNAL = 1 << 10,
} ir_traits;

/* What static quantization does with an op; see passes/quantize/choose/roles.h. */
typedef enum ir_role {
    IR_STAYS_FLOAT,
    IR_WEIGHTED,   /* A layer: its first two operands are an input and a weight. */
    IR_ACTIVATION, /* A function of its first operand, which a layer's kernel applies in float. */
    IR_FIXED_QPARAMS, /* An activation whose range is known without observing. */
    IR_COMBINES,      /* Like an activation, but any operand may vary. */
    IR_AVERAGES,      /* Sums codes. */
    IR_KEEPS_QPARAMS, /* Selects among the codes of its first operand. */
    IR_JOINS,         /* Selects among the codes of all its operands. */
} ir_role;

enum { IR_MAX_OPERANDS = 8, IR_MAX_ATTRS = 9, IR_MAX_EXPANDED_RESULTS = 4 };

struct ir_op {
    const char *name;
    const char *doc;
    ir_operand operands[IR_MAX_OPERANDS];
    ir_attr attrs[IR_MAX_ATTRS];
    unsigned traits;
    ir_role role;

    /* Checks the node and gives it its results and guards; see ir/infer.h. The operands' number
     * and element types have been checked. It may normalize attributes, such as a negative axis. */
    qcc_status (*infer)(ir_node *n);

    /* The meaning of an op is given once, by one of five fields: `formula`, `expand`, `view`,
     * `eval` or `routine`. All but `eval` serve both the interpreter and the code generator, which
     * is why the two agree to the bit. */

    /* One element of result `y`, from the operands' elements `x`; see ir/formula/formula.h. */
    ir_term (*formula)(ir_formula *f, const ir_value *y, const ir_term *x);
    /* Results `y` built from operands `x` with simpler ops. An omitted operand is NULL. */
    void (*expand)(ir_builder *b, const ir_node *n, ir_value *const *x, ir_value **y);
    /* If set, `expand` is only for the nodes that this picks, and `eval` is for the rest. */
    bool (*expands)(const ir_node *n);
    /* Turns a view of the operand into one of the result, if strides can; see ir/view.h. */
    bool (*view)(const ir_node *n, ir_view *view);
    /* A plain loop for the interpreter; see ir/interpreter/interpret.h. The op has a generator of
     * its own. */
    qcc_status (*eval)(ir_evaluation *e);
    /* In place of a generator: what `eval` calls, and compiled code too. */
    rt_routine routine;
};

#define IR_OP(name) extern const ir_op ir_op_##name;
#include "ir/ops.def"
#undef IR_OP

/* All ops, ending with NULL. */
extern const ir_op *const ir_ops[];
const ir_op *ir_find_op(const char *name);

int ir_attr_count(const ir_op *op);
/* -1 if the op has no such attribute. */
int ir_attr_index(const ir_op *op, const char *name);
/* What the op declares for an operand at `index`, or NULL. */
const ir_operand *ir_operand_at(const ir_op *op, int index);
/* Such as "f32, i32 or i64". */
void ir_put_accepted(ir_text *text, unsigned accepts);

static inline bool ir_has(const ir_node *n, unsigned traits)
{
    return (n->op->traits & traits) != 0;
}

/* The symbols that the node defines, from values, for all that follows it. */
static inline const ir_attr *ir_binds(const ir_node *n)
{
    static const ir_attr none = {0};
    return ir_has(n, IR_BINDS) ? ir_attr_of(n, "binds") : &none;
}

/* Whether the node stands for its op's `expand`. */
static inline bool ir_expands(const ir_node *n)
{
    return n->op->expand && (!n->op->expands || n->op->expands(n));
}

#endif
