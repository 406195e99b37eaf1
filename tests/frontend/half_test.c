#include "frontend/half.h"

#include "tests/support/suite.h"

#include <math.h>

enum { PATTERNS = 1 << 16 };

/* IEEE 754's definition of a 16-bit float with this many bits of fraction. */
static double decode(int bits, int fraction_bits)
{
    int top = (1 << (15 - fraction_bits)) - 1, exponent = bits >> fraction_bits & top;
    double fraction = ldexp(bits % (1 << fraction_bits), -fraction_bits);
    double magnitude = exponent == top ? (fraction == 0 ? INFINITY : NAN)
                       : exponent == 0 ? ldexp(fraction, 1 - top / 2)
                                       : ldexp(1 + fraction, exponent - top / 2);
    return bits >> 15 ? -magnitude : magnitude;
}

START_TEST(widens_every_pattern)
{
    static uint8_t bytes[1 + 2 * PATTERNS];
    static float floats[PATTERNS];
    for (int bits = 0; bits < PATTERNS; bits++) {
        bytes[1 + 2 * bits] = (uint8_t)bits;
        bytes[2 + 2 * bits] = (uint8_t)(bits >> 8);
    }
    (_i ? fe_widen_bf16 : fe_widen_f16)(bytes + 1, floats, PATTERNS);
    for (int bits = 0; bits < PATTERNS; bits++) {
        double expected = decode(bits, _i ? 7 : 10), found = floats[bits];
        if (isnan(expected) ? !isnan(found)
                            : found != expected || !signbit(found) != !signbit(expected))
            ck_abort_msg("0x%04X: expected %a, found %a", bits, expected, found);
    }
}

Suite *test_suite(void)
{
    TCase *tests = tcase_create("half");
    tcase_add_loop_test(tests, widens_every_pattern, 0, 2);
    Suite *suite = suite_create("frontend/half");
    suite_add_tcase(suite, tests);
    return suite;
}
