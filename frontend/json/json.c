/* Jansson aborts on a fraction if the locale's decimal point takes several bytes, so it parses and
 * prints in the C locale. */
#include "frontend/json/json.h"

#include "ir/support/c_locale.h"

static void release_json(void *json)
{
    json_decref(json);
}

void **fe_json_holder(ir_arena *arena)
{
    return ir_arena_defer(arena, release_json);
}

json_t *fe_parse_json(ir_arena *arena, fe_chunk text, size_t flags, json_error_t *problem)
{
    void **holder = fe_json_holder(arena);
    locale_t locale = ir_enter_c_locale();
    *holder = json_loadb(text.data, text.size, flags, problem);
    ir_leave_c_locale(locale);
    return *holder;
}

/* Gives the size of the whole text, or 0 on failure. */
static size_t dump(const json_t *json, char *text, size_t room, size_t flags)
{
    locale_t locale = ir_enter_c_locale();
    size_t size = json_dumpb(json, text, room, flags);
    ir_leave_c_locale(locale);
    return size;
}

const char *fe_json_text(ir_arena *arena, const json_t *json, size_t flags)
{
    size_t size = dump(json, NULL, 0, flags);
    char *text = IR_ARRAY(arena, char, size + 1);
    return ir_require(arena, size && dump(json, text, size, flags) == size ? text : NULL);
}

json_t *fe_json_append(json_t *array, json_t *item)
{
    if (json_array_append_new(array, item) == 0)
        return array;
    json_decref(array);
    return NULL;
}

json_t *fe_json_object(const fe_json_member *members)
{
    json_t *object = json_object();
    bool failed = false;
    for (const fe_json_member *m = members; m->key; m++)
        if (m->is_omitted)
            json_decref(m->value);
        else
            failed |= json_object_set_new(object, m->key, m->value) != 0;
    if (!failed)
        return object;
    json_decref(object);
    return NULL;
}
