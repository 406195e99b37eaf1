/* Jansson's values, owned by arenas, and read and written alike in every locale.
 *
 * Build a value with Jansson alone, since an arena that runs out of memory jumps past the code that
 * would free it. Jansson takes over each part, even a NULL, so one check at the end is enough. */
#ifndef QCC_FRONTEND_JSON_JSON_H
#define QCC_FRONTEND_JSON_JSON_H

#include "frontend/files/files.h"
#include "frontend/json/utf8.h"

/* A place whose value is released with the arena. */
void **fe_json_holder(ir_arena *arena);
/* json_loadb, for a value that the arena owns. */
json_t *fe_parse_json(ir_arena *arena, fe_chunk text, size_t flags, json_error_t *problem);
/* json_dumps, into the arena. A NULL `json` counts as having run out of memory. */
const char *fe_json_text(ir_arena *arena, const json_t *json, size_t flags);
/* Appends an item, which it takes over. If that fails, it releases the array and gives NULL. */
json_t *fe_json_append(json_t *array, json_t *item);

typedef struct fe_json_member {
    const char *key;
    json_t *value;
    bool is_omitted;
} fe_json_member;

/* An object of the members, whose values it takes over; NULL if any is NULL. A NULL key ends them.
 */
json_t *fe_json_object(const fe_json_member *members);
#define FE_JSON_OBJECT(...) fe_json_object((fe_json_member[]){__VA_ARGS__, {0}})

#endif
