#include "show.h"

__device__ int table[4] = {1, 2, 3, 4};
__constant__ int scale;
int plain[4];
alignas(4096) int page[2048];

__global__ void add(int *p, int n) { p[threadIdx.x] += n * scale + table[1]; }

void kind(const char *name, const void *p) {
    cudaPointerAttributes a;
    cudaError_t status = cudaPointerGetAttributes(&a, p);
    printf("%s: %d type %d device %d %d %d\n", name, status, a.type, a.device, a.devicePointer == p, a.hostPointer == p);
}

int main() {
    int *d, *e, *pinned, *none = plain, host[256] = {5, 6, 7};
    size_t size, pitch;
    SHOW(cudaMalloc(&d, 1024));
    SHOW(cudaMalloc(&none, 0));
    printf("%d %d\n", none == nullptr, (int)((size_t)d % 256));
    SHOW(cudaMalloc((void **)nullptr, 4));
    none = plain;
    SHOW(cudaMalloc(&none, 1ull << 46));
    printf("%d\n", none == nullptr);
    SHOW(cudaMalloc(&none, (size_t)-4));
    SHOW(cudaMallocHost(&pinned, 1024));
    SHOW(cudaMallocHost(&none, 0));
    SHOW(cudaHostAlloc(&none, 4, 64));
    SHOW(cudaMemcpy(d, host, 1024, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(d, page, 1028, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(page, d + 1, 1024, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(pinned, page, 2048, cudaMemcpyHostToHost));
    SHOW(cudaMemcpy(d, host, 0, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(nullptr, nullptr, 0, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(nullptr, host, 4, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(d, nullptr, 4, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(nullptr, d, 4, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpy(d, host, 4, (cudaMemcpyKind)9));
    int *places[] = {host, pinned, d};
    const char *names[] = {"pageable", "pinned", "device"};
    for (int direction = 0; direction < 5; direction++)
        for (int to = 0; to < 3; to++)
            for (int from = 0; from < 3; from++)
                printf("kind %d, %s from %s: %d\n", direction, names[to], names[from],
                       cudaMemcpy(places[to] + 100, places[from], 4, (cudaMemcpyKind)direction));
    cudaGetLastError();
    SHOW(cudaMemset(host, 0, 4));
    SHOW(cudaMemset(nullptr, 0, 4));
    SHOW(cudaMemset(nullptr, 0, 0));
    SHOW(cudaMemset(d, 0, 1028));
    SHOW(cudaMemset(pinned, 0x101, 8));
    SHOW(cudaMemset(d, 0x102, 6));
    printf("%x %x %x\n", pinned[1], fetch(d), fetch(d + 1));
    kind("device", d + 3);
    kind("pinned", pinned);
    kind("pageable", host);

    int three = 3;
    SHOW(cudaMemcpyToSymbol(scale, &three, 4));
    SHOW(cudaMemcpyToSymbol(scale, host, 8));
    SHOW(cudaMemcpyToSymbol(table, &three, 4, 4));
    SHOW(cudaMemcpyToSymbol(table, &three, 4, 16));
    SHOW(cudaMemcpyToSymbol(plain, &three, 4));
    SHOW(cudaMemcpyToSymbol("table", &three, 4));
    SHOW(cudaMemcpyToSymbol(table, &three, 4, 0, cudaMemcpyDeviceToHost));
    SHOW(cudaMemcpyFromSymbol(host, table, 16));
    SHOW(cudaMemcpyFromSymbol(host, table, 16, 0, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy(table, host, 16, cudaMemcpyHostToDevice));
    SHOW(cudaGetSymbolSize(&size, table));
    SHOW(cudaGetSymbolAddress((void **)&e, table));
    printf("%d %d %zu %d\n", host[0], host[1], size, fetch(e + 3));
    SHOW(cudaGetSymbolAddress((void **)&none, plain));
    SHOW(cudaFree(e));

    SHOW(cudaHostGetDevicePointer(&e, page, 0));
    SHOW(cudaHostRegister(page, sizeof page, cudaHostRegisterMapped));
    SHOW(cudaHostRegister(page, sizeof page, cudaHostRegisterMapped));
    SHOW(cudaHostRegister(pinned, 16, 0));
    SHOW(cudaHostGetDevicePointer(&e, page, 0));
    add<<<1, 4>>>(e, 2);
    SHOW(cudaDeviceSynchronize());
    printf("%d\n", page[3]);
    SHOW(cudaFreeHost(page));
    SHOW(cudaHostUnregister(page));
    SHOW(cudaHostUnregister(page));

    int grid[3][5] = {{1, 2, 3, 4, 5}, {6, 7, 8, 9, 10}, {11, 12, 13, 14, 15}}, back[3][5] = {};
    SHOW(cudaMallocPitch(&e, &pitch, 20, 3));
    SHOW(cudaMemcpy2D(e, pitch, grid, 20, 20, 3, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy2D(e, pitch, grid, 16, 20, 3, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy2D(e, pitch, page, 20, 20, 4, cudaMemcpyHostToDevice));
    SHOW(cudaMemset2D(e + 1, pitch, 0, 8, 2));
    SHOW(cudaMemset2D(e, 4, 0, 8, 2));
    SHOW(cudaMemcpy2D(back, 20, e, pitch, 20, 3, cudaMemcpyDeviceToHost));
    printf("%zu: %d %d %d %d\n", pitch, back[0][0], back[1][2], back[1][3], back[2][1]);
    cudaPitchedPtr volume;
    cudaExtent extent = make_cudaExtent(8, 2, 3);
    SHOW(cudaMalloc3D(&volume, extent));
    SHOW(cudaMemset3D(volume, 1, extent));
    cudaMemcpy3DParms copy = {};
    copy.srcPtr = make_cudaPitchedPtr(grid, 8, 2, 2);
    copy.dstPtr = volume;
    copy.dstPos = make_cudaPos(4, 0, 1);
    copy.extent = make_cudaExtent(4, 2, 2);
    copy.kind = cudaMemcpyHostToDevice;
    SHOW(cudaMemcpy3D(&copy));
    int *row = (int *)((char *)volume.ptr + 5 * volume.pitch);
    printf("%zu %zu %zu: %x %d\n", volume.pitch, volume.xsize, volume.ysize, fetch(row), fetch(row + 1));

    SHOW(cudaMallocAsync(&e, 64, 0));
    SHOW(cudaMemsetAsync(e, 0, 64));
    add<<<1, 4>>>(e, 1);
    printf("%d\n", fetch(e));
    SHOW(cudaFreeAsync(e, 0));
    SHOW(cudaFree(nullptr));
    SHOW(cudaFree(host));
    SHOW(cudaFree(d + 1));
    SHOW(cudaFree(pinned));
    SHOW(cudaFreeHost(d));
    SHOW(cudaFree(d));
    SHOW(cudaFree(d));
    SHOW(cudaFreeHost(nullptr));
    SHOW(cudaFreeHost(pinned));
    SHOW(cudaDeviceReset());
    SHOW(cudaMemcpyFromSymbol(host, table, 16));
    printf("%d\n", host[1]);
}
