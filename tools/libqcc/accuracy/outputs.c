/* Compares one output of a run with float's. Its port tells which axes hold columns, and which
 * positions a mask among the inputs marks as padding. */
#include "tools/libqcc/accuracy/lab.h"

#include <string.h>

bool api_name_has(const char *name, const char *word)
{
    for (; *name; name++) {
        size_t i = 0;
        while (word[i] && (name[i] == word[i] || name[i] == word[i] - 'a' + 'A'))
            i++;
        if (!word[i])
            return true;
    }
    return false;
}

/* ---- Padding ---- */

/* PyTorch's "key_padding_mask" marks padding with 1 and Keras's "padding_mask" with 0, so the
 * values of a mask named so cannot be trusted either way. */
static bool is_mask_for(const qcc_port *input, const qcc_port *output)
{
    if (rt_dtype_is_float(input->dtype) || input->rank != 2 || output->rank < 2 ||
        !api_name_has(input->name, "mask") || api_name_has(input->name, "pad"))
        return false;
    /* A fixed [1, 128] may as well be 128 features as 128 positions. */
    if (output->rank == 2 && !output->dim_names[1])
        return false;
    /* Only the lengths must have one name. Exporters may name each input's batch differently. */
    const char *a = input->dim_names[1], *b = output->dim_names[1];
    return a && b ? strcmp(a, b) == 0 : input->shape[1] == output->shape[1];
}

static const qcc_array *current_input(const api_lab *lab, const qcc_port *port, size_t index)
{
    for (size_t i = 0; i < lab->input_count; i++)
        if (lab->inputs[i].name ? strcmp(lab->inputs[i].name, port->name) == 0 : i == index)
            return &lab->inputs[i];
    return NULL;
}

/* Whether the mask holds ones, perhaps zeros, and nothing else. */
static bool is_binary(const qcc_array *mask)
{
    bool has_one = false;
    for (int64_t i = 0, count = pass_element_count(mask); i < count; i++) {
        double value = pass_element_at(mask, i);
        if (value != 0 && value != 1)
            return false;
        has_one |= value == 1;
    }
    return has_one;
}

/* For each of the output's [batch, length] positions, whether any mask keeps it; NULL if the
 * output has no mask. */
static const bool *find_kept(const api_lab *lab, const qcc_program *program, const qcc_port *port,
                             const qcc_array *output, ir_arena *arena)
{
    bool *kept = NULL;
    const qcc_port *input;
    for (size_t i = 0; (input = qcc_program_input(program, i)); i++) {
        const qcc_array *mask = is_mask_for(input, port) ? current_input(lab, input, i) : NULL;
        if (!mask || mask->shape[0] != output->shape[0] || mask->shape[1] != output->shape[1] ||
            !is_binary(mask))
            continue;
        int64_t positions = pass_element_count(mask);
        kept = kept ? kept : IR_ARRAY(arena, bool, positions);
        for (int64_t p = 0; p < positions; p++)
            kept[p] |= pass_element_at(mask, p) != 0;
    }
    return kept;
}

/* Makes [batch, length, ...] into [kept positions, ...]. */
static qcc_array without_padding(const qcc_array *array, const bool *kept, ir_arena *arena)
{
    qcc_array packed = {.dtype = array->dtype, .rank = array->rank - 1};
    memcpy(packed.shape + 1, array->shape + 2, (size_t)(array->rank - 2) * sizeof *array->shape);
    size_t size =
        (size_t)rt_element_count(array->rank - 2, array->shape + 2) * rt_dtype_size(array->dtype);
    size_t positions = (size_t)(array->shape[0] * array->shape[1]);
    char *data = ir_alloc(arena, positions, size);
    for (size_t p = 0; p < positions; p++)
        if (kept[p])
            memcpy(data + (size_t)packed.shape[0]++ * size, (const char *)array->data + p * size,
                   size);
    packed.data = data;
    return packed;
}

/* ---- Columns ---- */

/* Whether a vector holds one value for each sample, rather than the features of one sample. */
static bool runs_along_batch(const api_lab *lab, const qcc_port *port)
{
    return port->dim_names[0] || (lab->input_count && lab->inputs[0].rank > 1 &&
                                  lab->inputs[0].shape[0] == port->shape[0]);
}

static void add_columns(const api_lab *lab, const qcc_port *port, const qcc_array *exact,
                        const qcc_array *found, pass_match *match)
{
    bool is_one_column = exact->rank == 1 && (port->rank > 1 || runs_along_batch(lab, port));
    pass_add_columns(&match->last_axis, lab->arena, exact, found,
                     is_one_column ? -1 : exact->rank - 1);
    if (exact->rank >= 3)
        pass_add_columns(&match->second_axis, lab->arena, exact, found, 1);
}

/* ---- Classes ---- */

static int64_t top_class(const qcc_array *scores, int64_t start, int64_t classes)
{
    int64_t top = start;
    for (int64_t i = start + 1; i < start + classes; i++)
        top = pass_element_at(scores, i) > pass_element_at(scores, top) ? i : top;
    return top;
}

static bool can_hold_classes(const qcc_port *port)
{
    return rt_dtype_is_float(port->dtype) && (port->rank == 2 || port->rank == 3) &&
           port->shape[port->rank - 1] >= 2;
}

static void add_classes(const qcc_array *exact, const qcc_array *found, pass_match *match)
{
    int64_t classes = exact->shape[exact->rank - 1], count = pass_element_count(exact);
    for (int64_t start = 0; start < count; start += classes) {
        match->rows++;
        match->agreeing += top_class(exact, start, classes) == top_class(found, start, classes);
    }
}

void api_add_output(const api_lab *lab, const qcc_program *program, size_t index,
                    const qcc_array *exact, const qcc_array *found, pass_match *match)
{
    if (!pass_have_same_shape(exact, found) || !pass_element_count(exact)) {
        pass_add_match(match, exact, found);
        return;
    }
    ir_arena *scratch = ir_arena_new(lab->arena);
    const qcc_port *port = qcc_program_output(program, index);
    const bool *kept = find_kept(lab, program, port, exact, scratch);
    qcc_array x = kept ? without_padding(exact, kept, scratch) : *exact;
    qcc_array y = kept ? without_padding(found, kept, scratch) : *found;
    pass_add_match(match, &x, &y);
    add_columns(lab, port, &x, &y, match);
    if (can_hold_classes(port))
        add_classes(&x, &y, match);
    ir_arena_free(scratch);
}
