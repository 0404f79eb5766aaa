#include <cstdio>
#include <cstdlib>
#include <cstring>

// Prints what a call returned and what it left as the last error.
#define SHOW(...) show(#__VA_ARGS__, (__VA_ARGS__))
#define LAUNCH(...) do { __VA_ARGS__; printf("%s: %s\n", #__VA_ARGS__, cudaGetErrorName(cudaGetLastError())); } while (0)

inline void show(const char *call, cudaError_t status) {
    cudaError_t last = cudaGetLastError();
    printf("%s: %s%s%s\n", call, cudaGetErrorName(status), last == status ? "" : ", last ", last == status ? "" : cudaGetErrorName(last));
}

inline int fetch(const int *device) {
    int value = -1;
    cudaMemcpy(&value, device, sizeof value, cudaMemcpyDeviceToHost);
    return value;
}
