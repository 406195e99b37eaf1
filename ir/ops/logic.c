/* Comparisons and choices. Operands broadcast as in NumPy. */
#include "ir/ops/elementwise.h"

IR_COMPARISON_OP(eq, IR_ANY_TENSOR, IR_COMMUTATIVE, "a == b.", ir_binary(f, IR_EQUAL, x[0], x[1]));
IR_COMPARISON_OP(lt, IR_NUMBERS, 0, "a < b.", ir_binary(f, IR_LESS, x[0], x[1]));
IR_COMPARISON_OP(le, IR_NUMBERS, 0, "a <= b.", ir_binary(f, IR_LESS_EQUAL, x[0], x[1]));

IR_ELEMENTWISE_OP(where, "a where the condition holds, else b.", ir_infer_elementwise, 0,
                  ir_select(f, x[0], x[1], x[2]), {"condition", IR_BOOL}, {"a", IR_ANY_TENSOR},
                  {"b", IR_ANY_TENSOR, IR_SAME});
