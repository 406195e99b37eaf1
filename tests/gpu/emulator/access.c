/* The instructions with which one thread reads and writes memory, or orders its accesses. */
#include "tests/gpu/emulator/block.h"
#include "tests/gpu/emulator/memory.h"

#include <inttypes.h>
#include <string.h>

static emu_allocation *find_global(cu_address address, uint32_t size, uint32_t alignment)
{
    emu_allocation *a = emu_find_allocation(address, size);
    if (!a)
        emu_violation("%u bytes at 0x%" PRIx64 " are outside every allocation", size, address);
    if (address & (alignment - 1))
        emu_violation("address 0x%" PRIx64 " is misaligned for %u bytes", address, alignment);
    return a;
}

static const uint8_t *read_global(cu_address address, uint32_t size, uint32_t alignment)
{
    const emu_allocation *a = find_global(address, size, alignment);
    if (emu_current->is_early && a->written_by_kernel)
        emu_violation("reads memory that kernels write, before griddepcontrol.wait");
    return a->bytes + (address - a->start);
}

static uint8_t *write_global(cu_address address, uint32_t size)
{
    emu_allocation *a = find_global(address, size, size);
    if (emu_current->is_early)
        emu_violation("writes global memory before griddepcontrol.wait");
    a->written_by_kernel = true;
    return a->bytes + (address - a->start);
}

/* A load or a store has one address among its operands, and the rest are registers. */
static int register_count(const emu_instruction *instruction)
{
    return instruction->operand_count - 1;
}

static uint32_t access_size(const emu_instruction *instruction)
{
    return instruction->opcode->variant;
}

static void fill_registers(const emu_instruction *instruction, uint64_t *to, const uint8_t *from)
{
    size_t count = register_count(instruction), width = access_size(instruction) / count;
    for (size_t i = 0; i < count; i++) {
        to[i] = 0;
        memcpy(&to[i], from + i * width, width);
    }
}

static void store_registers(const emu_instruction *instruction, uint8_t *to, const uint64_t *from)
{
    size_t count = register_count(instruction), width = access_size(instruction) / count;
    for (size_t i = 0; i < count; i++)
        memcpy(to + i * width, &from[i], width);
}

static void load_global(const emu_instruction *instruction, uint64_t *operands)
{
    uint32_t size = access_size(instruction);
    cu_address address = operands[register_count(instruction)];
    fill_registers(instruction, operands, read_global(address, size, size));
}

static void load_shared(const emu_instruction *instruction, uint64_t *operands)
{
    uint32_t address = operands[register_count(instruction)];
    fill_registers(instruction, operands, emu_read_shared(address, access_size(instruction)));
}

static void store_global(const emu_instruction *instruction, uint64_t *operands)
{
    store_registers(instruction, write_global(operands[0], access_size(instruction)), operands + 1);
}

static void store_shared(const emu_instruction *instruction, uint64_t *operands)
{
    uint8_t *place = emu_write_shared(operands[0], access_size(instruction));
    store_registers(instruction, place, operands + 1);
}

/* atom.cas old, [address], expected, new */
static void compare_and_swap(const emu_instruction *instruction, uint64_t *operands)
{
    uint32_t old;
    uint8_t *place = write_global(operands[1], sizeof old);
    memcpy(&old, place, sizeof old);
    if (old == (uint32_t)operands[2])
        memcpy(place, &operands[3], sizeof old);
    operands[0] = old;
}

/* cp.async [to], [from], size, source size: zeros make up for a shorter source. The opcode's
 * variant is its least size. The bytes move at once, since to look at them too soon is a violation.
 */
static void copy_async(const emu_instruction *instruction, uint64_t *operands)
{
    uint32_t size = operands[2], source_size = instruction->operand_count > 3 ? operands[3] : size;
    bool known_size = size == 4 || size == 8 || size == 16;
    if (!known_size || size < access_size(instruction) || source_size > size)
        emu_violation("cannot copy %u bytes into %u", source_size, size);
    uint8_t *place = emu_start_async_write(&emu_current->copies, operands[0], size);
    memset(place, 0, size);
    if (source_size > 0)
        memcpy(place, read_global(operands[1], source_size, size), source_size);
}

/* NOLINTBEGIN(readability-non-const-parameter): the table fixes the signature. */
static void commit_copies(const emu_instruction *instruction, uint64_t *operands)
{
    emu_current->copies.committed_groups++;
}

static void wait_for_copies(const emu_instruction *instruction, uint64_t *operands)
{
    emu_finish_async_writes(&emu_current->copies, (int)operands[0]);
}

static void fence_async_proxy(const emu_instruction *instruction, uint64_t *operands)
{
    emu_fence_async_proxy();
}

static void wait_for_previous_kernel(const emu_instruction *instruction, uint64_t *operands)
{
    emu_current->is_early = false;
}

static void do_nothing(const emu_instruction *instruction, uint64_t *operands)
{
}
/* NOLINTEND(readability-non-const-parameter) */

/* The variant is the number of bytes moved. */
/* clang-format off */
#define EACH_WIDTH(name, function)                \
    {name ".u8", 2, function, .variant = 1},      \
    {name ".u16", 2, function, .variant = 2},     \
    {name ".b32", 2, function, .variant = 4},     \
    {name ".b64", 2, function, .variant = 8},     \
    {name ".v2.b32", 3, function, .variant = 8},  \
    {name ".v4.b32", 5, function, .variant = 16}
/* clang-format on */

const emu_opcode emu_access_opcodes[] = {
    EACH_WIDTH("ld.global", load_global),
    EACH_WIDTH("st.global", store_global),
    EACH_WIDTH("ld.shared", load_shared),
    EACH_WIDTH("st.shared", store_shared),
    {"atom.global.cas.b32", 4, compare_and_swap},
    {"prefetch.global.L2", 1, do_nothing},
    {"cp.async.ca.shared.global", 3, copy_async, .variant = 4},
    {"cp.async.ca.shared.global", 4, copy_async, .variant = 4},
    {"cp.async.cg.shared.global", 3, copy_async, .variant = 16},
    {"cp.async.cg.shared.global", 4, copy_async, .variant = 16},
    {"cp.async.commit_group", 0, commit_copies},
    {"cp.async.wait_group", 1, wait_for_copies},
    {"fence.proxy.async.shared::cta", 0, fence_async_proxy},
    {"griddepcontrol.wait", 0, wait_for_previous_kernel},
    {"griddepcontrol.launch_dependents", 0, do_nothing},
    {0},
};
