// Runtime calls that CUDA 13 removed and tutorials still use.
// They are templates, so that a program's own definitions win, and each leaves a mark in a program that calls it.
#pragma once
#pragma GCC system_header

#define CUDADBG_MARK(name) asm(".ident \"cudadbg-old-call:" name "\"")

inline cudaMemLocation __cudadbg_location(int device) {
    cudaMemLocation location = {};
    location.type = device == cudaCpuDeviceId ? cudaMemLocationTypeHost : cudaMemLocationTypeDevice;
    location.id = device == cudaCpuDeviceId ? 0 : device;
    return location;
}

template <class = void>
cudaError_t cudaThreadSynchronize() {
    CUDADBG_MARK("cudaThreadSynchronize");
    return cudaDeviceSynchronize();
}

template <class = void>
cudaError_t cudaThreadExit() {
    CUDADBG_MARK("cudaThreadExit");
    return cudaDeviceReset();
}

template <class = void>
cudaError_t cudaMemPrefetchAsync(const void* pointer, size_t size, int device, cudaStream_t stream = 0) {
    CUDADBG_MARK("cudaMemPrefetchAsync");
    return cudaMemPrefetchAsync(pointer, size, __cudadbg_location(device), 0u, stream);
}

template <class = void>
cudaError_t cudaMemAdvise(const void* pointer, size_t size, cudaMemoryAdvise advice, int device) {
    CUDADBG_MARK("cudaMemAdvise");
    return cudaMemAdvise(pointer, size, advice, __cudadbg_location(device));
}

#undef CUDADBG_MARK
