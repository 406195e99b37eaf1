#include "tests/gpu/emulator/compile.h"

#include "tests/gpu/emulator/handles.h"
#include "tests/gpu/emulator/lower.h"
#include "tests/gpu/emulator/shared.h"

#include <llvm-c/Core.h>
#include <llvm-c/IRReader.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define ENTRY_NAME "emulated.entry"

static bool fail_with(char *message)
{
    fprintf(stderr, "emulated GPU: LLVM failed: %s\n", message);
    LLVMDisposeMessage(message);
    return false;
}

static bool succeeded(LLVMErrorRef error)
{
    if (!error)
        return true;
    char *message = LLVMGetErrorMessage(error);
    fail_with(LLVMCreateMessage(message));
    LLVMDisposeErrorMessage(message);
    return false;
}

/* Does not optimize, since most kernels in tests take longer to compile than to run. */
static LLVMTargetMachineRef new_host_machine(void)
{
    LLVMInitializeNativeTarget();
    LLVMInitializeNativeAsmPrinter();
    char *triple = LLVMGetDefaultTargetTriple(), *features = LLVMGetHostCPUFeatures(), *message;
    LLVMTargetRef target;
    if (LLVMGetTargetFromTriple(triple, &target, &message)) {
        fail_with(message);
        abort();
    }
    LLVMTargetMachineRef machine = LLVMCreateTargetMachine(
        target, triple, "", features, LLVMCodeGenLevelNone, LLVMRelocPIC, LLVMCodeModelSmall);
    LLVMDisposeMessage(triple);
    LLVMDisposeMessage(features);
    return machine;
}

static void retarget(LLVMModuleRef module, LLVMTargetMachineRef machine)
{
    char *triple = LLVMGetTargetMachineTriple(machine);
    LLVMSetTarget(module, triple);
    LLVMDisposeMessage(triple);
    LLVMTargetDataRef layout = LLVMCreateTargetDataLayout(machine);
    LLVMSetModuleDataLayout(module, layout);
    LLVMDisposeTargetData(layout);

    static const char *const gpu_attributes[] = {"target-cpu", "target-features"};
    for (LLVMValueRef f = LLVMGetFirstFunction(module); f; f = LLVMGetNextFunction(f))
        for (size_t i = 0; i < sizeof gpu_attributes / sizeof *gpu_attributes; i++)
            LLVMRemoveStringAttributeAtIndex(f, LLVMAttributeFunctionIndex, gpu_attributes[i],
                                             strlen(gpu_attributes[i]));
}

static void place_shared_memory(LLVMModuleRef module)
{
    LLVMValueRef shared = LLVMGetNamedGlobal(module, "shared");
    if (!shared)
        return;
    LLVMTypeRef word = LLVMInt64TypeInContext(LLVMGetModuleContext(module));
    LLVMValueRef start = LLVMConstInt(word, EMU_SHARED_START, false);
    LLVMReplaceAllUsesWith(shared, LLVMConstIntToPtr(start, LLVMTypeOf(shared)));
    LLVMDeleteGlobal(shared);
}

/* Adds emu_code's `entry`, which calls the kernel with the words of an array. */
static void add_entry(LLVMModuleRef module, LLVMValueRef kernel)
{
    LLVMContextRef context = LLVMGetModuleContext(module);
    LLVMTypeRef word = LLVMInt64TypeInContext(context);
    LLVMTypeRef pointer = LLVMPointerTypeInContext(context, 0);
    LLVMTypeRef type = LLVMFunctionType(LLVMVoidTypeInContext(context), &pointer, 1, false);
    LLVMValueRef entry = LLVMAddFunction(module, ENTRY_NAME, type);
    LLVMBuilderRef b = LLVMCreateBuilderInContext(context);
    LLVMPositionBuilderAtEnd(b, LLVMAppendBasicBlockInContext(context, entry, ""));

    unsigned count = LLVMCountParams(kernel);
    LLVMValueRef *arguments = emu_must(calloc(count + 1, sizeof(LLVMValueRef)));
    for (unsigned i = 0; i < count; i++) {
        LLVMValueRef index = LLVMConstInt(word, i, false);
        LLVMValueRef place = LLVMBuildGEP2(b, word, LLVMGetParam(entry, 0), &index, 1, "");
        arguments[i] = LLVMBuildLoad2(b, word, place, "");
    }
    LLVMSetFunctionCallConv(kernel, LLVMCCallConv);
    LLVMSetLinkage(kernel, LLVMInternalLinkage);
    LLVMBuildCall2(b, LLVMGlobalGetValueType(kernel), kernel, arguments, count, "");
    LLVMBuildRetVoid(b);
    free(arguments);
    LLVMDisposeBuilder(b);
}

static bool load_object(LLVMMemoryBufferRef object, emu_code *code)
{
    if (!succeeded(LLVMOrcCreateLLJIT(&code->jit, NULL))) {
        LLVMDisposeMemoryBuffer(object);
        return false;
    }
    LLVMOrcJITDylibRef library = LLVMOrcLLJITGetMainJITDylib(code->jit);
    LLVMOrcExecutorAddress entry;
    if (!succeeded(LLVMOrcLLJITAddObjectFile(code->jit, library, object)) ||
        !succeeded(LLVMOrcLLJITLookup(code->jit, &entry, ENTRY_NAME)))
        return false;
    memcpy(&code->entry, &entry, sizeof entry);
    return true;
}

static bool compile_module(LLVMModuleRef module, const char *kernel, emu_code *code)
{
    if (!emu_lower_assembly(module, &code->instructions))
        return false;
    LLVMTargetMachineRef machine = new_host_machine();
    retarget(module, machine);
    place_shared_memory(module);
    add_entry(module, LLVMGetNamedFunction(module, kernel));
    char *message;
    LLVMMemoryBufferRef object;
    bool failed =
        LLVMTargetMachineEmitToMemoryBuffer(machine, module, LLVMObjectFile, &message, &object);
    LLVMDisposeTargetMachine(machine);
    return failed ? fail_with(message) : load_object(object, code);
}

bool emu_compile(const char *ir, const char *kernel, emu_code *code)
{
    LLVMContextRef context = LLVMContextCreate();
    LLVMMemoryBufferRef text = LLVMCreateMemoryBufferWithMemoryRange(ir, strlen(ir), kernel, true);
    LLVMModuleRef module;
    char *message;
    bool compiled = LLVMParseIRInContext(context, text, &module, &message)
                        ? fail_with(message)
                        : compile_module(module, kernel, code);
    LLVMContextDispose(context); /* and with it the module */
    if (!compiled)
        emu_free_code(code);
    return compiled;
}

void emu_free_code(emu_code *code)
{
    if (code->jit)
        LLVMConsumeError(LLVMOrcDisposeLLJIT(code->jit));
    for (emu_instruction *i = code->instructions, *next; i; i = next) {
        next = i->next;
        free(i);
    }
    *code = (emu_code){0};
}
