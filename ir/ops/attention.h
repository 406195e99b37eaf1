/* What the CPU's tiles for attention share with the ops that define it. */
#ifndef QCC_IR_OPS_ATTENTION_H
#define QCC_IR_OPS_ATTENTION_H

#include "ir/builder.h"

/* The operands of `attention`, and those of `attend`, which starts with the same three. */
enum { IR_QUERIES, IR_KEYS, IR_VALUES, IR_MASK, IR_MORE_BIAS };
enum { IR_BIAS = IR_MASK, IR_FIRST_KEY, IR_END_KEY, IR_IS_BIASED };

/* What an attention's cache holds from run to run; see runtime/sequence.h. */
typedef enum ir_keeping { IR_KEEPS_NOTHING, IR_KEEPS_TOKENS, IR_KEEPS_MEMORY } ir_keeping;

static inline bool ir_has_cache(const ir_node *attention)
{
    return ir_int_attr(attention, "keeps") != IR_KEEPS_NOTHING;
}

enum {
    IR_MOST_CACHES = 4096,
    IR_WIDEST_HEAD = 1024,
    /* The length of a query's or a key's codes, and the greatest code of a weight. */
    IR_CODE_NORM = 32766,
    /* The length of a value's codes, and the most that a query's weights sum to, in IR_CODE_NORMs.
     * Any sum of products is then under three quarters of what an i32 holds. */
    IR_VALUE_NORM = 4095,
    IR_MOST_WEIGHT = 12,
    /* A mask hides the keys that it puts this far below a query's best. Many masks add -10,000. */
    IR_HIDING_GAP = 8192,
    /* A score this far below a query's best gets no weight. Less would make subnormal numbers. */
    IR_NEGLIGIBLE_GAP = 41,
    /* Key j's weight is rounded with an offset that follows j * IR_DITHER_STEP % IR_DITHER_PERIOD.
     * The step is near the golden section, so any run of keys has its offsets evenly spread. */
    IR_DITHER_PERIOD = 256,
    IR_DITHER_STEP = 157,
};

/* Added to a sum of squares, and to the greatest weight, so that neither is 0. */
#define IR_LEAST_SQUARES 0x1p-80
#define IR_LEAST_WEIGHTS 0x1p-100

/* 2^r for r in [-0.5, 0.5], highest power first. */
extern const double ir_rough_power_of_two[4];
/* Adding this rounds to an integer n, and leaves the exponent of 2^n in the low bits. */
#define IR_EXPONENT_SHIFTER (0x1.8p23 + 127)

/* Between -0.5 and 0.5. */
static inline float ir_dither(int position)
{
    return ((float)(position * IR_DITHER_STEP % IR_DITHER_PERIOD) + 0.5F) / IR_DITHER_PERIOD - 0.5F;
}

/* How many keys come from the cache. */
ir_dim ir_past_keys(const ir_node *n);
/* [..., queries, keys], for an `attention` or an `attend`. */
ir_shape ir_scores_shape(const ir_node *n);
/* The keys from `first` up to `end`, as i32 [..., 1] for each row of a mask. */
typedef struct ir_key_range {
    ir_value *first, *end;
    ir_value *is_biased; /* Whether the mask is anything but 0 in that range. */
} ir_key_range;

/* From the first key that the mask does not hide to the last. */
ir_key_range ir_visible_keys(ir_builder *b, ir_value *mask, ir_dim keys);

#endif
