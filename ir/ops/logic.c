/* Comparisons and choices. Operands broadcast as in NumPy. */
#include "ir/ops/elementwise.h"

#include <math.h>

IR_COMPARISON_OP(eq, IR_ANY_TENSOR, IR_COMMUTATIVE, "a == b.", ir_binary(f, IR_EQUAL, x[0], x[1]));
IR_COMPARISON_OP(ne, IR_ANY_TENSOR, IR_COMMUTATIVE, "a != b.",
                 ir_not(f, ir_binary(f, IR_EQUAL, x[0], x[1])));
IR_COMPARISON_OP(lt, IR_NUMBERS, 0, "a < b.", ir_binary(f, IR_LESS, x[0], x[1]));
IR_COMPARISON_OP(le, IR_NUMBERS, 0, "a <= b.", ir_binary(f, IR_LESS_EQUAL, x[0], x[1]));
IR_COMPARISON_OP(gt, IR_NUMBERS, 0, "a > b.", ir_binary(f, IR_LESS, x[1], x[0]));
IR_COMPARISON_OP(ge, IR_NUMBERS, 0, "a >= b.", ir_binary(f, IR_LESS_EQUAL, x[1], x[0]));

IR_ELEMENTWISE_OP(isnan, "Whether x is NaN.", ir_infer_predicate, 0, ir_is_nan(f, x[0]),
                  {"x", IR_FLOATS});
IR_ELEMENTWISE_OP(isinf, "Whether x is infinite, of either sign.", ir_infer_predicate, 0,
                  ir_with(f, IR_EQUAL, ir_unary(f, IR_ABS, x[0]), INFINITY), {"x", IR_FLOATS});

IR_BINARY_OP(logical_and, IR_BOOL, IR_COMMUTATIVE, "Whether both hold.",
             ir_binary(f, IR_AND, x[0], x[1]));
IR_BINARY_OP(logical_or, IR_BOOL, IR_COMMUTATIVE, "Whether either holds.",
             ir_binary(f, IR_OR, x[0], x[1]));
IR_BINARY_OP(logical_xor, IR_BOOL, IR_COMMUTATIVE, "Whether just one holds.",
             ir_binary(f, IR_XOR, x[0], x[1]));
IR_UNARY_OP(logical_not, IR_BOOL, "The opposite.", ir_not(f, x[0]));

IR_ELEMENTWISE_OP(where, "a where the condition holds, else b.", ir_infer_elementwise, 0,
                  ir_select(f, x[0], x[1], x[2]), {"condition", IR_BOOL}, {"a", IR_ANY_TENSOR},
                  {"b", IR_ANY_TENSOR, IR_SAME});
