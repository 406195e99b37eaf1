// The header in a C++ program: host MODEL
#include <qcc.h>

#include <algorithm>
#include <iostream>
#include <vector>

int main(int, char **argv)
{
    std::vector<float> pixels(64);
    for (int row = 0; row < 8; row++)
        pixels[8 * row + 3] = pixels[8 * row + 4] = 16;
    const qcc_array input{"pixels", QCC_F32, 2, {1, 64}, pixels.data()};

    qcc_model *model;
    qcc_program *program;
    qcc_context *context;
    qcc_error error;
    if (qcc_model_load(argv[1], nullptr, &model, &error) ||
        qcc_compile(model, nullptr, &program, &error) ||
        qcc_context_new(program, &context, &error) || qcc_run(context, &input, 1, &error)) {
        std::cerr << error.message << '\n';
        return 1;
    }
    auto scores = static_cast<const float *>(qcc_context_output(context, 0)->data);
    std::cout << std::max_element(scores, scores + 10) - scores << '\n';
    qcc_context_free(context);
    qcc_program_free(program);
    qcc_model_free(model);
}
