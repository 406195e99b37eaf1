#include "frontend/samples/variation.h"

#include "frontend/files/files.h"
#include "frontend/samples/picture.h"

#include <math.h>

/* The first finite value that an input took in each channel. */
typedef struct fe_first_values {
    bool is_set[FE_RGB];
    double value[FE_RGB];
} first_values;

/* Masks, positions and lengths only describe another input, and vary even beside a placeholder. */
static bool is_auxiliary(const qcc_array *input)
{
    static const char *const endings[] = {"mask", "position_ids", "type_ids", "length", "lengths"};
    for (int i = 0; input->name && i < RT_COUNT(endings); i++)
        if (fe_has_extension(input->name, endings[i]))
            return true;
    return false;
}

/* A blank image has three values once it is normalized, so each of its channels is watched apart.
 * Returns how many elements in a row belong to one channel, or 0 if this is no colour image. */
static int64_t channel_run(const qcc_array *input)
{
    enum { IMAGE_RANK = 3 };
    if (input->rank < IMAGE_RANK || input->rank > IMAGE_RANK + 1)
        return 0;
    const int64_t *dims = input->shape + input->rank - IMAGE_RANK;
    if (dims[0] == FE_RGB && dims[1] > 1 && dims[2] > 1)
        return dims[1] * dims[2];
    return dims[2] == FE_RGB && dims[0] > 1 && dims[1] > 1;
}

static bool differs(first_values *first, const qcc_array *input)
{
    const rt_tensor elements = {input->dtype, .data = (void *)input->data};
    int64_t count = rt_element_count(input->rank, input->shape), run = channel_run(input);
    for (int64_t i = 0; i < count; i++) {
        double value = rt_get_real(&elements, i);
        int64_t channel = run ? i / run % FE_RGB : 0;
        if (!isfinite(value))
            continue;
        if (first->is_set[channel] && first->value[channel] != value)
            return true;
        first->is_set[channel] = true;
        first->value[channel] = value;
    }
    return false;
}

void fe_watch_sample(fe_variation *v, const qcc_array *inputs, size_t count)
{
    if (!v->inputs)
        v->inputs = IR_ARRAY(v->arena, first_values, count);
    bool all_auxiliary = true;
    for (size_t i = 0; i < count; i++)
        all_auxiliary &= is_auxiliary(&inputs[i]);
    for (size_t i = 0; i < count && !v->varies; i++)
        if (all_auxiliary || !is_auxiliary(&inputs[i]))
            v->varies = differs(&v->inputs[i], &inputs[i]);
}

qcc_status fe_check_variation(const fe_variation *v, const char *place, qcc_error *error)
{
    if (v->varies)
        return QCC_OK;
    return rt_fail(
        error, QCC_BAD_DATA, place,
        "the data does not vary: apart from masks, positions and lengths, each input has "
        "one value or colour throughout; quantizing needs real samples");
}
