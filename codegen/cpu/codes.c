/* Writing 8-bit codes on x86. The instructions that narrow integers take two registers and
 * saturate, so four registers of floats become one of codes with a fraction of the instructions
 * that they would take one by one. */
#include "codegen/cpu/emitter.h"
#include "codegen/formula/primitives.h"

enum { MOST_REGISTERS = 4 };

bool cg_packs_codes(const cg_emitter *e, const cg_access *access)
{
    const ir_term_def *def = cg_def_of(e, access->term);
    return e->b->target->level->features & RT_AVX2 && access->writes &&
           access->memory == CG_TENSOR && def->primitive == IR_NARROW &&
           cg_varies(e, access->term) && ir_dim_is(access->view.strides[cg_last_axis(e)], 1);
}

/* ---- Finding how the codes are made ---- */

/* The pattern round(min(max(scaled, low), high)) + zero_point, where `low` gives the lowest code.
 * Saturation then replaces the max, even for NaN, and the zero point can be added in 16 bits. */
typedef struct rounding {
    ir_term scaled, high;
    int64_t zero_point;
} rounding;

/* The second operand of `term`, if the term is this primitive and that operand is a constant; else
 * NULL. */
static cg_value constant_operand(const cg_emitter *e, ir_term term, ir_primitive primitive)
{
    const ir_term_def *def = cg_def_of(e, term);
    if (def->primitive != primitive || e->k->schedule[term].pass != e->pass ||
        cg_varies(e, def->in[1]))
        return NULL;
    cg_value operand = e->scalars[def->in[1]];
    return LLVMIsAConstantInt(operand) || LLVMIsAConstantFP(operand) ? operand : NULL;
}

static bool find_rounding(const cg_emitter *e, const ir_term_def *narrow, rounding *found)
{
    ir_term code = narrow->in[0];
    cg_value zero_point = constant_operand(e, code, IR_ADD);
    found->zero_point = zero_point ? LLVMConstIntGetSExtValue(zero_point) : 0;
    const ir_term_def *round = cg_def_of(e, zero_point ? cg_def_of(e, code)->in[0] : code);
    if (round->primitive != IR_ROUND_TO_I32 || !constant_operand(e, round->in[0], IR_MIN))
        return false;
    const ir_term_def *upper = cg_def_of(e, round->in[0]);
    cg_value low = constant_operand(e, upper->in[0], IR_MAX);
    if (!low || upper->dtype != QCC_F32 || found->zero_point != (int16_t)found->zero_point)
        return false;
    found->scaled = cg_def_of(e, upper->in[0])->in[0];
    found->high = upper->in[1];
    LLVMBool is_inexact;
    return e->k->schedule[found->scaled].pass == e->pass &&
           LLVMConstRealGetDouble(low, &is_inexact) ==
               (double)(rt_dtype_min(narrow->dtype) - found->zero_point);
}

/* ---- Registers ---- */

/* The lanes of this machine's registers, which may be fewer than an emulated level's. */
static int real_lanes(const cg_builder *b)
{
    return b->target->level->lanes == 16 && b->target->needs & RT_AVX512BW ? 16 : 8;
}

/* Rounds floats to i32. Unlike LLVM's own conversion, the instruction is defined out of range,
 * where it gives the lowest integer. */
static cg_value round_register(cg_builder *b, cg_value x)
{
    const int current_rounding = 4;
    if (cg_width(x) == 8)
        return cg_intrinsic(b, "llvm.x86.avx.cvt.ps2dq.256", NULL, 0, CG_ARGS(x));
    return cg_intrinsic(b, "llvm.x86.avx512.mask.cvtps2dq.512", NULL, 0,
                        CG_ARGS(x, cg_int(cg_vector(b->i32, 16), 0), cg_int(b->i16, -1),
                                cg_int(b->i32, current_rounding)));
}

static cg_value pack(cg_builder *b, const char *name, cg_value x, cg_value y)
{
    name = ir_format(b->arena, real_lanes(b) == 8 ? "llvm.x86.avx2.%s" : "llvm.x86.avx512.%s.512",
                     name);
    return cg_intrinsic(b, name, NULL, 0, CG_ARGS(x, y));
}

/* Narrows up to four registers of i32 to one of bytes. x86's packs work within each 128 bits, so a
 * last shuffle puts the quads of codes in order. */
static cg_value pack_registers(cg_builder *b, const cg_value *x, int count, qcc_dtype dtype,
                               int64_t zero_point)
{
    int lanes = real_lanes(b), order[CG_WIDTH];
    cg_value shorts[2] = {0};
    for (int i = 0; i < count; i += 2) {
        cg_value pair = pack(b, "packssdw", x[i], x[i + 1 < count ? i + 1 : i]);
        cg_value shift = cg_int(LLVMTypeOf(pair), zero_point);
        shorts[i / 2] = !zero_point ? pair
                                    : cg_intrinsic(b, "llvm.sadd.sat", CG_TYPES(LLVMTypeOf(pair)),
                                                   CG_ARGS(pair, shift));
    }
    cg_value bytes =
        pack(b, dtype == QCC_U8 ? "packuswb" : "packsswb", shorts[0], shorts[count > 2]);
    for (int i = 0; i < lanes; i++)
        order[i] = i % (lanes / 4) * MOST_REGISTERS + i / (lanes / 4);
    cg_value quads = cg_bitcast(b, bytes, cg_vector(b->i32, lanes));
    return cg_bitcast(b, cg_shuffle(b, quads, quads, order, lanes), LLVMTypeOf(bytes));
}

/* Appends a stretch's registers of 32-bit codes to `registers`, and returns their new count. */
static int add_registers(cg_emitter *e, const ir_term_def *narrow, const rounding *r,
                         const cg_stretch *at, cg_value *registers, int count)
{
    cg_value x = cg_value_of(e, r ? r->scaled : narrow->in[0], at);
    if (r) /* This order of operands keeps NaN. */
        x = cg_primitive(e->b, IR_MIN, QCC_F32, QCC_F32,
                         (cg_value[]){cg_value_of(e, r->high, at), x});
    for (int lanes = real_lanes(e->b), first = 0; first < CG_WIDTH; first += lanes) {
        cg_value part = cg_lanes(e->b, x, first, 1, lanes);
        registers[count++] = r ? round_register(e->b, part) : part;
    }
    return count;
}

void cg_write_codes(cg_emitter *e, int access, const cg_chunk *chunk)
{
    const ir_term_def *narrow = cg_def_of(e, e->k->accesses.items[access].term);
    rounding found;
    const rounding *r = find_rounding(e, narrow, &found) ? &found : NULL;
    cg_interleave(e, r ? r->scaled : narrow->in[0], chunk);
    int together = MOST_REGISTERS * real_lanes(e->b) / CG_WIDTH;
    for (int first = 0; first < chunk->count; first += together) {
        cg_value registers[MOST_REGISTERS] = {0};
        int count = 0, codes = 0;
        for (int i = first; i < chunk->count && i < first + together; i++) {
            const cg_stretch *at = &chunk->items[i];
            count = add_registers(e, narrow, r, at, registers, count);
            codes += at->mask ? cg_known_prefix(e->b, at->mask) : CG_WIDTH;
        }
        cg_value bytes =
            pack_registers(e->b, registers, count, narrow->dtype, r ? r->zero_point : 0);
        cg_store_prefix(e->b, cg_span_of(e, access, &chunk->items[first]), bytes, codes);
    }
}
