/* Quantized models in the cache, so that a second load need not even parse the source.
 *
 * The source and the options lead to a list of the weights files that the source names. With those
 * files too, they lead to the saved module, and to notes on what a saved module does not hold. */
#include "frontend/files/sources.h"
#include "frontend/qmod.h"
#include "frontend/samples/preprocessing.h"
#include "ir/support/workers.h"
#include "tools/libqcc/handles.h"

#include <string.h>

typedef struct digests {
    fe_digest source, whole; /* Without the weights files, and with them. */
} digests;

typedef struct lookup {
    const char *path;
    const qcc_options *options;
    ir_arena *arena;
    fe_cache *cache;
    ir_context *hashing;
    digests contents, stamps;
    bool has_stamps;
    qcc_model *model;
    qcc_error *error;
} lookup;

/* ---- Keys ---- */

static bool is_among(const char *name, const char *const *names)
{
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names != NULL;
}

/* Whether loading and quantizing do nothing but give a model, and need nothing but files. */
static bool is_repeatable(const qcc_options *o)
{
    static const char *const talkative[] = {"print-after", "block", NULL};
    for (int i = 0; i < o->settings.count; i++)
        if (is_among(o->settings.items[i].name, talkative))
            return false;
    return o->quantize != API_NONE && !o->host_ops.count && !o->images.feed.read &&
           !o->observations.count;
}

/* An option counts unless it is known not to, so that a new one cannot bring up a stale model. */
static void mix_options(fe_digest *digest, const qcc_options *o)
{
    static const char *const apart[] = {
        "threads",   "device",      "cpu",           "target",       "winograd", "profile",
        "interpret", "cache",       "cache-dir",     "cache-size",   "perf-map", "calibrate",
        "qconfig",   "map-weights", "private-state", "lazy-weights", "context",  NULL};
    for (int i = 0; i < o->settings.count; i++)
        if (!is_among(o->settings.items[i].name, apart)) {
            fe_mix_text(digest, o->settings.items[i].name);
            fe_mix_text(digest, o->settings.items[i].value);
        }
    for (int i = 0; i < o->passes.qconfigs.count; i++) {
        fe_mix_text(digest, o->passes.qconfigs.items[i].pattern);
        fe_mix_text(digest, o->passes.qconfigs.items[i].qconfig->name);
    }
}

/* A file's name says how to read it, and may name the module. */
static bool mix_named_file(const lookup *l, fe_digest *digest, const char *path, fe_file_mixer mix)
{
    fe_mix_text(digest, fe_base_name(path));
    return fe_mix_files(digest, l->hashing, path, mix);
}

/* What the model's preprocessing file says, since calibrating on images may go by it. */
static void mix_preprocessing(const lookup *l, fe_digest *digest)
{
    const char *path = fe_anchor_model_path(l->arena, l->path);
    fe_normalization said;
    bool found;
    if (path && fe_read_preprocessing(l->arena, path, &found, &said, NULL) == QCC_OK && found)
        fe_mix(digest, &said, sizeof said);
}

static bool digest_source(const lookup *l, fe_file_mixer mix, digests *out)
{
    fe_digest *digest = &out->source;
    *digest = (fe_digest){0};
    mix_options(digest, l->options);
    if (l->options->calibrate)
        mix_preprocessing(l, digest);
    return mix_named_file(l, digest, l->path, mix) &&
           (!l->options->calibrate || mix_named_file(l, digest, l->options->calibrate, mix));
}

/* Follows digest_source. Each of `names` ends in a NUL. */
static bool digest_whole(const lookup *l, fe_chunk names, fe_file_mixer mix, digests *out)
{
    out->whole = out->source;
    bool readable = true;
    const char *name = names.data;
    for (size_t at = 0; readable && at < names.size; at += strlen(name + at) + 1)
        readable = fe_mix_files(&out->whole, l->hashing,
                                fe_path_beside(l->arena, l->path, name + at), mix);
    return readable;
}

static rt_cache_key key_of(const char *kind, const fe_digest *digest)
{
    return (rt_cache_key){kind, NULL, digest, sizeof *digest};
}

static const char *module_entry(const lookup *l)
{
    rt_cache_key key = key_of("model", &l->contents.whole);
    return fe_entry_name(l->cache, l->arena, &key);
}

/* ---- Notes: what quantizing did, and then the line and column of each module, method and node,
 * so that errors still point into the source ---- */

typedef struct outcome {
    char kind[16];
    int64_t samples;
    double sqnr;
    size_t qconfig_size; /* The qconfig's text follows these notes, with its NUL. */
} outcome;

typedef struct position {
    int line, column;
} position;

typedef IR_LIST(ir_loc *) places;

static void list_places(ir_arena *arena, ir_module *module, places *list)
{
    IR_PUSH(arena, *list, &module->loc);
    for (int i = 0; i < module->methods.count; i++) {
        IR_PUSH(arena, *list, &module->methods.items[i]->loc);
        IR_EACH_NESTED_NODE (n, module->methods.items[i]->graph)
            IR_PUSH(arena, *list, &n->loc);
    }
    for (int i = 0; i < module->modules.count; i++)
        list_places(arena, module->modules.items[i], list);
}

static ir_text write_notes(const lookup *l)
{
    ir_text notes = {l->arena};
    const qcc_quantization *q = &l->model->quantization;
    outcome done = {"", q->samples, q->sqnr, q->qconfig ? strlen(q->qconfig) + 1 : 0};
    strncpy(done.kind, q->kind, sizeof done.kind - 1);
    ir_write(&notes, &done, sizeof done);
    places all = {0};
    list_places(l->arena, l->model->module, &all);
    for (int i = 0; i < all.count; i++)
        ir_write(&notes, &(position){all.items[i]->line, all.items[i]->column}, sizeof(position));
    ir_puts(&notes, q->qconfig ? q->qconfig : "");
    ir_write(&notes, "", q->qconfig != NULL);
    return notes;
}

static bool apply_notes(qcc_model *model, const char *path, fe_chunk notes)
{
    places all = {0};
    list_places(model->arena, model->module, &all);
    const outcome *done = notes.data;
    if (notes.size != sizeof *done + (size_t)all.count * sizeof(position) + done->qconfig_size)
        return false;
    const position *at = (const position *)(done + 1);
    const char *file = ir_strdup(model->arena, path);
    for (int i = 0; i < all.count; i++)
        *all.items[i] = (ir_loc){file, NULL, at[i].line, at[i].column};
    const char *qconfig = done->qconfig_size ? (const char *)(at + all.count) : NULL;
    model->quantization = (qcc_quantization){ir_strdup(model->arena, done->kind), done->samples,
                                             ir_strdup(model->arena, qconfig), done->sqnr, true};
    return true;
}

/* ---- Fetching ---- */

static bool fetch(const lookup *l, rt_cache_key key, fe_chunk *out)
{
    void **memory = ir_arena_defer(l->arena, rt_free);
    rt_buffer buffer = {0};
    bool found = l->cache->entries.fetch(&l->cache->entries, &key, &buffer);
    *out = (fe_chunk){*memory = buffer.data, buffer.capacity};
    return found;
}

typedef struct revival {
    const fe_cache *cache;
    const char *entry, *source;
    const qcc_options *options;
    fe_chunk notes, names; /* The latter are of the source's weights files. */
    qcc_model *model;
} revival;

static qcc_status revive(ir_arena *arena, void *data)
{
    revival *r = data;
    r->model = api_new_model(arena, r->options, NULL);
    ir_arena *scratch = ir_arena_new(arena);
    fe_reader *entry = fe_open_entry(r->cache, scratch, r->entry);
    RT_TRY(entry ? fe_load_qmod_from(r->model->ctx, entry, &r->model->module) : QCC_IO_ERROR);
    ir_arena_free(scratch);
    const char *name = r->names.data;
    for (size_t at = 0; at < r->names.size; at += strlen(name + at) + 1)
        ir_note_weights_file(r->model->ctx, name + at);
    r->model->path = fe_anchor_model_path(arena, r->source);
    fe_note_source(r->model->ctx, r->source);
    fe_note_weights_sources(r->model->ctx, r->source);
    return apply_notes(r->model, r->source, r->notes) ? QCC_OK : QCC_BAD_MODEL;
}

static bool fetch_model(lookup *l)
{
    revival r = {.cache = l->cache, .source = l->path, .options = l->options};
    if (!fetch(l, key_of("files", &l->contents.source), &r.names) ||
        !digest_whole(l, r.names, fe_mix_contents, &l->contents) ||
        !fetch(l, key_of("notes", &l->contents.whole), &r.notes))
        return false;
    r.entry = module_entry(l);
    if (api_create(l->options, revive, &r, NULL) != QCC_OK)
        return false;
    l->model = r.model;
    return true;
}

/* ---- Making and keeping ---- */

static void keep(const lookup *l, rt_cache_key key, fe_chunk contents)
{
    l->cache->entries.keep(&l->cache->entries, &key, contents.data, contents.size);
}

static bool still_give(const lookup *l, fe_chunk names, fe_file_mixer mix, const digests *before)
{
    digests now;
    return digest_source(l, mix, &now) && digest_whole(l, names, mix, &now) &&
           memcmp(&now, before, sizeof now) == 0;
}

/* Whether no file changed while the model was being made from it. */
static bool is_unchanged(const lookup *l, fe_chunk names)
{
    return (l->has_stamps && still_give(l, names, fe_mix_stamp, &l->stamps)) ||
           still_give(l, names, fe_mix_contents, &l->contents);
}

static void keep_model(const lookup *l, fe_chunk names)
{
    fe_file file;
    ir_text notes = write_notes(l);
    l->model->ctx->error = NULL;
    if (fe_qmod_file(l->arena, l->model->module, module_entry(l), &file) != QCC_OK)
        return;
    fe_write_entry(l->cache, l->arena, file);
    keep(l, key_of("notes", &l->contents.whole), (fe_chunk){notes.data, notes.size});
    keep(l, key_of("files", &l->contents.source), names);
}

static qcc_status make_model(lookup *l, bool to_keep)
{
    qcc_options lazy = *l->options;
    lazy.lazy_weights = true;
    RT_TRY(qcc_model_load(l->path, &lazy, &l->model, l->error));
    ir_text text = {l->arena};
    const ir_context *ctx = l->model->ctx;
    for (int i = 0; i < ctx->weights_files.count; i++)
        ir_write(&text, ctx->weights_files.items[i], strlen(ctx->weights_files.items[i]) + 1);
    fe_chunk names = {ir_string(&text), text.size};
    l->has_stamps = l->has_stamps && digest_whole(l, names, fe_mix_stamp, &l->stamps);
    to_keep = to_keep && digest_whole(l, names, fe_mix_contents, &l->contents);
    RT_TRY(qcc_model_quantize(l->model, l->options, l->error));
    bool is_a_copy =
        fe_has_extension(l->path, ".qmod") && strcmp(l->model->quantization.kind, "none") == 0;
    if (to_keep && !is_a_copy && is_unchanged(l, names))
        keep_model(l, names);
    return QCC_OK;
}

static qcc_status look_up(void *data)
{
    lookup *l = data;
    l->cache = is_repeatable(l->options) ? api_open_cache(l->arena, l->options) : NULL;
    if (!l->cache)
        return make_model(l, false);
    l->hashing = ir_context_new(l->arena, NULL);
    ir_lend_threads(l->hashing, l->arena, api_threads(l->options));
    l->has_stamps = digest_source(l, fe_mix_stamp, &l->stamps);
    bool has_key = digest_source(l, fe_mix_contents, &l->contents);
    return has_key && fetch_model(l) ? QCC_OK : make_model(l, has_key);
}

qcc_status qcc_model_load_quantized(const char *path, const qcc_options *options, qcc_model **out,
                                    qcc_error *error)
{
    API_REQUIRE(out != NULL, error);
    *out = NULL;
    API_REQUIRE(path != NULL, error);
    options = api_options(options);
    lookup l = {path, options, ir_arena_root(options->allocator), .error = error};
    qcc_status status = l.arena ? ir_protect(l.arena, look_up, &l, error) : rt_no_memory(error);
    ir_arena_free(l.arena);
    if (status == QCC_OK)
        *out = l.model;
    else
        qcc_model_free(l.model);
    return status;
}
