#include "ir/support/scan.h"

#include <stdlib.h>
#include <string.h>

size_t ir_byte_order_mark_size(const char *text, size_t size)
{
    return size >= 3 && memcmp(text, "\xEF\xBB\xBF", 3) == 0 ? 3 : 0;
}

static bool is_ascii_text(char c)
{
    return (c >= ' ' && c <= '~') || c == '\t' || c == '\n' || c == '\r';
}

bool ir_is_utf16(const char *text, size_t size)
{
    if (size >= 2 && (memcmp(text, "\xFF\xFE", 2) == 0 || memcmp(text, "\xFE\xFF", 2) == 0))
        return true;
    if (size < 4)
        return false;
    int low = text[0] ? 0 : 1, high = 1 - low;
    return is_ascii_text(text[low]) && is_ascii_text(text[low + 2]) && !text[high] &&
           !text[high + 2];
}

size_t ir_read_escape(const char *text, char *out)
{
    if (text[1] == '"' || text[1] == '\\') {
        *out = text[1];
        return 2;
    }
    if (text[1] != 'x' || !text[2])
        return 0;
    const char pair[] = {text[2], text[3], '\0'};
    if (strspn(pair, "0123456789abcdefABCDEF") != 2)
        return 0;
    *out = (char)strtol(pair, NULL, 16);
    return *out ? 4 : 0;
}
