#include "codegen/cuda/ptx.h"

#include <string.h>

enum { MOST_OPERANDS = 136, SHARED_SPACE = 3, SHARED_ALIGNMENT = 1024 };

/* The operands of one instruction. In its text, $0 is the first result, and inputs follow those. */
typedef struct operands {
    cg_value *results; /* The result words. One that is not NULL on entry is an input too. */
    int result_count;
    const cg_value *inputs;
    int input_count;
    cg_value when;
    bool is_pure; /* Whether LLVM may move or drop the instruction. */
} operands;

static const char *register_class(const cg_builder *b, cg_value value)
{
    cg_type type = LLVMTypeOf(value);
    return type == b->i1 ? "b" : type == b->i64 ? "l" : type == b->f32 ? "f" : "r";
}

static cg_type result_type(const cg_builder *b, int count)
{
    cg_type words[MOST_OPERANDS];
    for (int i = 0; i < count; i++)
        words[i] = b->i32;
    if (count > 1)
        return LLVMStructTypeInContext(b->llvm, words, (unsigned)count, false);
    return count ? b->i32 : LLVMVoidTypeInContext(b->llvm);
}

/* Lists the call's arguments, and returns their number. */
static int constrain(const cg_builder *b, const operands *o, cg_value *args, ir_text *constraints)
{
    int count = 0;
    for (int i = 0; i < o->result_count; i++)
        ir_puts(constraints, ",=r");
    for (int i = 0; i < o->input_count + (o->when != NULL); i++) {
        args[count] = i < o->input_count ? o->inputs[i] : o->when;
        ir_printf(constraints, ",%s", register_class(b, args[count++]));
    }
    for (int i = 0; i < o->result_count; i++)
        if (o->results[i]) {
            args[count++] = o->results[i];
            ir_printf(constraints, ",%d", i);
        }
    return count;
}

static void emit(cg_builder *b, const char *instruction, operands o)
{
    ir_text constraints = {b->arena};
    cg_value args[MOST_OPERANDS];
    cg_type types[MOST_OPERANDS];
    int count = constrain(b, &o, args, &constraints);
    for (int i = 0; i < count; i++)
        types[i] = LLVMTypeOf(args[i]);
    const char *text =
        o.when ? ir_format(b->arena, "@$%d %s;", o.result_count + o.input_count, instruction)
               : ir_format(b->arena, "%s;", instruction);
    const char *list = ir_string(&constraints) + (constraints.size > 0);
    cg_type type = LLVMFunctionType(result_type(b, o.result_count), types, (unsigned)count, false);
    cg_value code = LLVMGetInlineAsm(type, text, strlen(text), list, strlen(list), !o.is_pure,
                                     false, LLVMInlineAsmDialectATT, false);
    cg_value call = LLVMBuildCall2(b->ir, type, code, args, (unsigned)count, "");
    if (!o.is_pure) /* Without this, LLVM could give each side of a branch its own barrier. */
        LLVMAddCallSiteAttribute(call, (LLVMAttributeIndex)LLVMAttributeFunctionIndex,
                                 cg_attribute(b, "convergent"));
    for (int i = 0; i < o.result_count; i++)
        o.results[i] =
            o.result_count == 1 ? call : LLVMBuildExtractValue(b->ir, call, (unsigned)i, "");
}

static cg_value compute(cg_builder *b, const char *instruction, const cg_value *inputs, int count)
{
    cg_value result = NULL;
    emit(b, instruction,
         (operands){.results = &result,
                    .result_count = 1,
                    .inputs = inputs,
                    .input_count = count,
                    .is_pure = true});
    return result;
}

/* A list of operands, such as "{$2, $3}"; or just "$2". */
static const char *register_list(const cg_builder *b, int first, int count)
{
    ir_text list = {b->arena};
    for (int i = 0; i < count; i++)
        ir_printf(&list, "%s$%d", i ? ", " : "", first + i);
    return count > 1 ? ir_format(b->arena, "{%s}", ir_string(&list)) : ir_string(&list);
}

cg_value ptx_thread_number(cg_builder *b)
{
    return compute(b, "mov.u32 $0, %tid.x", NULL, 0);
}

cg_value ptx_block_number(cg_builder *b)
{
    return compute(b, "mov.u32 $0, %ctaid.x", NULL, 0);
}

cg_value ptx_shared_memory(cg_builder *b)
{
    cg_value memory = LLVMGetNamedGlobal(b->module, "shared");
    if (!memory) {
        memory = LLVMAddGlobalInAddressSpace(b->module, LLVMArrayType2(b->i8, 0), "shared",
                                             SHARED_SPACE);
        LLVMSetAlignment(memory, SHARED_ALIGNMENT);
    }
    return LLVMConstPtrToInt(memory, b->i32);
}

/* ---- Memory ---- */

static int words_in(int bytes)
{
    return (bytes + 3) / 4;
}

static const char *space_of(const cg_builder *b, cg_value address)
{
    return LLVMTypeOf(address) == b->i32 ? "shared" : "global";
}

static const char *shape_of(int bytes)
{
    static const char *const shapes[] = {
        [1] = "u8", [2] = "u16", [4] = "b32", [8] = "v2.b32", [16] = "v4.b32"};
    return shapes[bytes];
}

void ptx_load(cg_builder *b, cg_value address, int bytes, cg_value when, cg_value *words)
{
    int count = words_in(bytes);
    for (int i = 0; !when && i < count; i++)
        words[i] = NULL;
    emit(b,
         ir_format(b->arena, "ld.%s.%s %s, [$%d]", space_of(b, address), shape_of(bytes),
                   register_list(b, 0, count), count),
         (operands){
             .results = words, .result_count = count, .inputs = CG_ARGS(address), .when = when});
}

void ptx_store(cg_builder *b, cg_value address, int bytes, cg_value when, const cg_value *words)
{
    int count = words_in(bytes);
    cg_value inputs[1 + PTX_CHUNK_WORDS] = {address};
    for (int i = 0; i < count; i++)
        inputs[1 + i] = words[i];
    emit(b,
         ir_format(b->arena, "st.%s.%s [$0], %s", space_of(b, address), shape_of(bytes),
                   register_list(b, 1, count)),
         (operands){.inputs = inputs, .input_count = 1 + count, .when = when});
}

cg_value ptx_claim(cg_builder *b, cg_value address, cg_value value)
{
    cg_value old = NULL;
    emit(b, "atom.global.cas.b32 $0, [$1], 0, $2",
         (operands){.results = &old, .result_count = 1, .inputs = CG_ARGS(address, value)});
    return old;
}

void ptx_prefetch(cg_builder *b, cg_value address)
{
    emit(b, "prefetch.global.L2 [$0]", (operands){.inputs = CG_ARGS(address)});
}

void ptx_start_copy(cg_builder *b, cg_value shared, cg_value global, int bytes, cg_value inside,
                    cg_value fill)
{
    /* Only a whole chunk can bypass the first-level cache. */
    const char *copy = ir_format(b->arena, "cp.async.%s.shared.global [$0], [$1], %d",
                                 bytes == PTX_CHUNK ? "cg" : "ca", bytes);
    /* The hardware fills with zeros what it is told not to read. */
    if (inside && LLVMIsNull(fill)) {
        cg_value length = cg_select(b, inside, cg_int(b->i32, bytes), fill);
        emit(b, ir_format(b->arena, "%s, $2", copy),
             (operands){.inputs = CG_ARGS(shared, global, length)});
        return;
    }
    emit(b, copy, (operands){.inputs = CG_ARGS(shared, global), .when = inside});
    if (inside)
        ptx_store(b, shared, bytes, LLVMBuildNot(b->ir, inside, ""),
                  (cg_value[]){fill, fill, fill, fill});
}

void ptx_commit_copies(cg_builder *b)
{
    emit(b, "cp.async.commit_group", (operands){0});
}

void ptx_await_copies(cg_builder *b, int pending)
{
    emit(b, ir_format(b->arena, "cp.async.wait_group %d", pending), (operands){0});
}

/* ---- Threads ---- */

void ptx_barrier(cg_builder *b)
{
    emit(b, "bar.sync 0", (operands){0});
}

cg_value ptx_exchange(cg_builder *b, cg_value word, int mask)
{
    cg_value other = NULL;
    emit(b, ir_format(b->arena, "shfl.sync.bfly.b32 $0, $1, %d, 31, -1", mask),
         (operands){.results = &other, .result_count = 1, .inputs = CG_ARGS(word)});
    return other;
}

void ptx_follow_last_kernel(cg_builder *b)
{
    emit(b, "griddepcontrol.wait", (operands){0});
    emit(b, "griddepcontrol.launch_dependents", (operands){0});
}

/* ---- Arithmetic ---- */

cg_value ptx_round(cg_builder *b, cg_value x)
{
    return compute(b, "cvt.rni.s32.f32 $0, $1", CG_ARGS(x));
}

cg_value ptx_pick_bytes(cg_builder *b, cg_value x, cg_value y, int choice)
{
    return compute(b, ir_format(b->arena, "prmt.b32 $0, $1, $2, %d", choice), CG_ARGS(x, y));
}

/* ---- Tensor cores ---- */

void ptx_load_matrices(cg_builder *b, cg_value row, cg_value words[4])
{
    words[0] = words[1] = words[2] = words[3] = NULL;
    emit(b, "ldmatrix.sync.aligned.m8n8.x4.shared.b16 {$0, $1, $2, $3}, [$4]",
         (operands){.results = words, .result_count = 4, .inputs = CG_ARGS(row)});
}

void ptx_multiply(cg_builder *b, cg_value sums[4], const cg_value left[4], const cg_value right[2])
{
    emit(b,
         "mma.sync.aligned.m16n8k32.row.col.s32.u8.s8.s32 {$0, $1, $2, $3}, {$4, $5, $6, $7}, "
         "{$8, $9}, {$0, $1, $2, $3}",
         (operands){.results = sums,
                    .result_count = 4,
                    .inputs = CG_ARGS(left[0], left[1], left[2], left[3], right[0], right[1])});
}

void ptx_start_wide_multiply(cg_builder *b, cg_value *sums, int columns, cg_value left,
                             cg_value right)
{
    int count = columns / 2;
    emit(b,
         ir_format(b->arena, "wgmma.mma_async.sync.aligned.m64n%dk32.s32.u8.s8 %s, $%d, $%d, 1",
                   columns, register_list(b, 0, count), count, count + 1),
         (operands){.results = sums, .result_count = count, .inputs = CG_ARGS(left, right)});
}

/* The sums pass through the fence and the wait, so that LLVM touches them only outside that
 * pair. */
void ptx_begin_wide_multiplies(cg_builder *b, cg_value *sums, int columns)
{
    emit(b, "wgmma.fence.sync.aligned", (operands){sums, columns / 2});
}

void ptx_await_wide_multiplies(cg_builder *b, cg_value *sums, int columns)
{
    emit(b, "wgmma.wait_group.sync.aligned 0", (operands){sums, columns / 2});
}

void ptx_commit_wide_multiplies(cg_builder *b)
{
    emit(b, "wgmma.commit_group.sync.aligned", (operands){0});
}

void ptx_publish_to_wide_multiplies(cg_builder *b)
{
    emit(b, "fence.proxy.async.shared::cta", (operands){0});
}
