/* A small network that reaches every driver, and the public handles that run it. */
#ifndef TESTS_SUPPORT_NETWORK_H
#define TESTS_SUPPORT_NETWORK_H

#include "tests/support/samples.h"
#include "tools/libqcc/qcc.h"

enum { TEST_NETWORK_OUTPUTS = 3 };

/* Writes network.qir, network.qmod and, to calibrate them, samples.npz. */
void test_write_network(void);
/* Seeded images for it. */
qcc_array test_images(int64_t batch, int64_t height);

/* Options from a list of names and values that ends with NULL. They live as long as the test. */
qcc_options *test_options(const char *const *settings);
#define TEST_OPTIONS(...) test_options((const char *const[]){__VA_ARGS__, NULL})

/* These too live as long as the test. The first loads, quantizes and compiles. */
qcc_program *test_program(const char *path, const qcc_options *options);
qcc_context *test_context(const qcc_program *program);

/* An input, and what the interpreter makes of it. */
typedef struct test_answer {
    qcc_array input;
    rt_tensor *outputs[TEST_NETWORK_OUTPUTS];
} test_answer;

/* `interpreter` must run the network. */
test_answer test_answer_for(qcc_context *interpreter, int64_t batch, int64_t height);
/* Whether the last run gave those very bits. Any thread may call it. */
bool test_gave(const qcc_context *context, const test_answer *answer);

#endif
