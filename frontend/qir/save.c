#include "frontend/qir/qir.h"
#include "frontend/safetensors.h"
#include "ir/print.h"

static const char *store_tensor(void *store, rt_tensor *tensor, const char *hint)
{
    return fe_store_tensor(store, tensor, hint);
}

fe_chunk fe_print_qir(const ir_module *module, fe_tensor_store *store, const char *weights_file)
{
    ir_text text = {store->arena};
    ir_print_options options = {.weights_file = weights_file, .store = store_tensor, .data = store};
    ir_print_module(&text, module, &options);
    return (fe_chunk){text.data, text.size};
}

static qcc_status save(ir_arena *arena, const ir_module *module, const char *path)
{
    fe_tensor_store store = fe_tensor_store_new(arena);
    const char *weights_path = fe_with_extension(arena, path, ".safetensors");
    fe_chunk text = fe_print_qir(module, &store, fe_base_name(weights_path));
    if (store.arrays.count)
        return fe_write_pair(fe_safetensors_file(&store, weights_path), (fe_file){path, &text, 1},
                             module->ctx->error);
    text = fe_print_qir(module, &store, NULL); /* It turns out to need no weights file. */
    return fe_write_file(path, &text, 1, module->ctx->error);
}

qcc_status fe_save_qir(const ir_module *module, const char *path)
{
    ir_arena *arena = ir_arena_new(module->ctx->arena);
    qcc_status status = save(arena, module, path);
    ir_arena_free(arena);
    return status;
}
