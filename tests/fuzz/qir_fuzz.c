/* QIR text. Whatever follows a NUL is the file "weights.safetensors". */
#include "frontend/qir/qir.h"
#include "tests/fuzz/exercise.h"
#include "tests/fuzz/mutate.h"

#include <string.h>

static qcc_status read_qir(ir_context *ctx, fe_chunk input)
{
    const char *text = input.data;
    size_t size = strnlen(text, input.size);
    if (size < input.size)
        fuzz_provide("weights.safetensors", (fe_chunk){text + size + 1, input.size - size - 1});
    fuzz_provide("model.qir", (fe_chunk){text, size});
    ir_module *module;
    RT_TRY(fe_load_qir(ctx, "model.qir", &module));
    return fuzz_exercise(module, input);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    return fuzz_run(read_qir, data, size);
}

size_t LLVMFuzzerCustomMutator(uint8_t *data, size_t size, size_t capacity, unsigned seed)
{
    return fuzz_mutate_qir(data, size, capacity, seed);
}
