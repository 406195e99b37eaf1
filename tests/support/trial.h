/* A trial runs one module on the interpreter and as machine code, and expects the same bits. */
#ifndef TESTS_SUPPORT_TRIAL_H
#define TESTS_SUPPORT_TRIAL_H

#include "codegen/codegen.h"
#include "passes/pass.h"
#include "tests/support/samples.h"

/* One compilation. It has its own copy of the module, and so its own state. */
typedef struct test_build {
    cg_options options;
    const pass *const *first; /* Passes to run before lowering; may be NULL. */
    ir_module *module;
    ir_table plans; /* By the method's name. */

    /* Of the last comparison. */
    const char *kinds, *algorithms; /* Of the steps, with spaces between. */
    bool split;                     /* Whether the work was shared among threads. */
} test_build;

typedef struct test_trial {
    const char *text;
    const char *method; /* The one to compare; at first "forward". */
    ir_module *reference;
    IR_LIST(test_build *) builds;
    IR_LIST(const char *) launched; /* The algorithm of each kernel that a GPU has run. */
} test_trial;

/* Fills in a template: "$0" stands for the first argument, and so on up to "$9". */
const char *test_fill_in(const char *text, const char *const *arguments);
#define TEST_TEXT(text, ...) test_fill_in(text, (const char *const[]){__VA_ARGS__})
/* Such as "3, 4". */
const char *test_dims_text(const rt_tensor *tensor);

/* `members` is what stands between the braces of a module. */
test_trial *test_trial_new(const char *members);
test_trial *test_trial_of(const ir_module *module);
#define TEST_ARM_BASELINE "cortex-a72"
/* With the tiles of an x86-64 `cpu` or of TEST_ARM_BASELINE; NULL for this machine's. Returns NULL
 * if this machine cannot stand in for it. Methods are compiled when they are first compared. */
test_build *test_add_build(test_trial *trial, const char *cpu, int optimize);
/* For the emulated GPU, at a level such as "sm_80". With few `multiprocessors`, small work already
 * gets large tiles; 0 gives the level's own number. */
test_build *test_add_gpu_build(test_trial *trial, const char *level, int optimize,
                               int multiprocessors);
/* A trial with a build for this machine at -O0, then one at -O2, which is `*optimized`, and then
 * one for a GPU. */
test_trial *test_trial_at_both_levels(const char *members, test_build **optimized);
/* Gives an attribute of the root a value everywhere. Before compiling, that makes it a constant. */
void test_store(test_trial *trial, const char *name, rt_tensor *tensor);

/* Runs on guarded memory, at 1 to 4 threads; or just once, if the method writes attributes. Returns
 * the status, on which all must agree, with the last CPU's message in `test_error`. */
qcc_status test_compare(test_trial *trial, rt_tensor *const *inputs);
#define TEST_COMPARE(trial, ...) test_compare(trial, (rt_tensor *const[]){__VA_ARGS__})
#define ASSERT_AGREES(trial, ...) ASSERT_OK(TEST_COMPARE(trial, __VA_ARGS__))

/* Whether a GPU has run a kernel whose algorithm starts with `family`. */
bool test_launched(const test_trial *trial, const char *family);
/* The algorithm of a kernel that was compiled for a GPU but that none has run, or NULL. */
const char *test_idle_kernel(const test_trial *trial);

/* Of this process. */
int test_count_threads(void);

#endif
