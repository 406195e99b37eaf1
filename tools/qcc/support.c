#include "support.h"

#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

/* ---- Errors. ---- */

static void print_message(const char *place, const char *kind, const char *format, va_list args)
{
    fprintf(stderr, "%s: %s: ", place, kind);
    vfprintf(stderr, format, args);
    fputc('\n', stderr);
}

void print_error(const char *place, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_message(place, "error", format, args);
    va_end(args);
}

void print_warning(const char *place, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_message(place, "warning", format, args);
    va_end(args);
}

void print_note(const char *place, const char *format, ...)
{
    va_list args;
    va_start(args, format);
    print_message(place, "note", format, args);
    va_end(args);
}

qcc_status check_library(qcc_status status, const qcc_error *error, const char *place)
{
    static const char placeless[] = "error: ";
    if (status == QCC_OK)
        return status;
    if (strncmp(error->message, placeless, strlen(placeless)) == 0)
        fprintf(stderr, "%s: ", place);
    /* It quotes names from the model. Of control characters, only its own layout may pass. */
    for (const char *rest = error->message; *rest;) {
        int length = (int)strcspn(rest, "\n\t");
        fprintf(stderr, "%s%.1s", printable(format_text("%.*s", length, rest)), rest + length);
        rest += length + (rest[length] != '\0');
    }
    fputc('\n', stderr);
    return status;
}

/* ---- Memory. ---- */

typedef struct block {
    struct block *next;
    void *memory;
} block;

static block *blocks;

void *require(void *memory)
{
    if (!memory) {
        print_error("qcc", "out of memory");
        exit(EXIT_FAILURE);
    }
    return memory;
}

static void *keep(void *memory)
{
    block *added = require(malloc(sizeof *added));
    *added = (block){blocks, memory};
    blocks = added;
    return require(memory);
}

void *allocate(size_t count, size_t size)
{
    return keep(calloc(count ? count : 1, size));
}

void release_memory(void)
{
    while (blocks) {
        block *first = blocks;
        blocks = first->next;
        free(first->memory);
        free(first);
    }
}

/* ---- Text. ---- */

char *format_text(const char *format, ...)
{
    char *text;
    va_list args;
    va_start(args, format);
    int length = vasprintf(&text, format, args);
    va_end(args);
    return keep(length < 0 ? NULL : text);
}

const char *printable(const char *text)
{
    char *copy = format_text("%s", text);
    for (char *c = copy; *c; c++) {
        if ((unsigned char)*c < ' ' || *c == '\x7f')
            *c = '?';
        else if (*c == '\xC2' && ((unsigned char)c[1] & 0xE0) == 0x80) /* U+0080 to U+009F */
            c[0] = c[1] = '?';
    }
    return copy;
}

bool has_extension(const char *path, const char *extension)
{
    const char *dot = strrchr(path, '.');
    return dot && strcasecmp(dot, extension) == 0;
}

void list_add(name_list *list, const char *name)
{
    if (list->count < LISTED_NAMES)
        list->names[list->count] = name;
    list->count++;
}

const char *list_text(const name_list *list)
{
    const char *text = list->count ? list->names[0] : "none";
    for (size_t i = 1; i < list->count && i < LISTED_NAMES; i++)
        text = format_text("%s, %s", text, list->names[i]);
    if (list->count > LISTED_NAMES)
        text = format_text("%s and %zu more", text, list->count - LISTED_NAMES);
    return printable(text);
}

void index_add(name_index *index, const char *name, void *item)
{
    index->items[index->count] = (named_item){name, item, index->count};
    index->count++;
}

static int by_name(const void *left, const void *right)
{
    const named_item *a = left, *b = right;
    int order = strcmp(a->name, b->name);
    return order ? order : (a->position > b->position) - (a->position < b->position);
}

void index_sort(name_index *index)
{
    qsort(index->items, index->count, sizeof *index->items, by_name);
}

void *index_find(const name_index *index, const char *name, size_t nth)
{
    size_t low = 0;
    for (size_t high = index->count; low < high;) {
        size_t middle = low + (high - low) / 2;
        if (strcmp(index->items[middle].name, name) < 0)
            low = middle + 1;
        else
            high = middle;
    }
    bool found = low + nth < index->count && strcmp(index->items[low + nth].name, name) == 0;
    return found ? index->items[low + nth].item : NULL;
}
