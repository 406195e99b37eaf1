#include "passes/quantize/qconfig.h"

#include <fnmatch.h>
#include <string.h>

#define REFINED \
    .per_channel = true, .scheme = IR_EACH_ROW, .observer = PASS_PERCENTILE, .refine = true
#define STATIC(kind) .observer = (kind), .needs_calibration = true

static const pass_qconfig presets[] = {
    {"default", REFINED},
    {"default_dynamic", .scheme = IR_AS_PYTORCH, .reduce_range = true},
    {"per_channel_dynamic", .per_channel = true, .scheme = IR_AS_PYTORCH, .reduce_range = true},
    {"minmax", .per_channel = true, STATIC(PASS_MIN_MAX)},
    {"moving_average", .per_channel = true, STATIC(PASS_MOVING_AVERAGE)},
    {"histogram", .per_channel = true, STATIC(PASS_HISTOGRAM)},
    {"percentile", .per_channel = true, STATIC(PASS_PERCENTILE)},
    {"default_static", .reduce_range = true, STATIC(PASS_MIN_MAX)},
    {"x86", .per_channel = true, .reduce_range = true, STATIC(PASS_HISTOGRAM)},
    {"qnnpack", STATIC(PASS_HISTOGRAM)},
    {"compact", REFINED, .quantize_tables = true},
    {"float", .leave_float = true},
};

const pass_qconfig *pass_find_preset(const char *name)
{
    for (int i = 0; i < RT_COUNT(presets); i++)
        if (strcmp(presets[i].name, name) == 0)
            return &presets[i];
    return NULL;
}

void pass_report_no_preset(qcc_error *error, const char *place, const char *name)
{
    rt_report(error, place, "there is no qconfig preset '%s'; the presets are", name);
    for (int i = 0; i < RT_COUNT(presets); i++)
        rt_append(error, "%s %s", i ? "," : "", presets[i].name);
}

qcc_status pass_add_qconfig(ir_arena *arena, pass_qconfigs *qconfigs, const char *text,
                            qcc_error *error)
{
    const char *equals = strrchr(text, '='), *name = equals ? equals + 1 : text;
    const pass_qconfig *preset = pass_find_preset(name);
    if (!preset) {
        pass_report_no_preset(error, NULL, name);
        return QCC_BAD_USAGE;
    }
    const char *pattern = equals ? ir_strndup(arena, text, (size_t)(equals - text)) : NULL;
    IR_PUSH(arena, *qconfigs, (pass_qconfig_choice){pattern, preset});
    return QCC_OK;
}

static bool is_separator(char c)
{
    return c == '.' || c == '/';
}

bool pass_covers_name(const char *pattern, const char *name)
{
    size_t length = strlen(pattern);
    if (!name || !length)
        return false;
    if (strncmp(pattern, name, length) == 0 &&
        (!name[length] || is_separator(name[length]) || is_separator(pattern[length - 1])))
        return true;
    return fnmatch(pattern, name, 0) == 0;
}

static bool names_exactly(const char *pattern, const ir_node *n)
{
    size_t prefix = strlen(PASS_EXACT_PREFIX);
    return pattern && strncmp(pattern, PASS_EXACT_PREFIX, prefix) == 0 &&
           strcmp(pattern + prefix, ir_node_label(n)) == 0;
}

static bool covers(const char *pattern, const ir_node *n)
{
    return !pattern || names_exactly(pattern, n) || pass_covers_name(pattern, ir_node_label(n));
}

const pass_qconfig *pass_qconfig_of(const pass_qconfigs *qconfigs, const ir_node *n)
{
    const pass_qconfig *best = &presets[0];
    size_t longest = 0;
    for (int i = 0; i < qconfigs->count; i++) {
        const pass_qconfig_choice *choice = &qconfigs->items[i];
        bool is_exact = names_exactly(choice->pattern, n);
        const char *name = is_exact ? ir_node_label(n) : choice->pattern;
        size_t length = name ? strlen(name) : 0;
        if (is_exact || (length >= longest && covers(name, n))) {
            best = choice->qconfig;
            longest = length;
        }
    }
    return best;
}

qcc_status pass_check_qconfigs(const pass_qconfigs *qconfigs, const ir_graph *graph, ir_loc loc,
                               bool is_static)
{
    for (int i = 0; i < qconfigs->count; i++) {
        const pass_qconfig *qconfig = qconfigs->items[i].qconfig;
        const char *place = qconfigs->items[i].place;
        if (qconfig->needs_calibration && !is_static)
            return rt_fail(graph->ctx->error, QCC_BAD_USAGE, place,
                           "the qconfig preset '%s' is static, and needs calibration data",
                           qconfig->name);
        const char *pattern = qconfigs->items[i].pattern;
        const ir_node *n = graph->first;
        while (n && !covers(pattern, n))
            n = n->next;
        if (!n)
            return rt_fail(graph->ctx->error, QCC_BAD_USAGE, place ? place : loc.file,
                           "the qconfig names '%s', but no module or node is called that", pattern);
    }
    return QCC_OK;
}
