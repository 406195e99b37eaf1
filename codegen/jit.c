#include "codegen/jit.h"

#include "codegen/parts.h"
#include "codegen/perf_map.h"

#include <inttypes.h>
#include <llvm-c/Analysis.h>
#include <llvm-c/BitWriter.h>
#include <llvm-c/LLJIT.h>
#include <llvm-c/Transforms/PassBuilder.h>
#include <string.h>

static qcc_status check(LLVMErrorRef failure, qcc_error *error)
{
    if (!failure)
        return QCC_OK;
    char *message = LLVMGetErrorMessage(failure);
    rt_report(error, NULL, "LLVM failed: %s", message);
    LLVMDisposeErrorMessage(message);
    return QCC_INTERNAL_ERROR;
}

static qcc_status fail_with(cg_builder *b, char *message, qcc_error *error)
{
    return rt_fail(error, QCC_INTERNAL_ERROR, NULL, "LLVM failed: %s",
                   cg_take_message(b->arena, message));
}

qcc_status cg_finish_module(cg_builder *b, qcc_error *error)
{
    char *message = NULL;
    if (LLVMVerifyModule(b->module, LLVMReturnStatusAction, &message))
        return fail_with(b, message, error);
    LLVMDisposeMessage(message);
    LLVMPassBuilderOptionsRef options = LLVMCreatePassBuilderOptions();
    LLVMErrorRef failure = LLVMRunPasses(b->module, "mem2reg", b->target->machine, options);
    LLVMDisposePassBuilderOptions(options);
    return check(failure, error);
}

static void dispose_buffer(void *buffer)
{
    LLVMDisposeMemoryBuffer(buffer);
}

/* `*out` is the place of a buffer that the builder's arena frees, unless it is taken from there. */
static qcc_status generate(cg_builder *b, LLVMCodeGenFileType type, void ***out, qcc_error *error)
{
    *out = ir_arena_defer(b->arena, dispose_buffer);
    char *message;
    LLVMMemoryBufferRef buffer = NULL;
    bool failed =
        LLVMTargetMachineEmitToMemoryBuffer(b->target->machine, b->module, type, &message, &buffer);
    **out = buffer;
    return failed ? fail_with(b, message, error) : QCC_OK;
}

qcc_status cg_write_assembly(cg_builder *b, ir_text *out, qcc_error *error)
{
    void **buffer;
    /* ARM's assemblers refuse any extension that they are not told of, and LLVM tells of none. */
    if (b->target->needs & RT_DOTPROD)
        ir_printf(out, "\t.arch armv8.2-a+dotprod%s\n", b->target->needs & RT_I8MM ? "+i8mm" : "");
    RT_TRY(generate(b, LLVMAssemblyFile, &buffer, error));
    ir_write(out, LLVMGetBufferStart(*buffer), LLVMGetBufferSize(*buffer));
    return QCC_OK;
}

qcc_status cg_write_object_file(cg_builder *b, const void **data, size_t *size, qcc_error *error)
{
    void **buffer;
    RT_TRY(generate(b, LLVMObjectFile, &buffer, error));
    *data = LLVMGetBufferStart(*buffer);
    *size = LLVMGetBufferSize(*buffer);
    return QCC_OK;
}

static void dispose_message(void *message)
{
    LLVMDisposeMessage(message);
}

void cg_write_llvm_ir(cg_builder *b, ir_text *out)
{
    void **text = ir_arena_defer(b->arena, dispose_message);
    *text = LLVMPrintModuleToString(b->module);
    ir_puts(out, *text);
}

static void dispose_jit(void *jit)
{
    LLVMConsumeError(LLVMOrcDisposeLLJIT(jit));
}

/* The module itself is the key, so whatever changes the code changes that too. */
static rt_cache_key key_of(cg_builder *b, const cg_options *options)
{
    unsigned version[3];
    LLVMGetVersion(&version[0], &version[1], &version[2]);
    const char *description =
        ir_format(b->arena, "%u.%u.%u %s %" PRIx64 " %d", version[0], version[1], version[2],
                  b->target->cpu, b->target->needs, options->optimize);
    void **bitcode = ir_arena_defer(b->arena, dispose_buffer);
    *bitcode = LLVMWriteBitcodeToMemoryBuffer(b->module);
    return (rt_cache_key){"code", description, LLVMGetBufferStart(*bitcode),
                          LLVMGetBufferSize(*bitcode)};
}

static qcc_status fetch_or_compile(cg_builder *b, const cg_options *options, cg_parts *parts,
                                   qcc_error *error)
{
    rt_cache *cache = options->cache;
    rt_cache_key key = cache ? key_of(b, options) : (rt_cache_key){0};
    rt_buffer found = {0};
    if (cache && cache->fetch(cache, &key, &found)) {
        cg_split_parts(found.data, found.capacity, parts);
        rt_free(found.data);
        return QCC_OK;
    }
    RT_TRY(cg_finish_module(b, error));
    RT_TRY(cg_compile_parts(b, options, parts, error));
    if (cache) {
        ir_text joined = cg_join_parts(b->arena, parts);
        cache->keep(cache, &key, joined.data, joined.size);
    }
    return QCC_OK;
}

/* The JIT takes each object file over. */
static qcc_status add_parts(LLVMOrcLLJITRef jit, cg_parts *parts, qcc_error *error)
{
    for (int i = 0; i < parts->count; i++) {
        LLVMMemoryBufferRef object = parts->objects[i];
        parts->objects[i] = NULL;
        RT_TRY(
            check(LLVMOrcLLJITAddObjectFile(jit, LLVMOrcLLJITGetMainJITDylib(jit), object), error));
    }
    return QCC_OK;
}

qcc_status cg_load_module(cg_builder *b, const cg_options *options, ir_arena *keep,
                          const rt_code **functions, qcc_error *error)
{
    void **holder = ir_arena_defer(keep, dispose_jit);
    cg_parts *parts = cg_new_parts(b->arena);
    RT_TRY(fetch_or_compile(b, options, parts, error));
    ir_table sizes = {b->arena};
    for (int i = 0; options->perf_map && i < parts->count; i++)
        cg_measure_functions(b, parts->objects[i], &sizes);
    LLVMOrcLLJITRef jit;
    RT_TRY(check(LLVMOrcCreateLLJIT(&jit, NULL), error));
    *holder = jit;
    RT_TRY(add_parts(jit, parts, error));
    rt_code *table = IR_ARRAY(keep, rt_code, b->exports.count + 1);
    for (int i = 0; i < b->exports.count; i++) {
        LLVMOrcExecutorAddress address;
        RT_TRY(check(LLVMOrcLLJITLookup(jit, &address, b->exports.items[i]), error));
        memcpy((void *)&table[i + 1], &address, sizeof address);
    }
    if (options->perf_map)
        cg_write_perf_map(b, table, &sizes);
    *functions = table;
    return QCC_OK;
}
