#include "frontend/samples/image.h"
#include "frontend/samples/image_kind.h"
#include "tools/libqcc/handles.h"

#include <inttypes.h>
#include <stdio.h>

typedef struct request {
    const char *path;
    qcc_error *error;
    qcc_arrays *loaded;
    const qcc_array *arrays;
    size_t count;
    ir_arena *arena;
    const qcc_port *port; /* For an image. */
    const qcc_options *options;
    const char *model_path;
} request;

static qcc_status read_image(ir_arena *arena, const request *r)
{
    const qcc_port *port = r->port;
    fe_input input = {ir_strdup(arena, port->name), NULL, port->dtype, port->rank};
    ir_text type = {arena};
    ir_printf(&type, "%s[", rt_dtype_name(port->dtype));
    for (int axis = 0; axis < port->rank; axis++) {
        const char *name = port->dim_names[axis];
        input.dims[axis] = name ? FE_FREE_SIZE : port->shape[axis];
        ir_printf(&type, "%s%s", axis ? ", " : "",
                  name ? name : ir_format(arena, "%" PRId64, port->shape[axis]));
    }
    ir_puts(&type, "]");
    input.type_text = ir_string(&type);
    fe_sample_options options = r->options->images;
    options.model_path = r->model_path;
    fe_image_format format;
    RT_TRY(fe_choose_image_format(arena, r->path, (fe_inputs){&input, 1}, &options, &format,
                                  r->error));
    IR_PUSH(arena, r->loaded->list, (qcc_array){0});
    return fe_read_image(arena, r->path, format, r->loaded->list.items, r->error);
}

static qcc_status load(ir_arena *arena, void *data)
{
    request *r = data;
    r->loaded = IR_NEW(arena, qcc_arrays);
    r->loaded->arena = arena;
    if (r->port)
        return read_image(arena, r);
    return fe_read_arrays(arena, r->path, &r->loaded->list, &r->loaded->omitted, r->error);
}

qcc_status qcc_arrays_load(const char *path, qcc_arrays **out, qcc_error *error)
{
    API_REQUIRE(out != NULL, error);
    *out = NULL;
    API_REQUIRE(path != NULL, error);
    request r = {path, error};
    RT_TRY(api_create(NULL, load, &r, error));
    *out = r.loaded;
    return QCC_OK;
}

static qcc_status load_image(request r, qcc_arrays **out)
{
    RT_TRY(api_create(r.options, load, &r, r.error));
    *out = r.loaded;
    return QCC_OK;
}

qcc_status qcc_arrays_load_image(const char *path, const qcc_port *port, const qcc_options *options,
                                 qcc_arrays **out, qcc_error *error)
{
    API_REQUIRE(out != NULL, error);
    *out = NULL;
    API_REQUIRE(path != NULL && port != NULL, error);
    return load_image((request){path, error, .port = port, .options = api_options(options)}, out);
}

qcc_status qcc_program_load_image(const qcc_program *program, const char *path,
                                  const qcc_port *port, const qcc_options *options,
                                  qcc_arrays **out, qcc_error *error)
{
    API_REQUIRE(out != NULL, error);
    *out = NULL;
    API_REQUIRE(program != NULL && path != NULL && port != NULL, error);
    return load_image((request){path, error, .port = port, .options = api_options(options),
                                .model_path = program->model_path},
                      out);
}

int qcc_is_image(const char *path)
{
    return fe_is_image(path);
}

void qcc_arrays_free(qcc_arrays *arrays)
{
    if (arrays)
        ir_arena_free(arrays->arena);
}

size_t qcc_arrays_count(const qcc_arrays *arrays)
{
    return arrays ? (size_t)arrays->list.count : 0;
}

const qcc_array *qcc_arrays_get(const qcc_arrays *arrays, size_t index)
{
    return arrays ? API_ITEM(arrays->list, index) : NULL;
}

const char *qcc_arrays_omitted(const qcc_arrays *arrays, size_t index, qcc_error *reason)
{
    const fe_omission *omission = arrays ? API_ITEM(arrays->omitted, index) : NULL;
    if (omission && reason)
        snprintf(reason->message, sizeof reason->message, "%s", omission->message);
    return omission ? omission->name : NULL;
}

qcc_arrays *api_copy_arrays(ir_arena *arena, const qcc_arrays *arrays)
{
    if (!arrays)
        return NULL;
    qcc_arrays *copy = IR_NEW(arena, qcc_arrays);
    for (int i = 0; i < arrays->list.count; i++) {
        qcc_array array = arrays->list.items[i];
        array.name = ir_strdup(arena, array.name);
        array.data = ir_copy(arena, array.data, 1, rt_array_bytes(&array));
        IR_PUSH(arena, copy->list, array);
    }
    return copy;
}

static qcc_status save(ir_arena *arena, void *data)
{
    request *r = data;
    r->arena = arena;
    return fe_write_arrays(arena, r->path, r->arrays, r->count, r->error);
}

qcc_status qcc_arrays_save(const char *path, const qcc_array *arrays, size_t count,
                           qcc_error *error)
{
    API_REQUIRE(path != NULL && (arrays != NULL || count == 0), error);
    request r = {path, error, .arrays = arrays, .count = count};
    RT_TRY(api_create(NULL, save, &r, error));
    ir_arena_free(r.arena);
    return QCC_OK;
}
