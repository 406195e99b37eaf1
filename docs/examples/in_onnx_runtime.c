/* Runs a model in ONNX Runtime with qcc as its provider, on inputs that are all ones, and times it.
 * usage: in_onnx_runtime libqcc_ort.so MODEL.onnx [SIZE...], with a size for each free axis. */
#include <onnxruntime_c_api.h>
#include <stdio.h>
#include <time.h>

enum { MOST_INPUTS = 8, MOST_AXES = 8, RUNS = 30 };

static const OrtApi *ort;

static void check(OrtStatus *status)
{
    if (status) {
        fprintf(stderr, "%s\n", ort->GetErrorMessage(status));
        exit(1);
    }
}

/* This is all that a program needs to add. */
static void add_qcc(OrtEnv *env, OrtSessionOptions *options, const char *library)
{
    const char *names[] = {"quantize"}, *values[] = {"auto"};
    const OrtEpDevice *const *devices;
    size_t count;
    check(ort->RegisterExecutionProviderLibrary(env, "qcc", library));
    check(ort->GetEpDevices(env, &devices, &count));
    for (size_t i = 0; i < count; i++)
        if (strcmp(ort->EpDevice_EpName(devices[i]), "QccExecutionProvider") == 0)
            check(ort->SessionOptionsAppendExecutionProvider_V2(options, env, &devices[i], 1, names,
                                                                values, 1));
}

/* A float or int64 tensor for an input. `sizes` ends with NULL. */
static OrtValue *ones(OrtAllocator *allocator, const OrtTypeInfo *type, char **sizes)
{
    const OrtTensorTypeAndShapeInfo *info;
    ONNXTensorElementDataType element;
    int64_t shape[MOST_AXES], count = 1;
    size_t rank;
    check(ort->CastTypeInfoToTensorInfo(type, &info));
    check(ort->GetTensorElementType(info, &element));
    check(ort->GetDimensionsCount(info, &rank));
    rank = rank < MOST_AXES ? rank : MOST_AXES;
    check(ort->GetDimensions(info, shape, rank));
    for (size_t axis = 0; axis < rank; count *= shape[axis++])
        if (shape[axis] < 0)
            shape[axis] = *sizes ? strtoll(*sizes++, NULL, 10) : 1;
    OrtValue *value;
    void *data;
    check(ort->CreateTensorAsOrtValue(allocator, shape, rank, element, &value));
    check(ort->GetTensorMutableData(value, &data));
    for (int64_t i = 0; i < count; i++)
        if (element == ONNX_TENSOR_ELEMENT_DATA_TYPE_INT64)
            ((int64_t *)data)[i] = 1;
        else if (element == ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT)
            ((float *)data)[i] = 1;
    return value;
}

static double milliseconds(void)
{
    struct timespec now;
    timespec_get(&now, TIME_UTC);
    return (double)now.tv_sec * 1e3 + (double)now.tv_nsec * 1e-6;
}

static void run(OrtSession *session, char **sizes)
{
    OrtAllocator *allocator;
    OrtValue *inputs[MOST_INPUTS], *output = NULL;
    char *names[MOST_INPUTS], *output_name;
    size_t count;
    check(ort->GetAllocatorWithDefaultOptions(&allocator));
    check(ort->SessionGetInputCount(session, &count));
    count = count < MOST_INPUTS ? count : MOST_INPUTS;
    for (size_t i = 0; i < count; i++) {
        OrtTypeInfo *type;
        check(ort->SessionGetInputName(session, i, allocator, &names[i]));
        check(ort->SessionGetInputTypeInfo(session, i, &type));
        inputs[i] = ones(allocator, type, sizes);
        ort->ReleaseTypeInfo(type);
    }
    check(ort->SessionGetOutputName(session, 0, allocator, &output_name));
    double best = 0;
    for (int i = 0; i < RUNS; i++) {
        double start = milliseconds();
        check(ort->Run(session, NULL, (const char *const *)names, (const OrtValue *const *)inputs,
                       count, (const char *const *)&output_name, 1, &output));
        double time = milliseconds() - start;
        best = i == 0 || time < best ? time : best;
    }
    float *results;
    check(ort->GetTensorMutableData(output, (void **)&results));
    printf("%.3f ms; %s starts with %g\n", best, output_name, results[0]);
}

int main(int argc, char **argv)
{
    if (argc < 3) {
        fputs("usage: in_onnx_runtime libqcc_ort.so MODEL.onnx [SIZE...]\n", stderr);
        return 2;
    }
    OrtEnv *env;
    OrtSessionOptions *options;
    OrtSession *session;
    ort = OrtGetApiBase()->GetApi(ORT_API_VERSION);
    check(ort->CreateEnv(ORT_LOGGING_LEVEL_WARNING, "example", &env));
    check(ort->CreateSessionOptions(&options));
    add_qcc(env, options, argv[1]);
    check(ort->CreateSession(env, argv[2], options, &session));
    run(session, argv + 3);
    ort->ReleaseSession(session);
    ort->ReleaseSessionOptions(options);
    ort->ReleaseEnv(env);
    return 0;
}
