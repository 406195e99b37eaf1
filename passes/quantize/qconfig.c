#include "passes/quantize/qconfig.h"

#include "ir/support/c_locale.h"
#include "passes/quantize/choose/deciders.h"

#include <fnmatch.h>
#include <string.h>

#define REFINED .per_channel = true, .scheme = IR_EACH_ROW, .refine = true
#define STATIC(kind) .observer = (kind), .needs_calibration = true

static const pass_qconfig presets[] = {
    {"default", REFINED, .observer = PASS_PERCENTILE},
    {"default_dynamic", .scheme = IR_AS_PYTORCH, .reduce_range = true},
    {"per_channel_dynamic", .per_channel = true, .scheme = IR_AS_PYTORCH, .reduce_range = true},
    {"minmax", .per_channel = true, STATIC(PASS_MIN_MAX)},
    {"moving_average", .per_channel = true, STATIC(PASS_MOVING_AVERAGE)},
    {"histogram", .per_channel = true, STATIC(PASS_HISTOGRAM)},
    {"percentile", .per_channel = true, STATIC(PASS_PERCENTILE)},
    {"default_static", .reduce_range = true, STATIC(PASS_MIN_MAX)},
    {"x86", .per_channel = true, .reduce_range = true, STATIC(PASS_HISTOGRAM)},
    {"qnnpack", STATIC(PASS_HISTOGRAM)},
    {"compact", REFINED, .observer = PASS_PERCENTILE, .quantize_tables = true},
    {"unclipped", REFINED, STATIC(PASS_MIN_MAX)},
    {"mixed", REFINED, STATIC(PASS_PERCENTILE), .dynamic_linears = true},
    {"dynamic", REFINED},
    {"int4", REFINED, .quantize_tables = true, .four_bits = true},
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

void pass_choose(ir_arena *arena, pass_qconfigs *qconfigs, const char *name, const char *preset)
{
    const char *pattern = name ? ir_format(arena, PASS_EXACT_PREFIX "%s", name) : NULL;
    IR_PUSH(arena, *qconfigs, (pass_qconfig_choice){pattern, pass_find_preset(preset)});
}

const pass_qconfig *pass_general_qconfig(const pass_qconfigs *qconfigs)
{
    for (int i = qconfigs->count - 1; i >= 0; i--)
        if (!qconfigs->items[i].pattern)
            return qconfigs->items[i].qconfig;
    return &presets[0];
}

bool pass_calibrates_only_weights(const pass_qconfigs *qconfigs)
{
    for (int i = 0; i < qconfigs->count; i++)
        if (qconfigs->items[i].pattern && qconfigs->items[i].qconfig->needs_calibration)
            return false;
    return pass_general_qconfig(qconfigs)->four_bits;
}

static bool is_separator(char c)
{
    return c == '.' || c == '/';
}

/* What follows IR_OWN_NAME_MARK; NULL if the name has none. */
static const char *own_name(const char *name)
{
    const char *mark = name ? strstr(name, IR_OWN_NAME_MARK) : NULL;
    return mark ? mark + strlen(IR_OWN_NAME_MARK) : NULL;
}

static bool covers(const char *pattern, const char *name)
{
    size_t length = strlen(pattern);
    if (!name || !length)
        return false;
    if (strncmp(pattern, name, length) == 0 &&
        (!name[length] || is_separator(name[length]) || is_separator(pattern[length - 1])))
        return true;
    /* What '?' and '[a-z]' match would depend on the locale. */
    locale_t locale = ir_enter_c_locale();
    /* With FNM_LEADING_DIR, "*.conv1" matches the module's path in "a.conv1//node". */
    bool matches = fnmatch(pattern, name, own_name(name) ? FNM_LEADING_DIR : 0) == 0;
    ir_leave_c_locale(locale);
    return matches;
}

bool pass_covers_name(const char *pattern, const char *name)
{
    return covers(pattern, name) || covers(pattern, own_name(name));
}

/* ---- Finding a node's choices ---- */

struct pass_qconfig_index {
    /* From a pattern to the last choice that has it, since an earlier choice can never decide. */
    ir_table plain, exact; /* `exact` has its patterns without their prefix. */
    IR_LIST(const pass_qconfig_choice *) wild;
    const pass_qconfig *general;
    ir_table deciders;
};

const pass_qconfig_index *pass_index_qconfigs(ir_arena *arena, const pass_qconfigs *qconfigs,
                                              const ir_graph *graph)
{
    pass_qconfig_index *index = IR_NEW(arena, pass_qconfig_index);
    *index = (pass_qconfig_index){{arena}, {arena}, .general = pass_general_qconfig(qconfigs)};
    index->deciders = pass_find_deciders(arena, graph);
    size_t prefix = strlen(PASS_EXACT_PREFIX);
    for (int i = 0; i < qconfigs->count; i++) {
        pass_qconfig_choice *choice = &qconfigs->items[i];
        if (!choice->pattern)
            continue;
        if (strncmp(choice->pattern, PASS_EXACT_PREFIX, prefix) == 0)
            *ir_name_place(&index->exact, choice->pattern + prefix) = choice;
        else if (strpbrk(choice->pattern, "*?[\\"))
            IR_PUSH(arena, index->wild, choice);
        *ir_name_place(&index->plain, choice->pattern) = choice;
    }
    return index;
}

typedef void choice_visitor(void *data, const pass_qconfig_choice *choice);

static void visit_plain(const pass_qconfig_index *index, const char *name, choice_visitor *visit,
                        void *data)
{
    for (size_t end = 1; index->plain.count && name[end - 1]; end++) {
        bool is_part = !name[end] || is_separator(name[end]) || is_separator(name[end - 1]);
        const pass_qconfig_choice *choice =
            is_part ? ir_table_find(&index->plain, name, end) : NULL;
        if (choice)
            visit(data, choice);
    }
}

/* Visits the choices whose pattern covers `name` in the sense of pass_covers_name. */
static void visit_covering(const pass_qconfig_index *index, const char *name, choice_visitor *visit,
                           void *data)
{
    visit_plain(index, name, visit, data);
    if (own_name(name))
        visit_plain(index, own_name(name), visit, data);
    for (int i = 0; i < index->wild.count; i++)
        if (pass_covers_name(index->wild.items[i]->pattern, name))
            visit(data, index->wild.items[i]);
}

static const pass_qconfig_choice *exact_choice(const pass_qconfig_index *index, const char *name)
{
    const pass_qconfig_choice *choice = ir_name_find(&index->exact, name);
    return choice || !own_name(name) ? choice : ir_name_find(&index->exact, own_name(name));
}

typedef struct contest {
    const char *name;
    const pass_qconfig_choice *exact, *best;
    size_t longest;
} contest;

static void compete(void *data, const pass_qconfig_choice *choice)
{
    contest *c = data;
    bool is_own = own_name(c->name) && strcmp(choice->pattern, own_name(c->name)) == 0;
    size_t length = strlen(is_own ? c->name : choice->pattern);
    bool is_overridden = c->exact && choice < c->exact;
    if (!is_overridden && (length > c->longest || (length == c->longest && choice > c->best))) {
        c->best = choice;
        c->longest = length;
    }
}

bool pass_decides(const pass_qconfig_index *index, const ir_node *n)
{
    return ir_pointer_find(&index->deciders, n) != NULL;
}

static const pass_qconfig_choice *named_choice(const pass_qconfig_index *index, const ir_node *n)
{
    const char *name = ir_node_label(n);
    const pass_qconfig_choice *exact = exact_choice(index, name);
    contest c = {name, exact, exact, exact ? strlen(name) : 0};
    visit_covering(index, name, compete, &c);
    return c.best;
}

bool pass_is_named(const pass_qconfig_index *index, const ir_node *n)
{
    return named_choice(index, n) != NULL;
}

const pass_qconfig *pass_qconfig_of(const pass_qconfig_index *index, const ir_node *n)
{
    const pass_qconfig_choice *named = named_choice(index, n);
    if (!named && pass_decides(index, n))
        return pass_find_preset("float");
    const pass_qconfig *qconfig = named ? named->qconfig : index->general;
    return qconfig->dynamic_linears && n->op == &ir_op_linear ? pass_find_preset("dynamic")
                                                              : qconfig;
}

static void note_match(void *matched, const pass_qconfig_choice *choice)
{
    if (choice)
        *ir_name_place(matched, choice->pattern) = matched;
}

static qcc_status check_choice(const pass_qconfig_choice *choice, const ir_table *matched,
                               const char *file, bool is_static, qcc_error *error)
{
    if (choice->qconfig->needs_calibration && !is_static)
        return rt_fail(error, QCC_BAD_USAGE, choice->place,
                       "the qconfig preset '%s' is static, and needs calibration data",
                       choice->qconfig->name);
    if (choice->pattern && !ir_name_find(matched, choice->pattern))
        return rt_fail(error, QCC_BAD_USAGE, choice->place ? choice->place : file,
                       "the qconfig names '%s', but no module or node is called that",
                       choice->pattern);
    return QCC_OK;
}

qcc_status pass_check_qconfigs(const pass_qconfigs *qconfigs, const ir_graph *graph, ir_loc loc,
                               bool is_static)
{
    ir_table matched = {ir_arena_new(graph->arena)};
    const pass_qconfig_index *index = pass_index_qconfigs(matched.arena, qconfigs, graph);
    IR_EACH_NESTED_NODE (n, graph) {
        /* A qconfig does nothing to a weight itself. */
        if (n->constant || n->op == &ir_op_get_attr)
            continue;
        note_match(&matched, exact_choice(index, ir_node_label(n)));
        visit_covering(index, ir_node_label(n), note_match, &matched);
    }
    qcc_status status = QCC_OK;
    for (int i = 0; i < qconfigs->count && status == QCC_OK; i++)
        status =
            check_choice(&qconfigs->items[i], &matched, loc.file, is_static, graph->ctx->error);
    ir_arena_free(matched.arena);
    return status;
}
