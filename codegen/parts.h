/* Compiling a module on several threads. LLVM gives a context to one thread at a time, so each
 * thread reads the module's bitcode into its own context, keeps a share of the functions, and makes
 * an object file. */
#ifndef QCC_CODEGEN_PARTS_H
#define QCC_CODEGEN_PARTS_H

#include "codegen/emit.h"

enum { CG_MOST_PARTS = 8 };

/* A module's object files. The arena frees each one that is still here. */
typedef struct cg_parts {
    LLVMMemoryBufferRef objects[CG_MOST_PARTS];
    int count;
} cg_parts;

/* Makes an empty list of parts. */
cg_parts *cg_new_parts(ir_arena *arena);
/* Compiles a finished module. A small module makes one part, on the calling thread. */
qcc_status cg_compile_parts(cg_builder *b, const cg_options *options, cg_parts *out,
                            qcc_error *error);

/* Join the object files into one block for the cache, each after its size; and split such a
 * block. */
ir_text cg_join_parts(ir_arena *arena, const cg_parts *parts);
void cg_split_parts(const char *joined, size_t size, cg_parts *out);

#endif
