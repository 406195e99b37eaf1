/* Stands in for libFuzzer in an ordinary build: gives a target each file that is named, and
 * prints how many it accepted. */
#include "tests/fuzz/fuzz.h"

#include <stdio.h>
#include <stdlib.h>
#include <sys/stat.h>

static bool replay(const char *path)
{
    struct stat info;
    FILE *file = stat(path, &info) == 0 ? fopen(path, "rb") : NULL;
    if (!file)
        return false;
    size_t size = (size_t)info.st_size;
    uint8_t *data = malloc(size ? size : 1);
    bool is_read = data && fread(data, 1, size, file) == size;
    fclose(file);
    if (is_read)
        LLVMFuzzerTestOneInput(data, size);
    free(data);
    return is_read;
}

int main(int argc, char **argv)
{
    for (int i = 1; i < argc; i++) {
        fprintf(stderr, "%s\n", argv[i]);
        if (!replay(argv[i])) {
            fprintf(stderr, "cannot read the file\n");
            return 1;
        }
    }
    printf("%zu\n", fuzz_accepted_count);
    return 0;
}
