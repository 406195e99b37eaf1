/* Kernels read u8. So i8 activations become u8 between two flips, which meet and cancel everywhere
 * but at the edges of the model. */
#include "passes/quantize/fold/fold.h"

static bool is_flipped(const ir_value *codes)
{
    return codes->type->dtype == QCC_I8 && ir_producer(codes, &ir_op_flip_codes);
}

static ir_value *unsigned_codes(ir_builder *b, ir_value *codes, const pass_affine *q)
{
    return is_flipped(codes) ? ir_arg(codes->node, 0) : IR_BUILD(b, flip_codes, codes);
}

static bool read_signed(pass_rewriter *rw, const ir_node *n, pass_affine *as_unsigned)
{
    if (!pass_read_affine(n, as_unsigned) || as_unsigned->dtype != QCC_I8 ||
        pass_folder_knows(rw, ir_arg(n, 0)))
        return false;
    as_unsigned->dtype = QCC_U8;
    as_unsigned->zero_point += 128;
    return true;
}

static ir_value *quantize_unsigned(pass_rewriter *rw, ir_node *n)
{
    pass_affine q;
    if (!read_signed(rw, n, &q))
        return NULL;
    return IR_BUILD(rw->b, flip_codes, pass_quantize(rw->b, ir_arg(n, 0), &q));
}

static ir_value *dequantize_unsigned(pass_rewriter *rw, ir_node *n)
{
    pass_affine q;
    if (!read_signed(rw, n, &q))
        return NULL;
    return pass_dequantize(rw->b, unsigned_codes(rw->b, ir_arg(n, 0), &q), &q);
}

static ir_value *select_unsigned(pass_rewriter *rw, ir_node *n)
{
    if (!pass_selects(n) || !is_flipped(ir_arg(n, 0)))
        return NULL;
    return IR_BUILD(rw->b, flip_codes, pass_select_from(rw, n, unsigned_codes, NULL));
}

const pass_rule pass_unsigning_rules[] = {
    {&ir_op_quantize_per_tensor, quantize_unsigned},
    {&ir_op_dequantize, dequantize_unsigned},
    {NULL, select_unsigned},
    {0},
};
