// `clblast SCENARIO` calls CLBlast, and prints what it gets.
#define CL_TARGET_OPENCL_VERSION 120
#include <clblast.h>
#include <clblast_c.h>

#include <cmath>
#include <complex>
#include <cstdio>
#include <map>
#include <string>
#include <vector>

static cl_device_id device;
static cl_context context;
static cl_command_queue queue;

static cl_mem buffer(std::vector<float> values, cl_mem_flags flags = 0) {
    return clCreateBuffer(context, CL_MEM_COPY_HOST_PTR | flags, values.size() * sizeof(float), values.data(), NULL);
}

static cl_mem counting(size_t count, cl_mem_flags flags = 0) {
    std::vector<float> values(count);
    for (size_t i = 0; i < count; i++)
        values[i] = i % 7 + 1;
    return buffer(values, flags);
}

static void print(cl_mem memory, size_t count) {
    std::vector<float> values(count);
    clFinish(queue);
    clEnqueueReadBuffer(queue, memory, CL_TRUE, 0, count * sizeof(float), values.data(), 0, NULL, NULL);
    for (float value : values)
        printf("%g ", value);
    puts("");
}

static void scale(cl_mem x, float alpha, cl_event *event = NULL) { CLBlastSscal(3, alpha, x, 1, 1, &queue, event); }

static void leftover_nans() {
    cl_mem a = counting(2 * 30 * 20), x = counting(2 * 20), y = buffer(std::vector<float>(2 * 30, NAN));
    CLBlastCgemv(CLBlastLayoutColMajor, CLBlastTransposeNo, 30, 20, {{1, 0}}, a, 0, 30, x, 0, 1, {{0, 0}}, y, 0, 1, &queue, NULL);
    print(y, 2);
}

static void forms() {
    using namespace clblast;
    cl_mem a = counting(40), x = counting(40), y = counting(40);
    CLBlastSgemv(CLBlastLayoutRowMajor, CLBlastTransposeNo, 2, 3, 2, a, 5, 4, x, 1, 2, 3, y, 7, 1, &queue, NULL);
    Gemv<float>(Layout::kColMajor, Transpose::kYes, 2, 3, 2, a, 5, 4, x, 1, 2, 3, y, 7, 1, &queue);
    Gerc<std::complex<float>>(Layout::kRowMajor, 2, 3, {1, 2}, x, 1, 1, x, 5, 1, a, 2, 3, &queue);
    CLBlastSdot(5, y, 20, x, 0, 1, a, 3, 2, &queue, NULL);
    CLBlastiSamax(5, y, 21, x, 0, 1, &queue, NULL);
    float same[] = {2, 2}, different[] = {2, 3};
    size_t from[] = {0, 10}, to[] = {24, 30};
    CLBlastSaxpyBatched(3, same, x, from, 1, y, to, 1, 2, &queue, NULL);
    CLBlastSaxpyBatched(3, different, x, from, 1, y, to, 1, 2, &queue, NULL);
    print(a, 40);
    print(y, 40);
}

// The queue waits for an event that is set only after the calls have returned.
static void gated() {
    cl_mem x = counting(4);
    cl_event gate = clCreateUserEvent(context, NULL);
    clEnqueueBarrierWithWaitList(queue, 1, &gate, NULL);
    scale(x, 2);
    scale(x, 3);
    clSetUserEventStatus(gate, CL_COMPLETE);
    print(x, 4);
}

static void out_of_order() {
    queue = clCreateCommandQueue(context, device, CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE, NULL);
    cl_mem x = counting(4);
    for (float alpha : {2, 3}) {
        cl_event done;
        scale(x, alpha, &done);
        clWaitForEvents(1, &done);
        clReleaseEvent(done);
    }
    print(x, 4);
}

static void unreadable() {
    cl_mem x = counting(4, CL_MEM_HOST_NO_ACCESS), copy = counting(4);
    scale(x, 2);
    scale(x, 3);
    clEnqueueCopyBuffer(queue, x, copy, 0, 0, 4 * sizeof(float), 0, NULL, NULL);
    print(copy, 4);
}

static void refused() {
    cl_mem x = counting(4);
    printf("%d\n", CLBlastSscal(40, 2, x, 0, 1, &queue, NULL));
    printf("%d\n", CLBlastSscal(3, 2, NULL, 0, 1, &queue, NULL));
    printf("%d\n", CLBlastSgemv(CLBlastLayoutColMajor, CLBlastTransposeNo, 2, 2, 1, x, 0, 1, x, 0, 1, 0, x, 0, 1, &queue, NULL));
    scale(x, 2);
    print(x, 4);
}

static void undescribed() {
    cl_mem x = counting(4), y = counting(4);
    scale(x, 2);
    CLBlastShad(4, 1, x, 0, 1, x, 0, 1, 0, y, 0, 1, &queue, NULL);
    print(y, 4);
}

int main(int, char **argv) {
    cl_platform_id platform;
    clGetPlatformIDs(1, &platform, NULL);
    clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
    context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    queue = clCreateCommandQueue(context, device, 0, NULL);
    std::map<std::string, void (*)()> scenarios = {
        {"leftover_nans", leftover_nans}, {"forms", forms},     {"gated", gated},          {"out_of_order", out_of_order},
        {"unreadable", unreadable},       {"refused", refused}, {"undescribed", undescribed},
    };
    scenarios.at(argv[1])();
}
