#include "codegen/parts.h"

#include <llvm-c/BitReader.h>
#include <llvm-c/BitWriter.h>
#include <string.h>

/* A part with fewer instructions than this takes longer to set up than to compile. */
enum { LEAST_PART = 2000 };

static void dispose_parts(void *resource)
{
    const cg_parts *parts = resource;
    for (int i = 0; i < CG_MOST_PARTS; i++)
        LLVMDisposeMemoryBuffer(parts->objects[i]);
}

cg_parts *cg_new_parts(ir_arena *arena)
{
    cg_parts *parts = IR_NEW(arena, cg_parts);
    *ir_arena_defer(arena, dispose_parts) = parts;
    return parts;
}

/* ---- Sharing out the functions ---- */

static int64_t instruction_count(cg_value function)
{
    int64_t count = 0;
    for (LLVMBasicBlockRef block = LLVMGetFirstBasicBlock(function); block;
         block = LLVMGetNextBasicBlock(block))
        for (cg_value i = LLVMGetFirstInstruction(block); i; i = LLVMGetNextInstruction(i))
            count++;
    return count;
}

/* How many parts to compile the module in. A module in which one function calls another stays
 * whole. */
static int count_parts(LLVMModuleRef module, int threads)
{
    int64_t total = 0;
    for (cg_value f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f)) {
        if (!LLVMIsDeclaration(f) && LLVMGetFirstUse(f))
            return 1;
        total += instruction_count(f);
    }
    return (int)rt_max(rt_min(rt_min(threads, CG_MOST_PARTS), total / LEAST_PART), 1);
}

/* Deletes the functions of all parts but `own`. Each function goes to the part that has least so
 * far, so every thread makes the same choices. */
static void keep_share(LLVMModuleRef module, int own, int count)
{
    int64_t loads[CG_MOST_PARTS] = {0};
    for (cg_value f = LLVMGetFirstFunction(module), next; f; f = next) {
        next = LLVMGetNextFunction(f);
        int lightest = 0;
        for (int i = 1; i < count; i++)
            lightest = loads[i] < loads[lightest] ? i : lightest;
        loads[lightest] += instruction_count(f);
        if (lightest != own && !LLVMIsDeclaration(f))
            LLVMDeleteFunction(f);
    }
}

/* ---- Compiling ---- */

typedef struct compilation {
    LLVMMemoryBufferRef bitcode;
    LLVMTargetMachineRef machines[CG_MOST_PARTS];
    cg_parts *out;
} compilation;

/* Generates an object file, or leaves NULL if LLVM fails. */
static void emit(LLVMTargetMachineRef machine, LLVMModuleRef module, LLVMMemoryBufferRef *object)
{
    char *message;
    if (!LLVMTargetMachineEmitToMemoryBuffer(machine, module, LLVMObjectFile, &message, object))
        return;
    LLVMDisposeMessage(message);
    LLVMDisposeMemoryBuffer(*object);
    *object = NULL;
}

static void compile_part(void *data, int64_t part, int worker)
{
    const compilation *c = data;
    LLVMContextRef context = LLVMContextCreate();
    LLVMModuleRef module;
    if (!LLVMParseBitcodeInContext2(context, c->bitcode, &module)) {
        keep_share(module, (int)part, c->out->count);
        emit(c->machines[part], module, &c->out->objects[part]);
    }
    LLVMContextDispose(context);
}

static qcc_status copy_machine(cg_builder *b, bool optimize, LLVMTargetMachineRef *out,
                               qcc_error *error)
{
    cg_target copy = *b->target;
    const char *cpu = cg_take_message(b->arena, LLVMGetTargetMachineCPU(copy.machine));
    const char *features =
        cg_take_message(b->arena, LLVMGetTargetMachineFeatureString(copy.machine));
    RT_TRY(cg_make_machine(b->arena, &copy, cpu, features, optimize, error));
    *out = copy.machine;
    return QCC_OK;
}

static qcc_status compile_on_threads(cg_builder *b, bool optimize, cg_parts *out, qcc_error *error)
{
    compilation c = {.machines = {b->target->machine}, .out = out};
    for (int i = 1; i < out->count; i++)
        RT_TRY(copy_machine(b, optimize, &c.machines[i], error));
    rt_pool *pool = rt_pool_new(ir_arena_allocator(b->arena), (rt_threads){out->count});
    ir_require(b->arena, pool);
    c.bitcode = LLVMWriteBitcodeToMemoryBuffer(b->module);
    rt_pool_run(pool, out->count, out->count, compile_part, &c);
    LLVMDisposeMemoryBuffer(c.bitcode);
    rt_pool_free(pool);
    return QCC_OK;
}

qcc_status cg_compile_parts(cg_builder *b, const cg_options *options, cg_parts *out,
                            qcc_error *error)
{
    out->count = count_parts(b->module, options->threads);
    if (out->count == 1)
        emit(b->target->machine, b->module, &out->objects[0]);
    else
        RT_TRY(compile_on_threads(b, options->optimize, out, error));
    for (int i = 0; i < out->count; i++)
        if (!out->objects[i])
            return rt_fail(error, QCC_INTERNAL_ERROR, NULL, "LLVM failed to make an object file");
    return QCC_OK;
}

/* ---- For the cache ---- */

ir_text cg_join_parts(ir_arena *arena, const cg_parts *parts)
{
    ir_text joined = {arena};
    for (int i = 0; i < parts->count; i++) {
        size_t size = LLVMGetBufferSize(parts->objects[i]);
        ir_write(&joined, &size, sizeof size);
        ir_write(&joined, LLVMGetBufferStart(parts->objects[i]), size);
    }
    return joined;
}

void cg_split_parts(const char *joined, size_t size, cg_parts *out)
{
    for (size_t at = 0, length; at < size; at += sizeof length + length) {
        memcpy(&length, joined + at, sizeof length);
        out->objects[out->count++] =
            LLVMCreateMemoryBufferWithMemoryRangeCopy(joined + at + sizeof length, length, "qcc");
    }
}
