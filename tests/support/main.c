/* Runs one suite. CK_RUN_CASE=NAME picks a case, and CK_FORK=no suits a debugger. */
#include <stdlib.h>

#include "tests/support/suite.h"

int main(void)
{
    /* The limit is there to end a hang: Check's own 4 s would fail on a busy machine. */
    setenv("CK_DEFAULT_TIMEOUT", "300", 0);

    SRunner *runner = srunner_create(test_suite());
    srunner_run_all(runner, CK_ENV);
    int run = srunner_ntests_run(runner), failed = srunner_ntests_failed(runner);
    srunner_free(runner);
    return run > 0 && failed == 0 ? EXIT_SUCCESS : EXIT_FAILURE;
}
