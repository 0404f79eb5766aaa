// Exports the runtime's functions. Each flattens its arguments into words and hands them to Python, by name.
#pragma GCC diagnostic ignored "-Wdeprecated-declarations"
#include <cuda_runtime_api.h>
#include <string.h>

#define CUDADBG_RUNTIME
#include "../../_build/include/stand_ins/cublas_v2.h"
#include "process.h"

extern "C" {
void __cudaRegisterFunction(void **, const char *, char *, const char *);
void __cudaRegisterVar(void **, char *, char *, const char *);
void __cudaRegisterManagedVar(void **, void **, char *, const char *);
void **__cudaRegisterFatBinary(void *);
cudaError_t __cudaLaunchKernel(const void *, dim3, dim3, void **, size_t, cudaStream_t);
cudaError_t cudaProfilerStart();
cudaError_t cudaProfilerStop();
}

namespace {

struct Words {
    uint64_t values[24];
    int count = 0;

    template <class T> void add(T value) { values[count++] = (uint64_t)value; }
    void add(dim3 size) { add(size.x), add(size.y), add(size.z); }
    void add(cudaExtent size) { add(size.width), add(size.height), add(size.depth); }
    void add(cudaPitchedPtr pointer) { add(pointer.ptr), add(pointer.pitch), add(pointer.ysize); }
    void add(cudaMemLocation place) { add(place.type == cudaMemLocationTypeDevice ? place.id : cudaCpuDeviceId); }
};

template <class... Arguments> uint64_t forward(const char *name, bool per_thread_stream, Arguments... arguments) {
    Words words;
    (words.add(arguments), ...);
    return dispatch(name, per_thread_stream, words.values, words.count);
}

template <const char *name, bool per_thread_stream, class Signature> struct Forwarder;

template <const char *name, bool per_thread_stream, class Result, class... Arguments>
struct Forwarder<name, per_thread_stream, Result(Arguments...)> {
    static Result call(Arguments... arguments) { return (Result)forward(name, per_thread_stream, arguments...); }
};

}  // namespace

// An indirect function takes its signature from the toolkit's own header, whichever release that is.
#define QUOTED(symbol) #symbol
#define EXPORT(id, function, suffix, per_thread_stream)                                                               \
    extern "C" {                                                                                                      \
    static void *pick_##id##suffix() { return (void *)Forwarder<name_##id, per_thread_stream, decltype(function)>::call; } \
    void export_##id##suffix() __asm__(QUOTED(function) #suffix) __attribute__((ifunc("pick_" #id #suffix)));         \
    }
// `nvcc --default-stream per-thread` adds one of two suffixes to a name.
#define CALL(function)                                                                                                \
    static constexpr char name_x##function[] = #function;                                                             \
    EXPORT(x##function, function, , false) EXPORT(x##function, function, _ptsz, true) EXPORT(x##function, function, _ptds, true)
#include "calls.h"

struct Configuration {
    dim3 grid, block;
    size_t shared;
    cudaStream_t stream;
};
// A stack, because a launch's arguments may themselves launch kernels.
static thread_local Configuration configurations[64];
static thread_local unsigned depth;

extern "C" {

unsigned __cudaPushCallConfiguration(dim3 grid, dim3 block, size_t shared, cudaStream_t stream) {
    configurations[depth++ % 64] = {grid, block, shared, stream};
    return 0;
}

cudaError_t __cudaPopCallConfiguration(dim3 *grid, dim3 *block, size_t *shared, cudaStream_t *stream) {
    if (!depth) return cudaErrorMissingConfiguration;
    const Configuration &top = configurations[--depth % 64];
    *grid = top.grid, *block = top.block, *shared = top.shared, *stream = top.stream;
    return cudaSuccess;
}

cudaError_t __cudaGetKernel(const void **kernel, const void *function) {
    *kernel = function;
    return cudaSuccess;
}

void __cudaRegisterFatBinaryEnd(void **) {}
void __cudaUnregisterFatBinary(void **) {}
char __cudaInitModule(void **) { return 1; }

cudaChannelFormatDesc cudaCreateChannelDesc(int x, int y, int z, int w, cudaChannelFormatKind kind) {
    return {x, y, z, w, kind};
}

// Here rather than in Python because the struct changes with every release.
cudaError_t cudaGetDeviceProperties(cudaDeviceProp *p, int device) {
    int values[256] = {};
    if (p) memset(p, 0, sizeof *p);
    uint64_t status = forward("cudaGetDeviceProperties", false, p ? p->name : nullptr, p ? &p->totalGlobalMem : nullptr, values, device);
    if (status) return (cudaError_t)status;
#define FIELD(field, attribute) p->field = values[cudaDevAttr##attribute];
#include "properties.h"
    return cudaSuccess;
}
}
