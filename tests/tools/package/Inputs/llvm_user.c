/* Uses an LLVM of its own before and after a plugin that uses qcc: llvm_user LLVM PLUGIN */
#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>

#if defined(__x86_64__)
#define TARGET "X86"
#else
#define TARGET "AArch64"
#endif

static void *require(void *pointer)
{
    if (!pointer) {
        fprintf(stderr, "%s\n", dlerror());
        exit(EXIT_FAILURE);
    }
    return pointer;
}

static void call(void *library, const char *name)
{
    void (*function)(void);
    *(void **)&function = require(dlsym(library, name));
    function();
}

/* Registers a back end, and makes and frees a JIT. */
static void use_llvm(void *llvm)
{
    call(llvm, "LLVMInitialize" TARGET "TargetInfo");
    call(llvm, "LLVMInitialize" TARGET "Target");
    call(llvm, "LLVMInitialize" TARGET "TargetMC");
    call(llvm, "LLVMInitialize" TARGET "AsmPrinter");
    void *(*create)(void **jit, void *builder), *(*dispose)(void *jit), *jit;
    *(void **)&create = require(dlsym(llvm, "LLVMOrcCreateLLJIT"));
    *(void **)&dispose = require(dlsym(llvm, "LLVMOrcDisposeLLJIT"));
    if (create(&jit, NULL) || dispose(jit))
        exit(EXIT_FAILURE);
}

int main(int argc, char **argv)
{
    void *llvm = require(dlopen(argv[1], RTLD_NOW | RTLD_GLOBAL));
    use_llvm(llvm);
    void *plugin = require(dlopen(argv[2], RTLD_NOW | RTLD_GLOBAL));
    int (*plugin_main)(int argc, char **argv);
    *(void **)&plugin_main = require(dlsym(plugin, "main"));
    int status = plugin_main(argc - 2, argv + 2);
    dlclose(plugin);
    use_llvm(llvm);
    return status;
}
