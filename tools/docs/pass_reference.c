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
    "below.\n";

static void print_passes(const char *heading, bool are_public)
{
    printf("\n## %s\n\n| Pass | What it does |\n|---|---|\n", heading);
    for (const pass *const *p = pass_all; *p; p++)
        if (((*p)->is_public || (*p)->optional) == are_public)
            printf("| `%s` | %s |\n", (*p)->name, (*p)->doc);
}

static void print_pipeline(const char *stage, const pass *const *passes)
{
    printf("| %s |", stage);
    for (; *passes; passes++)
        printf(" `%s`%s", passes[0]->name, passes[1] ? "," : " |\n");
}

int main(void)
{
    fputs(preface, stdout);
    print_passes("Public passes\n\nLater releases [keep these names](compatibility.md).", true);
    print_passes("Internal passes\n\nAny release may rename, change or remove these.", false);
    fputs("\n## Pipelines\n\n| Stage | Passes, in order |\n|---|---|\n", stdout);
    print_pipeline("Preparing", pass_prepare);
    print_pipeline("Observing", pass_observe);
    print_pipeline("Converting", pass_convert);
    print_pipeline("Adopting a quantized model", pass_adopt_trained);
    print_pipeline("Exporting to ONNX", pass_export);
    print_pipeline("Making a decoder, with `context`", pass_for_sequences);
    print_pipeline("Lowering at `-O0`", pass_lowering(0, false));
    print_pipeline("Lowering at `-O1` and `-O2`", pass_lowering(2, false));
    print_pipeline("The same for a GPU", pass_lowering(2, true));
    if (fflush(stdout) == 0 && !ferror(stdout))
        return EXIT_SUCCESS;
    perror("qcc-pass-reference");
    return EXIT_FAILURE;
}
