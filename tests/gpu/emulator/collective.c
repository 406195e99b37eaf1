/* The instructions that a warp's lanes execute together: barriers, shuffles and the tensor cores'.
 *
 * A matrix is spread over a warp as 8 x 8 tiles. Lanes 4r to 4r + 3, a quad, hold row r of a tile,
 * and each of them holds a quarter of that row. */
#include "tests/gpu/emulator/block.h"
#include "tests/gpu/emulator/memory.h"

#include <string.h>

enum {
    QUAD = 4,
    TILE_ROWS = 8,
    CHUNK = 16,     /* the bytes in a row of a tile of A or B */
    DEPTH = 32,     /* K: the products in each sum */
    WARP_ROWS = 16, /* of A, for one warp */
    MAX_COLUMNS = 256,
    WARPS_IN_GROUP = 4,
};

enum { BUTTERFLY, BY_INDEX };

static void arrive_at_barrier(emu_warp *warp)
{
    if (emu_current->operands[0] != 0)
        emu_violation("only barrier 0 is emulated");
    warp->at_barrier = true;
}

/* shfl result, value, lane, 31, -1 */
static void shuffle(emu_warp *warp)
{
    if (emu_current->operands[3] != EMU_LANES - 1 ||
        (uint32_t)emu_current->operands[4] != UINT32_MAX)
        emu_violation("only shuffles of a whole warp are emulated");
    for (unsigned lane = 0; lane < EMU_LANES; lane++) {
        uint64_t *own = warp->lanes[lane].operands;
        if (!own)
            continue;
        uint64_t source = warp->instruction->opcode->variant == BUTTERFLY ? lane ^ own[2] : own[2];
        const uint64_t *other = warp->lanes[source % EMU_LANES].operands;
        own[0] = other ? other[1] : EMU_JUNK_WORD;
    }
}

static void require_all_lanes(emu_warp *warp)
{
    for (int lane = 0; lane < EMU_LANES; lane++)
        if (!warp->lanes[lane].operands)
            emu_violation("needs the whole warp, but lane %d is not running", lane);
}

/* ldmatrix {4 tiles}, [row]: lane 8t + r gives the address of row r of tile t. */
static void load_matrices(emu_warp *warp)
{
    require_all_lanes(warp);
    for (int lane = 0; lane < EMU_LANES; lane++) {
        int tile = lane / TILE_ROWS, row = lane % TILE_ROWS;
        uint32_t quarters[QUAD];
        emu_current = &warp->lanes[lane];
        memcpy(quarters, emu_read_shared_as_warp(emu_current->operands[4], CHUNK), CHUNK);
        for (int i = 0; i < QUAD; i++)
            warp->lanes[row * QUAD + i].operands[tile] = quarters[i];
    }
}

/* A warp's operands, widened so that the compiler can vectorize their dot products. */
typedef struct {
    int16_t a[WARP_ROWS][DEPTH];
    int16_t b[MAX_COLUMNS][DEPTH];
} factors;

static void widen_unsigned(int16_t *restrict to, const uint8_t *restrict from)
{
    for (int k = 0; k < DEPTH; k++)
        to[k] = from[k];
}

static void widen_signed(int16_t *restrict to, const uint8_t *restrict from)
{
    for (int k = 0; k < DEPTH; k++)
        to[k] = (int16_t)((from[k] ^ 0x80) - 0x80);
}

static int32_t dot(const int16_t *a, const int16_t *b)
{
    int32_t sum = 0;
    for (int k = 0; k < DEPTH; k++)
        sum += a[k] * b[k];
    return sum;
}

/* Sets each lane's first `count` operands to the product, plus its operands from `addends` on.
 * They come in fours: two neighboring columns of a tile, then the same of the tile below it. */
static void accumulate(emu_warp *warp, const factors *f, int count, int addends)
{
    for (int lane = 0; lane < EMU_LANES; lane++) {
        uint64_t *operands = warp->lanes[lane].operands;
        for (int i = 0; i < count; i++) {
            int row = lane / QUAD + (i & 2 ? TILE_ROWS : 0);
            int column = i / 4 * 8 + lane % QUAD * 2 + i % 2;
            operands[i] = (uint32_t)(operands[addends + i] + dot(f->a[row], f->b[column]));
        }
    }
}

/* Collects a row from its quad. Its two chunks are in the operands `left` and `right`. */
static void gather_row(uint8_t *to, const emu_warp *warp, int row, int left, int right)
{
    for (size_t i = 0; i < QUAD; i++) {
        const uint64_t *operands = warp->lanes[(size_t)row * QUAD + i].operands;
        memcpy(to + 4 * i, &operands[left], 4);
        memcpy(to + CHUNK + 4 * i, &operands[right], 4);
    }
}

/* mma {4 of D}, {4 of A}, {2 of B}, {4 of C} */
static void multiply_registers(emu_warp *warp)
{
    enum { A_TOP_LEFT = 4, A_BOTTOM_LEFT, A_TOP_RIGHT, A_BOTTOM_RIGHT, B_LEFT, B_RIGHT, ADDENDS };
    require_all_lanes(warp);
    factors f;
    uint8_t bytes[DEPTH];
    for (int row = 0; row < TILE_ROWS; row++) {
        gather_row(bytes, warp, row, A_TOP_LEFT, A_TOP_RIGHT);
        widen_unsigned(f.a[row], bytes);
        gather_row(bytes, warp, row, A_BOTTOM_LEFT, A_BOTTOM_RIGHT);
        widen_unsigned(f.a[TILE_ROWS + row], bytes);
        gather_row(bytes, warp, row, B_LEFT, B_RIGHT);
        widen_signed(f.b[row], bytes);
    }
    accumulate(warp, &f, 4, ADDENDS);
}

/* A K-major matrix in shared memory, as a wgmma descriptor gives it. */
typedef struct {
    uint32_t start;
    uint32_t row_stride;  /* the width of the swizzle */
    uint32_t tile_stride; /* from one group of 8 rows to the next */
} shared_matrix;

static shared_matrix decode_descriptor(const emu_warp *warp, int position)
{
    static const uint32_t swizzle_widths[] = {0, 128, 64, 32};
    uint64_t descriptor = warp->lanes[0].operands[position];
    for (int lane = 1; lane < EMU_LANES; lane++)
        if (warp->lanes[lane].operands[position] != descriptor)
            emu_violation("lanes 0 and %d give different descriptors", lane);
    uint32_t swizzle_width = swizzle_widths[descriptor >> 62], base_offset = descriptor >> 49 & 7;
    if (!swizzle_width || base_offset)
        emu_violation("only swizzled matrices with no base offset are emulated");
    return (shared_matrix){
        .start = (descriptor & 0x3FFF) * CHUNK,
        .row_stride = swizzle_width,
        .tile_stride = (descriptor >> 32 & 0x3FFF) * CHUNK,
    };
}

/* The swizzle XORs the index of a chunk with the index of the 128-byte line that it lies in. */
static void fetch_row(uint8_t *to, emu_warp *warp, const shared_matrix *m, int row)
{
    uint32_t start = m->start + row / TILE_ROWS * m->tile_stride + row % TILE_ROWS * m->row_stride;
    for (int k = 0; k < DEPTH; k += CHUNK) {
        uint32_t address = start + k, flip = address / 128 * CHUNK & (m->row_stride - 1);
        memcpy(to + k, emu_start_async_read(&warp->matrix_reads, address ^ flip, CHUNK), CHUNK);
    }
}

/* wgmma {N / 2 of D}, A's descriptor, B's descriptor, whether to add D. Each warp of a group of
 * four has 16 of A's 64 rows. */
static void multiply_shared(emu_warp *warp)
{
    require_all_lanes(warp);
    int count = warp->instruction->operand_count - 3;
    shared_matrix a = decode_descriptor(warp, count), b = decode_descriptor(warp, count + 1);
    factors f;
    uint8_t bytes[DEPTH];
    for (int row = 0; row < WARP_ROWS; row++) {
        fetch_row(bytes, warp, &a, warp->index % WARPS_IN_GROUP * WARP_ROWS + row);
        widen_unsigned(f.a[row], bytes);
    }
    for (int column = 0; column < 2 * count; column++) {
        fetch_row(bytes, warp, &b, column);
        widen_signed(f.b[column], bytes);
    }
    if (!emu_current->operands[count + 2])
        for (int lane = 0; lane < EMU_LANES; lane++)
            memset(warp->lanes[lane].operands, 0, count * sizeof(uint64_t));
    accumulate(warp, &f, count, 0);
}

static void commit_products(emu_warp *warp)
{
    warp->matrix_reads.committed_groups++;
}

static void wait_for_products(emu_warp *warp)
{
    emu_finish_async_reads(&warp->matrix_reads, (int)emu_current->operands[0]);
}

const emu_opcode emu_wgmma_opcode = {"wgmma.mma_async.sync.aligned", .run_warp = multiply_shared};

const emu_opcode emu_collective_opcodes[] = {
    {"bar.sync", 1, .run_warp = arrive_at_barrier},
    {"shfl.sync.bfly.b32", 5, .run_warp = shuffle, .variant = BUTTERFLY},
    {"shfl.sync.idx.b32", 5, .run_warp = shuffle, .variant = BY_INDEX},
    {"ldmatrix.sync.aligned.m8n8.x4.shared.b16", 5, .run_warp = load_matrices},
    {"mma.sync.aligned.m16n8k32.row.col.s32.u8.s8.s32", 14, .run_warp = multiply_registers},
    {"wgmma.fence.sync.aligned", 0, .run_warp = require_all_lanes},
    {"wgmma.commit_group.sync.aligned", 0, .run_warp = commit_products},
    {"wgmma.wait_group.sync.aligned", 1, .run_warp = wait_for_products},
    {0},
};
