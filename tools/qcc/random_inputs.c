#include "random_inputs.h"

#include "arrays.h"
#include "name_index.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { DEFAULT_BATCH = 1, DEFAULT_LENGTH = 16, DEFAULT_IMAGE_SIDE = 224 };

/* A model's signature alone must not be able to exhaust the machine. */
enum { MAX_RANDOM_BYTES = 1 << 30 };

/* ---- Shapes. ---- */

static bool is_channel_count(int64_t size)
{
    return size >= 1 && size <= 4;
}

static bool speaks_of_past(const char *name)
{
    return strcasestr(name, "past") || strcasestr(name, "cache");
}

/* A decoder starts with no keys or values, so that its mask is as long as its tokens. */
static bool is_past_length(const qcc_port *port, int axis)
{
    return port->rank >= 4 && axis == port->rank - 2 &&
           (speaks_of_past(port->name) || speaks_of_past(port->dim_names[axis]));
}

static int64_t default_size(const qcc_port *port, int axis)
{
    if (axis == 0)
        return DEFAULT_BATCH;
    if (is_past_length(port, axis))
        return 0;
    bool channels_first = port->rank == 4 && is_channel_count(port->shape[1]);
    bool channels_last = port->rank == 4 && is_channel_count(port->shape[3]);
    return channels_first || channels_last ? DEFAULT_IMAGE_SIDE : DEFAULT_LENGTH;
}

static int64_t bounded(int64_t size, int64_t most)
{
    return most >= 0 && most < size ? most : size;
}

/* A size for each axis that bears a symbol, in the order of the inputs. The first one counts. */
static name_index choose_sizes(const qcc_program *program, size_t count)
{
    name_index index = {allocate(count * QCC_MAX_RANK, sizeof(named_item))};
    int64_t *size = allocate(count * QCC_MAX_RANK, sizeof *size);
    for (size_t i = 0; i < count; i++) {
        const qcc_port *port = qcc_program_input(program, i);
        for (int axis = 0; axis < port->rank; axis++) {
            if (!port->dim_names[axis])
                continue;
            *size = bounded(default_size(port, axis), port->most[axis]);
            index_add(&index, port->dim_names[axis], size++);
        }
    }
    index_sort(&index);
    return index;
}

/* A symbol may have any name, such as "batch-size", but only expressions space their operators. */
static bool is_expression(const char *dim)
{
    static const char *const operators[] = {" + ", " - ", " * ", " / ", " % ", ", "};
    for (size_t i = 0; i < COUNT(operators); i++) {
        if (strstr(dim, operators[i]))
            return true;
    }
    return false;
}

static qcc_status choose_shape(const name_index *sizes, const qcc_port *port,
                               const char *model_path, qcc_array *array)
{
    *array = (qcc_array){port->name, port->dtype, port->rank};
    for (int axis = 0; axis < port->rank; axis++) {
        const char *dim = port->dim_names[axis];
        /* Exporters give the length of a decoder's mask a name such as "past_length + 1". */
        if (dim && is_expression(dim) && !speaks_of_past(dim))
            return fail(QCC_BAD_DATA, model_path,
                        "cannot make up input '%s', %s, since the size %s depends on others; "
                        "give --input, or fix them with --dim",
                        printable(port->name), port_type(port), printable(dim));
        array->shape[axis] = dim ? *(const int64_t *)index_find(sizes, dim, 0) : port->shape[axis];
    }
    return QCC_OK;
}

/* ---- Values. ---- */

/* The state of erand48, whose sequence POSIX fixes. */
typedef struct generator {
    unsigned short state[3];
} generator;

/* The Box-Muller transform. */
static float standard_normal(generator *random)
{
    double radius = sqrt(-2 * log(1 - erand48(random->state)));
    return (float)(radius * cos(2 * M_PI * erand48(random->state)));
}

/* 0 and 1 are valid as token ids, type ids and indices; a mask of ones hides nothing. */
static void fill(qcc_array *array, generator *random)
{
    size_t count = element_count(array);
    void *data = allocate(count, qcc_dtype_size(array->dtype));
    bool ones = array->dtype == QCC_BOOL || strcasestr(array->name, "mask");
    for (size_t i = 0; i < count; i++) {
        if (is_float(array->dtype))
            set_real(array->dtype, data, i, standard_normal(random));
        else
            set_integer(array->dtype, data, i, ones || erand48(random->state) < 0.5);
    }
    array->data = data;
}

qcc_status make_random_inputs(const qcc_program *program, const char *model_path, qcc_array *arrays,
                              size_t count)
{
    generator random = {{'q', 'c', 'c'}};
    name_index sizes = choose_sizes(program, count);
    size_t room = MAX_RANDOM_BYTES;
    for (size_t i = 0; i < count; i++) {
        qcc_array *array = &arrays[i];
        TRY(choose_shape(&sizes, qcc_program_input(program, i), model_path, array));
        size_t size = qcc_dtype_size(array->dtype);
        if (element_count(array) > room / size)
            return fail(QCC_UNSUPPORTED, model_path,
                        "input '%s', %s, takes random inputs past %d MiB; give --input",
                        printable(array->name), array_type(array), MAX_RANDOM_BYTES >> 20);
        room -= element_count(array) * size;
        fill(array, &random);
    }
    return QCC_OK;
}
