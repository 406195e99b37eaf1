#include "codegen/perf_map.h"

#include <fcntl.h>
#include <inttypes.h>
#include <llvm-c/Object.h>
#include <sys/stat.h>
#include <unistd.h>

static void dispose_binary(void *binary)
{
    LLVMDisposeBinary(binary);
}

static void dispose_iterator(void *iterator)
{
    LLVMDisposeSymbolIterator(iterator);
}

void cg_measure_functions(cg_builder *b, LLVMMemoryBufferRef object, ir_table *sizes)
{
    ir_arena *arena = ir_arena_new(b->arena);
    void **binary = ir_arena_defer(arena, dispose_binary);
    void **symbol = ir_arena_defer(arena, dispose_iterator);
    char *message = NULL;
    *binary = LLVMCreateBinary(object, b->llvm, &message);
    LLVMDisposeMessage(message);
    *symbol = *binary ? LLVMObjectFileCopySymbolIterator(*binary) : NULL;
    for (; *symbol && !LLVMObjectFileIsSymbolIteratorAtEnd(*binary, *symbol);
         LLVMMoveToNextSymbol(*symbol)) {
        uint64_t size = LLVMGetSymbolSize(*symbol);
        *ir_name_place(sizes, LLVMGetSymbolName(*symbol)) =
            ir_copy(b->arena, &size, 1, sizeof size);
    }
    ir_arena_free(arena);
}

void cg_write_perf_map(cg_builder *b, const rt_code *functions, const ir_table *sizes)
{
    ir_text text = {b->arena};
    for (int i = 0; i < b->exports.count; i++) {
        const uint64_t *size = ir_name_find(sizes, b->exports.items[i]);
        if (size)
            ir_printf(&text, "%" PRIxPTR " %" PRIx64 " %s\n", (uintptr_t)functions[i + 1], *size,
                      b->exports.items[i]);
    }
    /* Another user may have made a file of this name first, so its owner is checked. */
    int file = open(ir_format(b->arena, "/tmp/perf-%ld.map", (long)getpid()),
                    O_WRONLY | O_CREAT | O_APPEND | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC, 0600);
    struct stat facts;
    if (file < 0)
        return;
    if (fstat(file, &facts) == 0 && facts.st_uid == geteuid() && facts.st_nlink == 1)
        (void)!write(file, ir_string(&text), text.size);
    close(file);
}
