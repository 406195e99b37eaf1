#include "codegen/jit.h"

#include "codegen/parts.h"
#include "codegen/perf_map.h"

#include <inttypes.h>
#include <llvm-c/BitWriter.h>
#include <llvm-c/LLJIT.h>
#include <string.h>

static void dispose_jit(void *jit)
{
    LLVMConsumeError(LLVMOrcDisposeLLJIT(jit));
}

/* The cache's key is the module's bitcode, so whatever changes the code changes the key. */
static rt_cache_key key_of(cg_builder *b, const cg_options *options)
{
    unsigned version[3];
    LLVMGetVersion(&version[0], &version[1], &version[2]);
    const char *description =
        ir_format(b->arena, "%u.%u.%u %s %" PRIx64 " %d", version[0], version[1], version[2],
                  b->target->cpu, b->target->needs, options->optimize);
    void **bitcode = ir_arena_defer(b->arena, cg_dispose_buffer);
    *bitcode = LLVMWriteBitcodeToMemoryBuffer(b->module);
    return (rt_cache_key){.kind = "code",
                          .description = description,
                          .source = LLVMGetBufferStart(*bitcode),
                          .source_size = LLVMGetBufferSize(*bitcode)};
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

/* The JIT becomes the owner of each object file. */
static qcc_status add_parts(LLVMOrcLLJITRef jit, cg_parts *parts, qcc_error *error)
{
    for (int i = 0; i < parts->count; i++) {
        LLVMMemoryBufferRef object = parts->objects[i];
        parts->objects[i] = NULL;
        RT_TRY(cg_check_llvm(
            LLVMOrcLLJITAddObjectFile(jit, LLVMOrcLLJITGetMainJITDylib(jit), object), error));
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
    RT_TRY(cg_check_llvm(LLVMOrcCreateLLJIT(&jit, NULL), error));
    *holder = jit;
    RT_TRY(add_parts(jit, parts, error));
    rt_code *table = IR_ARRAY(keep, rt_code, b->exports.count + 1);
    for (int i = 0; i < b->exports.count; i++) {
        LLVMOrcExecutorAddress address;
        RT_TRY(cg_check_llvm(LLVMOrcLLJITLookup(jit, &address, b->exports.items[i]), error));
        memcpy((void *)&table[i + 1], &address, sizeof address);
    }
    if (options->perf_map)
        cg_write_perf_map(b, table, &sizes);
    *functions = table;
    return QCC_OK;
}
