#include "codegen/cpu/neon.h"

#include "codegen/cpu/kernel.h"

enum { REGISTER_BITS = 128 };

bool cg_suits_neon(const cg_builder *b, cg_value x, cg_type element)
{
    return cg_is_arm(b->target->level) && LLVMTypeOf(x) == cg_vector(element, CG_WIDTH);
}

static cg_value join(cg_builder *b, cg_value low, cg_value high)
{
    int lanes[CG_WIDTH];
    for (int i = 0; i < CG_WIDTH; i++)
        lanes[i] = i;
    return cg_shuffle(b, low, high, lanes, 2 * cg_width(low));
}

/* A NEON intrinsic. LLVM does not cut the operands of a target's intrinsics into registers, so
 * `apply` does. */
typedef struct instruction {
    const char *name;
    int from_bits;
    cg_type to;
    int overloads; /* 1 if it is overloaded on the result's type, or 2 if on the operand's too. */
} instruction;

static cg_value apply(cg_builder *b, instruction in, cg_value x)
{
    int lanes = REGISTER_BITS / in.from_bits, count = CG_WIDTH / lanes;
    cg_value parts[CG_WIDTH] = {0};
    for (int i = 0; i < count; i++) {
        cg_value part = cg_lanes(b, x, i * lanes, 1, lanes);
        cg_type types[] = {cg_vector(in.to, lanes), LLVMTypeOf(part)};
        parts[i] = cg_intrinsic(b, in.name, types, in.overloads, &part, 1);
    }
    for (int gap = 1; gap < count; gap *= 2)
        for (int i = 0; i < count; i += 2 * gap)
            parts[i] = join(b, parts[i], parts[i + gap]);
    return parts[0];
}

cg_value cg_neon_round(cg_builder *b, cg_value x)
{
    return apply(
        b,
        (instruction){
            .name = "llvm.aarch64.neon.fcvtns", .from_bits = 32, .to = b->i32, .overloads = 2},
        x);
}

cg_value cg_neon_narrow(cg_builder *b, cg_value x, bool to_signed)
{
    const char *as_signed = "llvm.aarch64.neon.sqxtn", *as_unsigned = "llvm.aarch64.neon.sqxtun";
    x = apply(b, (instruction){.name = as_signed, .from_bits = 32, .to = b->i16, .overloads = 1},
              x);
    return apply(b,
                 (instruction){.name = to_signed ? as_signed : as_unsigned,
                               .from_bits = 16,
                               .to = b->i8,
                               .overloads = 1},
                 x);
}
