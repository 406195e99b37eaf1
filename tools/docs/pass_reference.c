/* Prints docs/passes.md from the passes' records and pipelines. */
#include "passes/pipelines.h"

#include <stdio.h>
#include <stdlib.h>

static const char preface[] =
    "# Passes\n\n"
    "<!-- Made from the records in passes/ by: build/bin/qcc-pass-reference > docs/passes.md "
    "-->\n\n"
    "`qcc --print-after=PASS` shows the IR after a pass, and `qcc-opt` runs any of them alone:\n\n"
    "```sh\n"
    "qcc-opt docs/examples/digits.qir --passes=inline,insert-observers --elide\n"
    "```\n\n"
    "`--elide` leaves out the elements of large tensors, and `--list-passes` prints the names "
    "below.\n\n"
    "| Pass | What it does |\n|---|---|\n";

static void print_pipeline(const char *stage, const pass *const *passes)
{
    printf("| %s |", stage);
    for (; *passes; passes++)
        printf(" `%s`%s", passes[0]->name, passes[1] ? "," : " |\n");
}

int main(void)
{
    fputs(preface, stdout);
    for (const pass *const *p = pass_all; *p; p++)
        printf("| `%s` | %s |\n", (*p)->name, (*p)->doc);
    fputs("\n## Pipelines\n\n| Stage | Passes, in order |\n|---|---|\n", stdout);
    print_pipeline("Preparing", pass_prepare);
    print_pipeline("Observing", pass_observe);
    print_pipeline("Converting", pass_convert);
    print_pipeline("Adopting a quantized model", pass_adopt_trained);
    print_pipeline("Exporting to ONNX", pass_export);
    print_pipeline("Lowering at `-O0`", pass_lowering(0));
    print_pipeline("Lowering at `-O1` and `-O2`", pass_lowering(2));
    print_pipeline("The same for a GPU", pass_gpu_lowering);
    if (fflush(stdout) == 0 && !ferror(stdout))
        return EXIT_SUCCESS;
    perror("qcc-pass-reference");
    return EXIT_FAILURE;
}
