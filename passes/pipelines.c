#include "passes/pipelines.h"

// clang-format off
const pass *const pass_prepare[] = {
    &pass_inline,
    &pass_freeze,
    &pass_prune,
    &pass_fold_constants,
    &pass_cse,
    &pass_simplify,
    &pass_recognize,
    &pass_fold_batch_norm,
    NULL,
};

const pass *const pass_observe[] = {
    &pass_smooth_outliers,
    &pass_quantize_tables,
    &pass_rotate_inputs,
    &pass_round_to_int4,
    &pass_fold_int4,
    &pass_insert_observers,
    NULL,
};

const pass *const pass_convert[] = {
    &pass_bypass_unseen,
    &pass_equalize_channels,
    &pass_correct_bias,
    &pass_balance_rounding,
    &pass_insert_quant_dequant,
    &pass_fold_prepack,
    &pass_remove_observers,
    &pass_quantize_to_int16,
    &pass_quantize_attention,
    NULL,
};

const pass *const pass_adopt[] = {
    &pass_fold_prepack,
    NULL,
};

const pass *const pass_adopt_trained[] = {
    &pass_convert_fake_quantize,
    &pass_fold_int4,
    &pass_fold_prepack,
    NULL,
};

const pass *const pass_on_device[] = {
    &pass_smooth_outliers,
    &pass_quantize_tables,
    &pass_rotate_inputs,
    &pass_round_to_int4,
    &pass_fold_int4,
    &pass_prepare_on_device,
    &pass_convert_on_device,
    NULL,
};

const pass *const pass_export[] = {
    &pass_inline,
    &pass_freeze,
    &pass_carry_nan,
    &pass_restore_quant_dequant,
    NULL,
};

const pass *const pass_for_sequences[] = {
    &pass_freeze,
    &pass_find_caches,
    NULL,
};

const pass *const pass_complete[] = {
    &pass_inline,
    &pass_carry_nan,
    &pass_flush_weights,
    NULL,
};

static const pass *const plain_lowering[] = {
    &pass_inline_observers,
    &pass_freeze,
    &pass_forward_stores,
    &pass_lower,
    &pass_isolate,
    &pass_plan_memory,
    NULL,
};

static const pass *const optimized_lowering[] = {
    &pass_inline_observers,
    &pass_freeze,
    &pass_forward_stores,
    &pass_skip_padding,
    &pass_skip_unread_rows,
    &pass_join_projections,
    &pass_lower,
    &pass_cse,
    &pass_layout,
    &pass_cse,
    &pass_rematerialize,
    &pass_fuse,
    &pass_read_planes,
    &pass_transpose_operands,
    &pass_plan_memory,
    NULL,
};

static const pass *const plain_gpu_lowering[] = {
    &pass_inline_observers,
    &pass_freeze,
    &pass_forward_stores,
    &pass_lower_for_gpu,
    &pass_isolate,
    &pass_plan_memory,
    NULL,
};

static const pass *const optimized_gpu_lowering[] = {
    &pass_inline_observers,
    &pass_freeze,
    &pass_forward_stores,
    &pass_lower_for_gpu,
    &pass_cse,
    &pass_layout,
    &pass_pad_channels,
    &pass_cse,
    &pass_rematerialize,
    &pass_fuse,
    &pass_plan_memory,
    NULL,
};
// clang-format on

const pass *const *pass_lowering(int optimize, bool for_gpu)
{
    if (for_gpu)
        return optimize ? optimized_gpu_lowering : plain_gpu_lowering;
    return optimize ? optimized_lowering : plain_lowering;
}
