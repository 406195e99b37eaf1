#include "codegen/cuda/level.h"

#include "runtime/cuda/driver.h"

#include <limits.h>
#include <string.h>

#define TRIPLE "nvptx64-nvidia-cuda"

/* The levels, from least to best. The driver compiles a level's PTX for any later GPU too, but for
 * sm_90a's. */
static const gpu_level levels[] = {
    {.name = "sm_80",
     .least_capability = 80,
     .most_capability = INT_MAX,
     .ptx = "+ptx78",
     .least_driver = 11080,
     .multiprocessors = 108},
    {.name = "sm_86",
     .least_capability = 86,
     .most_capability = INT_MAX,
     .ptx = "+ptx78",
     .least_driver = 11080,
     .multiprocessors = 68},
    {.name = "sm_89",
     .least_capability = 89,
     .most_capability = INT_MAX,
     .ptx = "+ptx78",
     .least_driver = 11080,
     .multiprocessors = 76},
    {.name = "sm_90",
     .least_capability = 90,
     .most_capability = INT_MAX,
     .ptx = "+ptx84",
     .least_driver = 12040,
     .multiprocessors = 132,
     .overlaps = true},
    {.name = "sm_90a",
     .least_capability = 90,
     .most_capability = 90,
     .ptx = "+ptx84",
     .least_driver = 12040,
     .multiprocessors = 132,
     .overlaps = true,
     .has_wide_multiply = true},
};

static qcc_status find_named(const char *name, const gpu_level **out, qcc_error *error)
{
    for (*out = levels; *out < levels + RT_COUNT(levels); ++*out)
        if (strcmp((*out)->name, name) == 0)
            return QCC_OK;
    rt_report(error, NULL, "there is no level '%s' for the device 'cuda'; the levels are native",
              name);
    for (int i = 0; i < RT_COUNT(levels); i++)
        rt_append(error, " %s", levels[i].name);
    return QCC_BAD_USAGE;
}

static qcc_status find_native(int ordinal, const gpu_level **out, qcc_error *error)
{
    rt_cuda cuda;
    RT_TRY(rt_cuda_open(ordinal, &cuda, error));
    if (cuda.capability < levels[0].least_capability)
        return rt_fail(error, QCC_UNSUPPORTED, NULL, "expected a GPU of %s or later, found sm_%d",
                       levels[0].name, cuda.capability);
    for (const gpu_level *level = levels; level < levels + RT_COUNT(levels); level++)
        if (cuda.capability >= level->least_capability &&
            cuda.capability <= level->most_capability && cuda.version >= level->least_driver)
            *out = level;
    return QCC_OK;
}

qcc_status gpu_open_target(ir_arena *arena, const cg_options *options, bool to_run, cg_target *out,
                           qcc_error *error)
{
    const gpu_level *level = levels;
    if (options->cpu && strcmp(options->cpu, "native") != 0)
        RT_TRY(find_named(options->cpu, &level, error));
    else if (to_run)
        RT_TRY(find_native(options->gpu_ordinal, &level, error));
    else
        find_native(options->gpu_ordinal, &level, NULL);
    if (options->multiprocessors) {
        gpu_level *smaller = ir_copy(arena, level, 1, sizeof *level);
        smaller->multiprocessors = options->multiprocessors;
        level = smaller;
    }
    *out = (cg_target){.gpu = level, .triple = TRIPLE, .cpu = level->name};
    /* The driver's assembler does the optimizing, but needs LLVM to have folded the constants. */
    return cg_make_machine(arena, out, level->name, level->ptx, true, error);
}
