#include "tests/gpu/emulator/embed.h"

#include "tests/gpu/emulator/handles.h"
#include "tests/reuse/store.h"

#include <dlfcn.h>
#include <llvm-c/Core.h>
#include <llvm-c/TargetMachine.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

/* Starts each line of IR. */
#define MARK "\n//ir "

typedef LLVMBool emit_function(LLVMTargetMachineRef, LLVMModuleRef, LLVMCodeGenFileType, char **,
                               LLVMMemoryBufferRef *);

static emit_function *find_real_emit(void)
{
    void *llvm = dlopen(QCC_LLVM_LIBRARY, RTLD_LAZY);
    void *symbol = llvm ? dlsym(llvm, "LLVMTargetMachineEmitToMemoryBuffer") : NULL;
    if (!symbol) {
        fprintf(stderr, "emulated GPU: %s\n", dlerror());
        abort();
    }
    dlclose(llvm); /* It stays loaded, since the emulator links it. */
    emit_function *emit;
    memcpy(&emit, &symbol, sizeof emit);
    return emit;
}

static void append_ir(LLVMMemoryBufferRef *ptx, const char *ir)
{
    char *text;
    size_t size;
    FILE *out = emu_must(open_memstream(&text, &size));
    fwrite(LLVMGetBufferStart(*ptx), 1, LLVMGetBufferSize(*ptx), out);
    while (*ir) {
        int length = (int)strcspn(ir, "\n");
        fprintf(out, MARK "%.*s", length, ir);
        ir += length + (ir[length] == '\n');
    }
    fputc('\n', out);
    fclose(out);
    LLVMDisposeMemoryBuffer(*ptx);
    *ptx = LLVMCreateMemoryBufferWithMemoryRangeCopy(text, size, "ptx");
    free(text);
}

static LLVMBool emit_ptx(LLVMTargetMachineRef machine, LLVMModuleRef module, char **message,
                         LLVMMemoryBufferRef *ptx)
{
    char *ir = LLVMPrintModuleToString(module); /* Emitting changes the module. */
    LLVMBool failed = find_real_emit()(machine, module, LLVMAssemblyFile, message, ptx);
    if (!failed)
        append_ir(ptx, ir);
    LLVMDisposeMessage(ir);
    return failed;
}

/* Takes the place of LLVM's function, because the dynamic linker searches the emulator first. */
__attribute__((visibility("default"))) LLVMBool LLVMTargetMachineEmitToMemoryBuffer(
    LLVMTargetMachineRef T, LLVMModuleRef M, LLVMCodeGenFileType codegen, char **ErrorMessage,
    LLVMMemoryBufferRef *OutMemBuf)
{
    if (strncmp(LLVMGetTarget(M), "nvptx64", strlen("nvptx64")) != 0)
        return find_real_emit()(T, M, codegen, ErrorMessage, OutMemBuf);
    if (!reuse_folder())
        return emit_ptx(T, M, ErrorMessage, OutMemBuf);
    reuse_key key = reuse_key_of(T, true, M); /* A GPU's machine always optimizes. */
    if ((*OutMemBuf = reuse_fetch(&key)))
        return false;
    LLVMBool failed = emit_ptx(T, M, ErrorMessage, OutMemBuf);
    if (!failed)
        reuse_keep(&key, *OutMemBuf);
    return failed;
}

char *emu_extract_ir(const char *ptx)
{
    const char *line = strstr(ptx, MARK);
    if (!line)
        return NULL;
    char *ir = emu_must(malloc(strlen(line))), *end = ir;
    while (strncmp(line, MARK, strlen(MARK)) == 0) {
        line += strlen(MARK);
        size_t length = strcspn(line, "\n");
        end = mempcpy(end, line, length);
        *end++ = '\n';
        line += length;
    }
    *end = '\0';
    return ir;
}
