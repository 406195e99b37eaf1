#include "codegen/target.h"

#include <llvm-c/Core.h>
#include <pthread.h>
#include <string.h>

enum {
    X86_V2 = RT_SSE3 | RT_SSSE3 | RT_SSE4_1 | RT_SSE4_2 | RT_POPCNT,
    X86_V3 = X86_V2 | RT_AVX | RT_AVX2 | RT_FMA | RT_BMI | RT_BMI2,
    X86_V4 = X86_V3 | RT_AVX512F | RT_AVX512VL | RT_AVX512BW | RT_AVX512DQ,
};

/* Within an architecture, the levels go from least to best. */
static const cg_level levels[] = {
    {.architecture = "x86_64",
     .features = 0,
     .cpus = "x86-64 generic k8 nocona core2 penryn bonnell atom amdfam10 btver1",
     .products = CG_PORTABLE,
     .lanes = 4,
     .registers = 16},
    {.architecture = "x86_64",
     .features = X86_V2,
     .cpus = "x86-64-v2 nehalem corei7 westmere sandybridge ivybridge silvermont goldmont "
             "goldmont-plus tremont btver2 bdver1 bdver2 bdver3",
     .products = CG_PORTABLE,
     .lanes = 4,
     .registers = 16},
    {.architecture = "x86_64",
     .features = X86_V3,
     .cpus = "x86-64-v3 haswell core-avx2 broadwell skylake bdver4 znver1 znver2 znver3",
     .products = CG_MADDUBS,
     .lanes = 8,
     .registers = 16},
    {.architecture = "x86_64",
     .features = X86_V4,
     .cpus = "x86-64-v4 skylake-avx512 skx cannonlake",
     .products = CG_MADDUBS,
     .lanes = 8,
     .registers = 16},
    {.architecture = "x86_64",
     .features = X86_V3 | RT_AVX_VNNI,
     .cpus = "alderlake raptorlake meteorlake gracemont arrowlake arrowlake-s lunarlake "
             "pantherlake sierraforest grandridge clearwaterforest",
     .products = CG_VNNI,
     .lanes = 8,
     .registers = 16},
    {.architecture = "x86_64",
     .features = X86_V4 | RT_AVX512_VNNI,
     .cpus = "cascadelake cooperlake icelake-client icelake-server rocketlake tigerlake "
             "sapphirerapids emeraldrapids graniterapids graniterapids-d znver4 znver5",
     .products = CG_VNNI,
     .lanes = 16,
     .registers = 32},
    {.architecture = "x86_64",
     .features = X86_V4 | RT_AVX512_VNNI | RT_AMX_TILE | RT_AMX_INT8,
     .cpus = "sapphirerapids+amx emeraldrapids+amx graniterapids+amx",
     .products = CG_AMX,
     .lanes = 16,
     .registers = 32},
    {.architecture = "aarch64",
     .features = 0,
     .cpus = "generic cortex-a34 cortex-a35 cortex-a53 cortex-a57 cortex-a72 cortex-a73 kryo "
             "falkor exynos-m3 thunderx2t99 carmel a64fx apple-a11 apple-a12",
     .products = CG_NEON,
     .lanes = 4,
     .registers = 32},
    {.architecture = "aarch64",
     .features = RT_DOTPROD,
     .cpus = "cortex-a55 cortex-a65 cortex-a75 cortex-a76 cortex-a76ae cortex-a77 cortex-a78 "
             "cortex-a78ae cortex-a78c cortex-x1 cortex-x1c neoverse-e1 neoverse-n1 exynos-m4 "
             "exynos-m5 tsv110 apple-a13 apple-a14 apple-m1",
     .products = CG_SDOT,
     .lanes = 4,
     .registers = 32},
    {.architecture = "aarch64",
     .features = RT_DOTPROD | RT_I8MM,
     .cpus = "cortex-a510 cortex-a520 cortex-a710 cortex-a715 cortex-a720 cortex-a725 cortex-x2 "
             "cortex-x3 cortex-x4 cortex-x925 neoverse-n2 neoverse-n3 neoverse-v1 neoverse-v2 "
             "neoverse-v3 grace ampere1 ampere1a ampere1b oryon-1 apple-a15 apple-a16 apple-a17 "
             "apple-m2 apple-m3 apple-m4",
     .products = CG_I8MM,
     .lanes = 4,
     .registers = 32},
};

const char *cg_take_message(ir_arena *arena, char *message)
{
    /* The copy is on the stack, since the arena may jump before LLVM's is freed. */
    qcc_error copy = {""};
    rt_append(&copy, "%s", message ? message : "");
    LLVMDisposeMessage(message);
    return ir_strdup(arena, copy.message);
}

#define INITIALIZE_BACK_END(name)                                        \
    (LLVMInitialize##name##TargetInfo(), LLVMInitialize##name##Target(), \
     LLVMInitialize##name##TargetMC(), LLVMInitialize##name##AsmPrinter())

/* Naming the back ends keeps LLVM's others out of a static link. */
static void initialize_llvm(void)
{
    INITIALIZE_BACK_END(X86);
    INITIALIZE_BACK_END(AArch64);
    INITIALIZE_BACK_END(NVPTX);
    LLVMInitializeX86AsmParser(); /* For inline assembly in object files. */
    LLVMInitializeAArch64AsmParser();
}

static bool lists(const char *list, const char *separator, const char *item, size_t length)
{
    for (const char *at = list; *at; at += strspn(at, separator)) {
        size_t size = strcspn(at, separator);
        if (size == length && memcmp(at, item, length) == 0)
            return true;
        at += size;
    }
    return false;
}

static bool is_for(const cg_level *level, const char *triple)
{
    return lists(level->architecture, " ", triple, strcspn(triple, "-"));
}

static bool is_android(const char *triple)
{
    return strstr(triple, "-android") != NULL;
}

static bool has_features(rt_features available, const cg_level *level)
{
    return !(level->features & ~available);
}

static const cg_level *level_of_cpu(const char *triple, const char *cpu)
{
    for (const cg_level *level = levels; level < levels + RT_COUNT(levels); level++)
        if (is_for(level, triple) && (!cpu || lists(level->cpus, " ", cpu, strlen(cpu))))
            return level;
    return NULL;
}

/* AMX's code has never run on its hardware, so it must be asked for by name. */
static const cg_level *best_level(const char *triple, rt_features features)
{
    const cg_level *best = level_of_cpu(triple, NULL);
    for (const cg_level *level = levels; level < levels + RT_COUNT(levels); level++)
        if (is_for(level, triple) && has_features(features, level) && level->products != CG_AMX)
            best = level;
    return best;
}

static qcc_status unknown_cpu(const cg_target *t, qcc_error *error)
{
    rt_report(error, NULL, "there is no CPU '%s' for %s; the CPUs are native", t->cpu, t->triple);
    for (const cg_level *level = levels; level < levels + RT_COUNT(levels); level++)
        if (is_for(level, t->triple))
            rt_append(error, " %s", level->cpus);
    return QCC_BAD_USAGE;
}

static void dispose_machine(void *machine)
{
    LLVMDisposeTargetMachine(machine);
}

static const char *spell_features(ir_arena *arena, const cg_level *level)
{
    ir_text text = {arena};
    ir_puts(&text, cg_is_arm(level) ? "+neon" : "+sse2");
    for (int bit = 0; rt_feature_name(bit); bit++)
        if (level->features >> bit & 1)
            ir_printf(&text, ",+%s", rt_feature_name(bit));
    if (level->features & RT_AVX512F)
        ir_puts(&text, ",+evex512");
    /* Without this feature, LLVM makes two instructions of vpdpwssd in an unrolled loop. */
    if (cg_has_vnni(level))
        ir_puts(&text, ",+fast-dpwssd");
    return ir_string(&text);
}

qcc_status cg_make_machine(ir_arena *arena, cg_target *t, const char *cpu, const char *features,
                           bool optimize, qcc_error *error)
{
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, initialize_llvm);
    LLVMTargetRef backend;
    char *message;
    if (LLVMGetTargetFromTriple(t->triple, &backend, &message))
        return rt_fail(error, QCC_UNSUPPORTED, NULL, "%s", cg_take_message(arena, message));
    void **machine = ir_arena_defer(arena, dispose_machine);
    *machine = t->machine = LLVMCreateTargetMachine(
        backend, t->triple, cpu, features, optimize ? LLVMCodeGenLevelLess : LLVMCodeGenLevelNone,
        LLVMRelocPIC, LLVMCodeModelSmall);
    return QCC_OK;
}

static qcc_status check_triple(const char *triple, qcc_error *error)
{
    bool has_short_pointers = strstr(triple, "x32") || strstr(triple, "ilp32");
    if (level_of_cpu(triple, NULL) && strstr(triple, "-linux") && !has_short_pointers)
        return QCC_OK;
    return rt_fail(error, QCC_BAD_USAGE, NULL,
                   "expected a target for 64-bit Linux on x86_64 or aarch64, found '%s'", triple);
}

static qcc_status find_level(ir_arena *arena, const cg_options *options, const char *host,
                             cg_target *out, qcc_error *error)
{
    *out = (cg_target){.triple = host, .cpu = options->cpu, .emulated = options->emulate};
    if (options->triple)
        out->triple = cg_take_message(arena, LLVMNormalizeTargetTriple(options->triple));
    RT_TRY(check_triple(out->triple, error));
    /* Code for Android is for another machine, unless this machine runs Android. */
    bool native = out->is_native = is_for(level_of_cpu(out->triple, NULL), host) &&
                                   is_android(out->triple) == is_android(host);
    if (out->cpu && strcmp(out->cpu, "native") != 0) {
        out->level = level_of_cpu(out->triple, out->cpu);
    } else {
        out->level = best_level(out->triple, native ? rt_cpu_features() : 0);
        out->cpu = native ? cg_take_message(arena, LLVMGetHostCPUName()) : "generic";
    }
    return out->level ? QCC_OK : unknown_cpu(out, error);
}

bool cg_targets_vnni(const cg_options *options, ir_arena *arena)
{
    cg_target t;
    qcc_error ignored;
    const char *host = cg_take_message(arena, LLVMGetDefaultTargetTriple());
    return !options->on_gpu && find_level(arena, options, host, &t, &ignored) == QCC_OK &&
           cg_has_vnni(t.level);
}

qcc_status cg_open_target(ir_arena *arena, const cg_options *options, bool to_run, cg_target *out,
                          qcc_error *error)
{
    const char *host = cg_take_message(arena, LLVMGetDefaultTargetTriple());
    rt_features features = rt_cpu_features();
    RT_TRY(find_level(arena, options, host, out, error));
    const cg_level *real = options->emulate ? best_level(host, features) : out->level;
    if (to_run && !(out->is_native && has_features(features, real)))
        return rt_fail(error, QCC_UNSUPPORTED, NULL,
                       "this machine cannot run code for '%s' on %s; write it to a file instead",
                       out->cpu, out->triple);
    if (to_run)
        RT_TRY(rt_require_features(real->features, error));
    const char *baseline = level_of_cpu(out->triple, NULL)->cpus;
    out->needs = real->features;
    return cg_make_machine(arena, out, ir_strndup(arena, baseline, strcspn(baseline, " ")),
                           spell_features(arena, real), options->optimize, error);
}
