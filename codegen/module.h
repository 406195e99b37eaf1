/* Finishing a builder's LLVM module, and writing it as LLVM IR, assembly or an object file. */
#ifndef QCC_CODEGEN_MODULE_H
#define QCC_CODEGEN_MODULE_H

#include "codegen/emit.h"

#include <llvm-c/Error.h>

/* Checks the module and turns its variables into registers. No other LLVM pass helps: the kernels
 * are written as they should run, and LLVM's own pipelines only slow them down. */
qcc_status cg_finish_module(cg_builder *b, qcc_error *error);

qcc_status cg_write_assembly(cg_builder *b, ir_text *out, qcc_error *error);
/* The bytes of an object file, which the builder's arena frees. */
qcc_status cg_write_object_file(cg_builder *b, const void **data, size_t *size, qcc_error *error);
void cg_write_llvm_ir(cg_builder *b, ir_text *out);

/* Turns the result of an LLVM call into a status, and frees it. */
qcc_status cg_check_llvm(LLVMErrorRef failure, qcc_error *error);
/* Frees an LLVMMemoryBufferRef, for ir_arena_defer. */
void cg_dispose_buffer(void *buffer);

#endif
