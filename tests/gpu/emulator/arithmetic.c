/* The instructions that touch only a thread's own registers. */
#include "tests/gpu/emulator/block.h"

#include <math.h>
#include <string.h>

enum { A_IS_SIGNED = 1, B_IS_SIGNED = 2 };

static void read_thread_index(const emu_instruction *instruction, uint64_t *operands)
{
    operands[0] = emu_current->index;
}

static void read_block_index(const emu_instruction *instruction, uint64_t *operands)
{
    operands[0] = emu_block_index[instruction->opcode->variant];
}

/* Rounds to even and saturates. NaN gives 0. */
static void round_to_integer(const emu_instruction *instruction, uint64_t *operands)
{
    float x;
    memcpy(&x, &operands[1], sizeof x);
    double clamped = x<(double)INT32_MIN ? INT32_MIN : x>(double) INT32_MAX ? INT32_MAX : (double)x;
    operands[0] = isnan(x) ? 0 : (uint32_t)lrint(clamped);
}

/* prmt d, a, b, c: each nibble of c picks a byte of b:a, or with its top bit, that byte's sign. */
static void permute_bytes(const emu_instruction *instruction, uint64_t *operands)
{
    uint64_t source = operands[2] << 32 | (uint32_t)operands[1], result = 0;
    for (int i = 0; i < 4; i++) {
        uint64_t selector = operands[3] >> 4 * i, byte = source >> 8 * (selector & 7) & 0xFF;
        if (selector & 8)
            byte = byte & 0x80 ? 0xFF : 0;
        result |= byte << 8 * i;
    }
    operands[0] = result;
}

static int byte_of(uint64_t word, int index, bool is_signed)
{
    int byte = (int)(word >> 8 * index & 0xFF);
    return is_signed && byte >= 128 ? byte - 256 : byte;
}

static void dot_product(const emu_instruction *instruction, uint64_t *operands)
{
    int signs = instruction->opcode->variant;
    uint32_t sum = operands[3];
    for (int i = 0; i < 4; i++)
        sum += byte_of(operands[1], i, signs & A_IS_SIGNED) *
               byte_of(operands[2], i, signs & B_IS_SIGNED);
    operands[0] = sum;
}

const emu_opcode emu_arithmetic_opcodes[] = {
    {"mov.u32 %tid.x", 1, read_thread_index},
    {"mov.u32 %ctaid.x", 1, read_block_index, .variant = 0},
    {"mov.u32 %ctaid.y", 1, read_block_index, .variant = 1},
    {"cvt.rni.s32.f32", 2, round_to_integer},
    {"prmt.b32", 4, permute_bytes},
    {"dp4a.u32.u32", 4, dot_product},
    {"dp4a.s32.u32", 4, dot_product, .variant = A_IS_SIGNED},
    {"dp4a.u32.s32", 4, dot_product, .variant = B_IS_SIGNED},
    {"dp4a.s32.s32", 4, dot_product, .variant = A_IS_SIGNED | B_IS_SIGNED},
    {0},
};
