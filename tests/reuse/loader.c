/* A stand-in for cg_load_module, which the linker's --wrap puts in its place. It compiles each
 * function alone, so that the store can serve a tile to every model that has it. */
#include "codegen/jit.h"
#include "tests/reuse/store.h"

#include <llvm-c/LLJIT.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

typedef qcc_status module_loader(cg_builder *b, const cg_options *options, ir_arena *keep,
                                 const rt_code **functions, qcc_error *error);
module_loader load_afresh __asm__("__real_cg_load_module");
module_loader load_reusing __asm__("__wrap_cg_load_module");

typedef struct loader {
    cg_builder *b;
    bool optimize;
    LLVMOrcLLJITRef jit;
    ir_table added; /* By key. Two functions may be the same. */
    rt_code *table;
} loader;

static void give_up(const char *message)
{
    fprintf(stderr, "reusing code: LLVM failed: %s\n", message);
    abort();
}

static void require(LLVMErrorRef failure)
{
    if (failure)
        give_up(LLVMGetErrorMessage(failure));
}

/* What other functions left behind would change the key. */
static void drop_unused(LLVMModuleRef module)
{
    for (cg_value f = LLVMGetFirstFunction(module), next; f; f = next) {
        next = LLVMGetNextFunction(f);
        if (LLVMIsDeclaration(f) && !LLVMGetFirstUse(f))
            LLVMDeleteFunction(f);
    }
    for (cg_value global = LLVMGetFirstGlobal(module), next; global; global = next) {
        next = LLVMGetNextGlobal(global);
        if (!LLVMGetFirstUse(global))
            LLVMDeleteGlobal(global);
    }
}

static LLVMMemoryBufferRef fetch_or_compile(const reuse_key *key, LLVMTargetMachineRef machine,
                                            LLVMModuleRef module)
{
    LLVMMemoryBufferRef object = reuse_fetch(key);
    if (object)
        return object;
    char *message;
    if (LLVMTargetMachineEmitToMemoryBuffer(machine, module, LLVMObjectFile, &message, &object))
        give_up(message);
    reuse_keep(key, object);
    return object;
}

/* The module has only this export left. It is named by its key, since its own name has a number
 * that depends on the rest of the model. */
static void load_export(loader *l, LLVMModuleRef module, int index)
{
    LLVMTargetMachineRef machine = l->b->target->machine;
    cg_value function = LLVMGetNamedFunction(module, l->b->exports.items[index]);
    LLVMSetValueName2(function, "f", 1);
    drop_unused(module);
    reuse_key key = reuse_key_of(machine, l->optimize, module);
    void **added = ir_name_place(&l->added, key.name);
    if (!*added) {
        *added = l;
        LLVMSetValueName2(function, key.name, strlen(key.name));
        LLVMMemoryBufferRef object = fetch_or_compile(&key, machine, module);
        require(LLVMOrcLLJITAddObjectFile(l->jit, LLVMOrcLLJITGetMainJITDylib(l->jit), object));
    }
    LLVMOrcExecutorAddress address;
    require(LLVMOrcLLJITLookup(l->jit, &address, key.name));
    memcpy((void *)&l->table[index + 1], &address, sizeof address);
}

static void delete_exports(const loader *l, LLVMModuleRef module, int first, int end)
{
    for (int i = first; i < end; i++)
        LLVMDeleteFunction(LLVMGetNamedFunction(module, l->b->exports.items[i]));
}

/* Halving copies far less than a copy of the module for each function would. */
static void load_exports(loader *l, LLVMModuleRef module, int first, int end)
{
    while (end - first > 1) {
        int middle = (first + end) / 2;
        LLVMModuleRef copy = LLVMCloneModule(module);
        delete_exports(l, copy, middle, end);
        load_exports(l, copy, first, middle);
        LLVMDisposeModule(copy);
        delete_exports(l, module, first, middle);
        first = middle;
    }
    load_export(l, module, first);
}

/* Whether there are functions, each is exported once, and none calls another. */
static bool can_split(const cg_builder *b)
{
    int count = 0;
    for (cg_value f = LLVMGetFirstFunction(b->module); f; f = LLVMGetNextFunction(f)) {
        if (LLVMIsDeclaration(f))
            continue;
        if (LLVMGetFirstUse(f))
            return false;
        count++;
    }
    return count > 0 && count == b->exports.count;
}

static void dispose_jit(void *jit)
{
    require(LLVMOrcDisposeLLJIT(jit));
}

qcc_status load_reusing(cg_builder *b, const cg_options *options, ir_arena *keep,
                        const rt_code **functions, qcc_error *error)
{
    if (!reuse_folder() || options->cache || options->perf_map || !can_split(b))
        return load_afresh(b, options, keep, functions, error);
    RT_TRY(cg_finish_module(b, error));
    loader l = {.b = b,
                .optimize = options->optimize > 0,
                .added = {b->arena},
                .table = IR_ARRAY(keep, rt_code, b->exports.count + 1)};
    void **holder = ir_arena_defer(keep, dispose_jit);
    require(LLVMOrcCreateLLJIT(&l.jit, NULL));
    *holder = l.jit;
    load_exports(&l, b->module, 0, b->exports.count);
    *functions = l.table;
    return QCC_OK;
}
