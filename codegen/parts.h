/* Compiling a module on several threads. LLVM gives a context to one thread at a time, so each
 * reads the module's bitcode into its own, keeps a share of the functions, and makes an object
 * file. */
#ifndef QCC_CODEGEN_PARTS_H
#define QCC_CODEGEN_PARTS_H

#include "codegen/emit.h"

enum { CG_MOST_PARTS = 8 };

/* The arena that made this frees each object file, unless it is taken from here. */
typedef struct cg_parts {
    LLVMMemoryBufferRef objects[CG_MOST_PARTS];
    int count;
} cg_parts;

/* With no objects yet. */
cg_parts *cg_new_parts(ir_arena *arena);
/* The module must be finished. A small one makes one part, on the calling thread. */
qcc_status cg_compile_parts(cg_builder *b, const cg_options *options, cg_parts *out,
                            qcc_error *error);

/* As one block for the cache, in which each object follows its size; and back. */
ir_text cg_join_parts(ir_arena *arena, const cg_parts *parts);
void cg_split_parts(const char *joined, size_t size, cg_parts *out);

#endif
