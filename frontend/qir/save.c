#include "frontend/files/checksum.h"
#include "frontend/files/side_file.h"
#include "frontend/qir/qir.h"
#include "frontend/safetensors/safetensors.h"
#include "ir/print.h"

static const char *store_tensor(void *store, rt_tensor *tensor, const char *hint)
{
    return fe_store_tensor(store, tensor, hint);
}

static fe_chunk print(const ir_module *module, fe_tensor_store *store, const char *weights_file,
                      const char *weights_id)
{
    ir_text text = {store->arena};
    ir_print_options options = {.weights_file = weights_file,
                                .weights_id = weights_id,
                                .store = store_tensor,
                                .data = store};
    ir_print_module(&text, module, &options);
    return (fe_chunk){text.data, text.size};
}

fe_chunk fe_print_qir(const ir_module *module, fe_tensor_store *store, const char *weights_file)
{
    return print(module, store, weights_file, NULL);
}

typedef struct saver {
    const ir_module *module;
    const char *path;
    fe_tensor_store store;
    fe_checksum weights_id;
} saver;

static fe_file compose_text(void *data, const char *weights_name)
{
    saver *s = data;
    fe_chunk text = print(s->module, &s->store, weights_name, s->weights_id.digits);
    return (fe_file){s->path, ir_copy(s->store.arena, &text, 1, sizeof text), 1};
}

/* The id is the checksum of the tensors alone, so equal models give equal files. */
static fe_file compose_weights(saver *s)
{
    ir_arena *arena = s->store.arena;
    const char *path = fe_with_extension(arena, s->path, ".safetensors");
    fe_file tensors = fe_safetensors_file(&s->store, path);
    s->weights_id = fe_sum_chunks(tensors.chunks, tensors.count);
    IR_PUSH(arena, s->store.metadata, (fe_metadatum){"origin", fe_side_mark(arena, s->path)});
    IR_PUSH(arena, s->store.metadata, (fe_metadatum){FE_WEIGHTS_ID_KEY, s->weights_id.digits});
    return fe_safetensors_file(&s->store, path);
}

static qcc_status save(ir_arena *arena, const ir_module *module, const char *path)
{
    saver s = {module, path, fe_tensor_store_new(arena)};
    fe_chunk text = fe_print_qir(module, &s.store, NULL); /* Printing fills the store. */
    if (!s.store.arrays.count)
        return fe_write_file(path, &text, 1, module->ctx->error);
    return fe_write_with_weights(module->ctx, arena, compose_weights(&s), compose_text, &s);
}

qcc_status fe_save_qir(const ir_module *module, const char *path)
{
    ir_arena *arena = ir_arena_new(module->ctx->arena);
    qcc_status status = save(arena, module, path);
    ir_arena_free(arena);
    return status;
}
