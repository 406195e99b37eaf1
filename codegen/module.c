#include "codegen/module.h"

#include <llvm-c/Analysis.h>
#include <llvm-c/Transforms/PassBuilder.h>

qcc_status cg_check_llvm(LLVMErrorRef failure, qcc_error *error)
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
    return cg_check_llvm(failure, error);
}

void cg_dispose_buffer(void *buffer)
{
    LLVMDisposeMemoryBuffer(buffer);
}

/* Generates assembly or an object file. `**out` is a buffer that the builder's arena frees. */
static qcc_status generate(cg_builder *b, LLVMCodeGenFileType type, void ***out, qcc_error *error)
{
    *out = ir_arena_defer(b->arena, cg_dispose_buffer);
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
    /* ARM's assemblers refuse any extension that the file does not declare, and LLVM declares
     * none. */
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
