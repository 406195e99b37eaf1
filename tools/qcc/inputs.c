#include "inputs.h"

#include "arrays.h"
#include "name_index.h"
#include "random_inputs.h"

#include <stdio.h>
#include <string.h>
#include <unistd.h>

/* An array from a file, which may or may not become an input. */
typedef struct candidate {
    const input_file *file;
    const qcc_array *array;
    bool unnamed, used;
} candidate;

typedef struct matcher {
    const qcc_program *program;
    inputs *in;
    candidate *candidates, *end;
} matcher;

static const char *describe_ports(const qcc_program *program)
{
    name_list list = {0};
    const qcc_port *port;
    for (size_t i = 0; (port = qcc_program_input(program, i)); i++)
        list_add(&list, format_text("%s: %s", port->name, port_type(port)));
    return list_text(&list);
}

/* ---- Reading the files. ---- */

static bool exists(const char *path)
{
    return access(path, F_OK) == 0;
}

/* Both names and paths may hold '=', so a reading in which the file exists is preferred. */
static qcc_status split_argument(const qcc_program *program, const char *text, input_file *out)
{
    *out = (input_file){text};
    const qcc_port *port;
    for (size_t i = 0; (port = qcc_program_input(program, i)); i++) {
        size_t length = strlen(port->name);
        if (strncmp(text, port->name, length) == 0 && text[length] == '=' &&
            (exists(text + length + 1) || !exists(out->path)))
            *out = (input_file){text + length + 1, port};
    }
    if (out->port && !*out->path)
        return fail_usage("--input: expected a file after '%s'", text);
    const char *equals = strchr(text, '=');
    if (!out->port && !exists(text) && equals && exists(equals + 1))
        return fail(QCC_BAD_DATA, equals + 1, "the model has no input '%.*s'; it takes %s",
                    (int)(equals - text), text, describe_ports(program));
    return QCC_OK;
}

static qcc_status load_file(const arguments *args, const qcc_program *program, input_file *file,
                            qcc_error *error)
{
    const char *path = file->path;
    const qcc_port *port = file->port ? file->port : qcc_program_input(program, 0);
    if (port && qcc_is_image(path))
        return qcc_program_load_image(program, path, port, args->options, &file->arrays, error);
    return qcc_arrays_load(path, &file->arrays, error);
}

static bool is_input_of(const qcc_program *program, const input_file *file, const char *name)
{
    const qcc_port *port;
    for (size_t i = 0; (port = qcc_program_input(program, i)); i++)
        if ((!file->port || file->port == port) && strcmp(port->name, name) == 0)
            return true;
    return false;
}

/* An array of strings or the like does no harm, unless it is named for an input. */
static qcc_status check_omitted(const qcc_program *program, const input_file *file)
{
    name_list unused = {0};
    const char *name;
    qcc_error reason;
    for (size_t i = 0; (name = qcc_arrays_omitted(file->arrays, i, &reason)); i++) {
        if (is_input_of(program, file, name))
            return check_library(QCC_BAD_DATA, &reason, file->path);
        list_add(&unused, format_text("'%s'", name));
    }
    if (unused.count)
        print_note(file->path, "ignoring %s, which no input can hold", list_text(&unused));
    return QCC_OK;
}

static qcc_status read_files(const arguments *args, const qcc_program *program, inputs *in)
{
    in->files = allocate(args->input_count, sizeof *in->files);
    in->file_count = args->input_count;
    for (size_t i = 0; i < in->file_count; i++) {
        input_file *file = &in->files[i];
        qcc_error error;
        TRY(split_argument(program, args->inputs[i], file));
        TRY(check_library(load_file(args, program, file, &error), &error, file->path));
        TRY(check_omitted(program, file));
    }
    return QCC_OK;
}

/* ---- Giving each input an array. ---- */

/* What numpy.savez calls its positional arguments. */
static bool is_default_name(const char *name, size_t position)
{
    char expected[32];
    snprintf(expected, sizeof expected, "arr_%zu", position);
    return strcmp(name, expected) == 0;
}

static void list_candidates(matcher *m)
{
    const input_file *files = m->in->files, *end = files + m->in->file_count;
    size_t count = 0;
    for (const input_file *file = files; file < end; file++)
        count += qcc_arrays_count(file->arrays);
    m->candidates = m->end = allocate(count, sizeof *m->candidates);
    for (const input_file *file = files; file < end; file++) {
        const qcc_array *array;
        for (size_t i = 0, position = 0; (array = qcc_arrays_get(file->arrays, i)); i++) {
            bool unnamed = !file->port && (!array->name || is_default_name(array->name, position));
            position += unnamed;
            *m->end++ = (candidate){file, array, unnamed};
        }
    }
}

/* The input that the array is meant for; NULL if that is not known. */
static const char *intended_name(const candidate *c)
{
    const qcc_port *port = c->file->port;
    const char *name = c->array->name;
    if (port && qcc_arrays_count(c->file->arrays) == 1)
        return port->name;
    return !port || (name && strcmp(name, port->name) == 0) ? name : NULL;
}

static bool shape_fits(const qcc_array *array, const qcc_port *port)
{
    bool fits = array->rank == port->rank;
    for (int axis = 0; fits && axis < port->rank; axis++)
        fits = port->shape[axis] < 0 || port->shape[axis] == array->shape[axis];
    return fits;
}

/* A run would check the shape too, but cannot say which file is at fault. */
static qcc_status assign(matcher *m, size_t index, candidate *c)
{
    const qcc_port *port = qcc_program_input(m->program, index);
    const char *path = c->file->path;
    if (m->in->paths[index])
        return fail_usage("input '%s' is given twice, by %s and by %s", printable(port->name),
                          m->in->paths[index], path);
    if (!shape_fits(c->array, port))
        return fail(QCC_BAD_DATA, path, "input '%s': expected %s, found %s", printable(port->name),
                    port_type(port), array_type(c->array));
    c->used = true;
    m->in->paths[index] = path;
    m->in->arrays[index] = *c->array;
    m->in->arrays[index].name = port->name;
    return convert_array(&m->in->arrays[index], port->dtype, path);
}

static qcc_status match_by_name(matcher *m)
{
    name_index named = {allocate((size_t)(m->end - m->candidates), sizeof(named_item))};
    for (candidate *c = m->candidates; c < m->end; c++) {
        if (intended_name(c))
            index_add(&named, intended_name(c), c);
    }
    index_sort(&named);
    for (size_t i = 0; i < m->in->count; i++) {
        const char *name = qcc_program_input(m->program, i)->name;
        candidate *c;
        for (size_t nth = 0; (c = index_find(&named, name, nth)); nth++)
            TRY(assign(m, i, c));
    }
    return QCC_OK;
}

/* The first unused array with no name, from `c` on. */
static candidate *next_unnamed(const matcher *m, candidate *c)
{
    while (c < m->end && (c->used || !c->unnamed))
        c++;
    return c;
}

static bool fits_open_input(const matcher *m, const candidate *c)
{
    for (size_t i = 0; i < m->in->count; i++) {
        if (!m->in->paths[i] && shape_fits(c->array, qcc_program_input(m->program, i)))
            return true;
    }
    return false;
}

/* Whether each open input has an unnamed array, and no array left over could take its place. */
static bool order_is_clear(const matcher *m)
{
    size_t open = 0, unnamed = 0;
    for (size_t i = 0; i < m->in->count; i++)
        open += !m->in->paths[i];
    for (candidate *c = m->candidates; (c = next_unnamed(m, c)) < m->end; c++) {
        if (++unnamed > open && fits_open_input(m, c))
            return false;
    }
    return unnamed >= open;
}

static qcc_status match_by_position(matcher *m)
{
    candidate *c = m->candidates;
    for (size_t i = 0; i < m->in->count; i++) {
        if (!m->in->paths[i]) {
            c = next_unnamed(m, c);
            TRY(assign(m, i, c));
        }
    }
    return QCC_OK;
}

static qcc_status report_missing(const matcher *m)
{
    name_list missing = {0}, found = {0};
    for (size_t i = 0; i < m->in->count; i++) {
        if (!m->in->paths[i])
            list_add(&missing, format_text("'%s'", qcc_program_input(m->program, i)->name));
    }
    for (const candidate *c = m->candidates; c < m->end; c++) {
        const char *name = c->array->name ? c->array->name : c->file->path;
        list_add(&found, format_text("%s: %s", name, array_type(c->array)));
    }
    print_error(input_paths(m->in),
                "no array is named for input%s %s\n  the model takes  %s\n  the data has     %s",
                missing.count == 1 ? "" : "s", list_text(&missing), describe_ports(m->program),
                list_text(&found));
    print_note("qcc", "name each array after its input, or use --input=NAME=FILE.npy");
    return QCC_BAD_DATA;
}

/* Spare arrays, such as labels, are normal. A whole file that goes unused is a mistake. */
static qcc_status check_unused(const matcher *m, const input_file *file)
{
    name_list unused = {0};
    for (const candidate *c = m->candidates; c < m->end; c++) {
        if (c->file == file && !c->used)
            list_add(&unused, format_text("'%s'", c->array->name ? c->array->name : ""));
    }
    if (unused.count == 0)
        return QCC_OK;
    if (unused.count == qcc_arrays_count(file->arrays))
        return fail(QCC_BAD_DATA, file->path, "no input is left for this file; the model takes %s",
                    describe_ports(m->program));
    print_note(file->path, "ignoring %s, which the model does not take", list_text(&unused));
    return QCC_OK;
}

static qcc_status match_inputs(const qcc_program *program, inputs *in)
{
    matcher m = {program, in};
    list_candidates(&m);
    TRY(match_by_name(&m));
    TRY(order_is_clear(&m) ? match_by_position(&m) : report_missing(&m));
    for (size_t i = 0; i < in->file_count; i++)
        TRY(check_unused(&m, &in->files[i]));
    return QCC_OK;
}

/* Takes the bundled inputs if they fit, which they need not: --dim may have fixed other sizes. */
static bool take_bundled(const arguments *args, const qcc_program *program,
                         const qcc_arrays *bundled, inputs *in)
{
    if (!bundled || in->count == 0)
        return false;
    for (size_t i = 0; i < in->count; i++) {
        const qcc_port *port = qcc_program_input(program, i);
        const qcc_array *array = qcc_arrays_get(bundled, i);
        if (!array || !shape_fits(array, port)) {
            print_note(args->model, "ignoring the bundled inputs, which do not fit %s",
                       describe_ports(program));
            return false;
        }
        in->arrays[i] = *array;
        in->arrays[i].name = array->name ? array->name : port->name;
    }
    for (size_t i = 0; i < in->count; i++)
        in->paths[i] = args->model;
    in->bundled = true;
    return true;
}

qcc_status gather_inputs(const arguments *args, const qcc_program *program,
                         const qcc_arrays *bundled, inputs *out)
{
    *out = (inputs){0};
    while (qcc_program_input(program, out->count))
        out->count++;
    out->arrays = allocate(out->count, sizeof *out->arrays);
    out->paths = (const char **)allocate(out->count, sizeof *out->paths);
    if (args->input_count == 0 && take_bundled(args, program, bundled, out))
        return QCC_OK;
    if (args->input_count == 0)
        return make_random_inputs(program, args->model, out->arrays, out->count);
    TRY(read_files(args, program, out));
    return match_inputs(program, out);
}

void free_inputs(inputs *in)
{
    for (size_t i = 0; i < in->file_count; i++)
        qcc_arrays_free(in->files[i].arrays);
}

const char *input_paths(const inputs *in)
{
    name_list list = {0};
    for (size_t i = 0; i < in->file_count; i++)
        list_add(&list, in->files[i].path);
    return list_text(&list);
}
