/* What observers have seen, as arrays that can be kept, merged and put back.
 *
 * The first array counts the samples, and the second is the format's version, which is 1 if it is
 * left out. Each attribute of each activation's observer follows, named
 * "KIND:OBSERVER:LAYER.ATTRIBUTE". Weights are observed anew every time.
 *
 * The versions are laid out alike, but are of different graphs; see `as_first_observed` in pass.h.
 */
#include "passes/quantize/observe/observers.h"
#include "runtime/statistics.h"
#include "tools/libqcc/handles.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { FORMAT_VERSION = 2, HEADING_ARRAYS = 2 };

static const char SAMPLES[] = "samples", VERSION[] = "version", AVERAGING_KIND[] = "MovingAverage:";

#define refuse(error, ...) rt_fail(error, QCC_BAD_DATA, "observations", __VA_ARGS__)
#define ADVICE "they must come from one model, with the same options"

static fe_arrays new_set(ir_arena *arena, int64_t samples, int64_t version)
{
    const void *count = ir_copy(arena, &samples, 1, sizeof samples);
    fe_arrays set = {0};
    IR_PUSH(arena, set, (qcc_array){SAMPLES, QCC_I64, .data = count});
    IR_PUSH(arena, set,
            (qcc_array){VERSION, QCC_I64, .data = ir_copy(arena, &version, 1, sizeof version)});
    return set;
}

static int64_t number_in(const qcc_array *scalar)
{
    return *(const int64_t *)scalar->data;
}

static qcc_status check_alike(const qcc_array *expected, const qcc_array *found, qcc_error *error)
{
    bool alike = strcmp(expected->name, found->name) == 0 && expected->dtype == found->dtype &&
                 expected->rank == found->rank &&
                 memcmp(expected->shape, found->shape, (size_t)found->rank * sizeof(int64_t)) == 0;
    if (alike)
        return QCC_OK;
    return refuse(error, "expected '%s' %s, found '%s' %s; " ADVICE, expected->name,
                  rt_describe_shape(expected->dtype, expected->rank, expected->shape).text,
                  found->name, rt_describe_shape(found->dtype, found->rank, found->shape).text);
}

/* ---- To and from a model ---- */

typedef struct state {
    qcc_array array;
    rt_slot *slot;
} state;

typedef IR_LIST(state) states;

static states states_of(ir_arena *arena, const ir_method *method)
{
    states all = {0};
    IR_EACH_NESTED_NODE (n, method->graph) {
        const ir_module *observer = pass_layer_weighted_by(n) ? NULL : pass_observer_of(n);
        for (int i = 0; observer && i < observer->attributes.count; i++) {
            const ir_attribute *a = observer->attributes.items[i];
            const char *name = ir_format(arena, "%s:%s:%s.%s", observer->observer, observer->name,
                                         ir_node_label(n), a->name);
            if (a->slot->tensor)
                IR_PUSH(arena, all, (state){rt_tensor_array(a->slot->tensor, name), a->slot});
        }
    }
    return all;
}

bool api_are_first_observations(fe_arrays seen)
{
    return seen.count && number_in(&seen.items[1]) == 1;
}

void api_record_observations(qcc_model *model, const ir_method *method, fe_arrays restored)
{
    int64_t version = api_are_first_observations(restored) ? 1 : FORMAT_VERSION;
    ir_arena *scratch = ir_arena_new(model->arena);
    qcc_arrays seen = {scratch, new_set(scratch, model->quantization.samples, version)};
    states all = states_of(scratch, method);
    for (int i = 0; i < all.count; i++)
        IR_PUSH(scratch, seen.list, all.items[i].array);
    model->observations = api_copy_arrays(model->arena, &seen);
    ir_arena_free(scratch);
}

qcc_status api_restore_observations(qcc_model *model, const ir_method *method, fe_arrays seen)
{
    states all = states_of(model->arena, method);
    if (all.count + HEADING_ARRAYS != seen.count)
        return refuse(model->ctx->error, "expected %d arrays, found %d; " ADVICE,
                      all.count + HEADING_ARRAYS, seen.count);
    for (int i = 0; i < all.count; i++) {
        const qcc_array *array = &seen.items[HEADING_ARRAYS + i];
        RT_TRY(check_alike(&all.items[i].array, array, model->ctx->error));
        rt_slot_store(all.items[i].slot, api_tensor_of(model->arena, array));
    }
    model->quantization.samples = number_in(seen.items);
    return QCC_OK;
}

const qcc_arrays *qcc_model_observations(const qcc_model *model)
{
    return model->observations;
}

/* ---- Merging ---- */

/* Several sets of observations, laid end to end. Without its version, each has `width` arrays. */
typedef struct merger {
    const qcc_array *arrays;
    size_t count, width;
    qcc_error *error;
    ir_arena *arena;
    qcc_arrays *merged;
    int64_t version; /* Of all the sets. */
} merger;

#define EACH_PART(part, m) \
    for (const qcc_array *part = (m)->arrays; part < (m)->arrays + (m)->count; part += (m)->width)

static const float *floats_of(const qcc_array *array)
{
    return array->data;
}

static int64_t length_of(const qcc_array *array)
{
    return rt_element_count(array->rank, array->shape);
}

static bool is_attribute(const qcc_array *array, const char *attribute)
{
    const char *dot = strrchr(array->name, '.');
    return dot && strcmp(dot + 1, attribute) == 0 && array->dtype == QCC_F32;
}

/* A range that has seen nothing is infinite, and counts for nothing. */
static void merge_end(const merger *m, size_t at, float empty, float *out)
{
    double sum = 0, weight = 0;
    *out = empty;
    EACH_PART (part, m) {
        float end = *floats_of(part + at);
        if (!isfinite(end))
            continue;
        *out = empty > 0 ? fminf(*out, end) : fmaxf(*out, end);
        sum += end * (double)number_in(part);
        weight += (double)number_in(part);
    }
    if (weight > 0 && strncmp(m->arrays[at].name, AVERAGING_KIND, strlen(AVERAGING_KIND)) == 0)
        *out = (float)(sum / weight);
}

static rt_range range_before(const qcc_array *histogram)
{
    return (rt_range){*floats_of(histogram - 2), *floats_of(histogram - 1)};
}

/* Each part is moved once, straight to the range of the whole. */
static void merge_histogram(const merger *m, size_t at, float *out)
{
    rt_range whole = range_before(&m->merged->list.items[m->merged->list.count - 1]);
    double sums[RT_BINS] = {0};
    EACH_PART (part, m) {
        rt_range own = range_before(part + at);
        if (own.low > own.high)
            continue;
        rt_rebin(floats_of(part + at), own, whole, out);
        for (int i = 0; i < RT_BINS; i++)
            sums[i] += out[i];
    }
    for (int i = 0; i < RT_BINS; i++)
        out[i] = (float)sums[i];
}

static void merge_summary(const merger *m, size_t at, float *out)
{
    int64_t channels = m->arrays[at].shape[1];
    EACH_PART (part, m)
        rt_merge_summary(floats_of(part + at), channels, channels, out, channels);
}

static qcc_status merge_attribute(const merger *m, size_t at)
{
    const qcc_array *first = &m->arrays[at];
    qcc_array merged = *first;
    float *out = ir_alloc(m->arena, 1, rt_array_bytes(first));
    merged.name = ir_strdup(m->arena, first->name);
    merged.data = out;
    IR_PUSH(m->arena, m->merged->list, merged);
    if (first->rank == 0 && (is_attribute(first, "min") || is_attribute(first, "max")))
        merge_end(m, at, is_attribute(first, "min") ? INFINITY : -INFINITY, out);
    else if (is_attribute(first, "histogram") && length_of(first) == RT_BINS &&
             is_attribute(first - 1, "max") && is_attribute(first - 2, "min"))
        merge_histogram(m, at, out);
    else if (is_attribute(first, "channels") && first->rank == 2 &&
             first->shape[0] == RT_SUMMARY_ROWS)
        merge_summary(m, at, out);
    else
        return refuse(m->error, "expected an observer's state, found '%s'", first->name);
    return QCC_OK;
}

static qcc_status check_array(const merger *m, size_t index)
{
    const qcc_array *array = &m->arrays[index];
    if (!array->name || rt_array_flaw(array))
        return refuse(m->error, "array %zu has %s", index,
                      array->name ? rt_array_flaw(array) : "no name");
    if (is_attribute(array, "channels")) /* Infinities of both signs leave NaN in its sums. */
        return QCC_OK;
    for (int64_t i = 0; array->dtype == QCC_F32 && i < length_of(array); i++) {
        float value = floats_of(array)[i];
        if (isnan(value) || (is_attribute(array, "histogram") && (value < 0 || isinf(value))))
            return refuse(m->error, "'%s' holds %g", array->name, value);
    }
    return QCC_OK;
}

static qcc_status check_version(const qcc_array *version, qcc_error *error)
{
    RT_TRY(check_alike(&(qcc_array){VERSION, QCC_I64}, version, error));
    int64_t found = number_in(version);
    if (found >= 1 && found <= FORMAT_VERSION)
        return QCC_OK;
    bool is_newer = found > FORMAT_VERSION;
    return rt_fail(error, is_newer ? QCC_UNSUPPORTED : QCC_BAD_DATA, "observations",
                   "expected format version 1 or %d, found %" PRId64 "%s", FORMAT_VERSION, found,
                   is_newer ? ", which needs a newer qcc" : "");
}

/* For a set that starts at `first`, once its arrays have been checked. */
static qcc_status note_version(merger *m, size_t first)
{
    bool is_given = first + 1 < m->count && strcmp(m->arrays[first + 1].name, VERSION) == 0;
    int64_t version = is_given ? number_in(&m->arrays[first + 1]) : 1;
    if (first > 0 && version != m->version)
        return refuse(m->error,
                      "cannot merge format versions 1 and 2; observe the older ones again");
    m->version = version;
    return QCC_OK;
}

/* Checks each array by itself, and leaves out the versions. */
static qcc_status sift_arrays(merger *m)
{
    qcc_array *kept = ir_alloc(m->arena, m->count, sizeof *kept);
    size_t count = 0;
    for (size_t i = 0; i < m->count; i++) {
        RT_TRY(check_array(m, i));
        if (i > 0 && strcmp(m->arrays[i].name, VERSION) == 0)
            RT_TRY(check_version(&m->arrays[i], m->error));
        else
            kept[count++] = m->arrays[i];
    }
    for (size_t i = 0; i < m->count; i++)
        if (i == 0 || strcmp(m->arrays[i].name, SAMPLES) == 0)
            RT_TRY(note_version(m, i));
    m->arrays = kept;
    m->count = count;
    return QCC_OK;
}

static qcc_status check_parts(merger *m)
{
    RT_TRY(sift_arrays(m));
    m->width = 1;
    while (m->width < m->count && strcmp(m->arrays[m->width].name, SAMPLES) != 0)
        m->width++;
    RT_TRY(check_alike(&(qcc_array){SAMPLES, QCC_I64}, m->arrays, m->error));
    for (size_t i = m->width; i < m->count; i++)
        RT_TRY(check_alike(&m->arrays[i % m->width], &m->arrays[i], m->error));
    return m->count % m->width ? refuse(m->error, "the last ones are fewer; " ADVICE) : QCC_OK;
}

static qcc_status merge(ir_arena *arena, void *data)
{
    merger *m = data;
    m->arena = arena;
    RT_TRY(check_parts(m));
    m->merged = ir_copy(arena, &(qcc_arrays){arena}, 1, sizeof *m->merged);
    int64_t samples = 0;
    EACH_PART (part, m) {
        if (number_in(part) < 1 || number_in(part) > INT64_MAX - samples)
            return refuse(m->error, "the number of samples is out of range");
        samples += number_in(part);
    }
    m->merged->list = new_set(arena, samples, m->version);
    for (size_t at = 1; at < m->width; at++)
        RT_TRY(merge_attribute(m, at));
    return QCC_OK;
}

qcc_status qcc_observations_merge(const qcc_array *arrays, size_t count, qcc_arrays **out,
                                  qcc_error *error)
{
    API_REQUIRE(out != NULL, error);
    *out = NULL;
    API_REQUIRE(arrays != NULL && count > 0, error);
    merger m = {arrays, count, .error = error};
    RT_TRY(api_create(NULL, merge, &m, error));
    *out = m.merged;
    return QCC_OK;
}

static qcc_status merge_in_place(void *data)
{
    return merge(((merger *)data)->arena, data);
}

qcc_status qcc_options_set_observations(qcc_options *options, const qcc_array *arrays, size_t count,
                                        qcc_error *error)
{
    API_REQUIRE(options != NULL && (arrays != NULL || count == 0), error);
    merger m = {arrays, count, .error = error, .arena = options->arena};
    if (count)
        RT_TRY(ir_protect(options->arena, merge_in_place, &m, error));
    options->observations = count ? m.merged->list : (fe_arrays){0};
    return QCC_OK;
}
