#include "show.h"

__global__ void fetch1(cudaTextureObject_t t, float *out) { out[threadIdx.x] = tex1Dfetch<float>(t, threadIdx.x * 5); }
__global__ void fetch2(cudaTextureObject_t t, float *out) { out[threadIdx.x] = tex2D<float>(t, threadIdx.x * 1.25f, 1.5f); }
__global__ void fetch3(cudaTextureObject_t t, float *out) { out[threadIdx.x] = tex3D<float>(t, threadIdx.x, 1, 1); }

void run(void (*kernel)(cudaTextureObject_t, float *), cudaResourceDesc resource, cudaTextureFilterMode filter) {
    cudaTextureDesc how = {};
    how.addressMode[0] = how.addressMode[1] = how.addressMode[2] = cudaAddressModeClamp;
    how.filterMode = filter;
    cudaTextureObject_t texture;
    float *out;
    cudaMallocHost(&out, 20);
    SHOW(cudaCreateTextureObject(&texture, &resource, &how, nullptr));
    kernel<<<1, 5>>>(texture, out);
    cudaDeviceSynchronize();
    printf("%g %g %g %g %g\n", out[0], out[1], out[2], out[3], out[4]);
    SHOW(cudaDestroyTextureObject(texture));
}

int main() {
    float data[16], back[4], *d;
    size_t pitch;
    for (int i = 0; i < 16; i++) data[i] = i + 1;
    cudaChannelFormatDesc format = cudaCreateChannelDesc<float>();
    cudaResourceDesc resource = {cudaResourceTypeLinear};
    cudaMalloc(&d, sizeof data);
    cudaMemcpy(d, data, sizeof data, cudaMemcpyHostToDevice);
    resource.res.linear = {d, format, sizeof data};
    run(fetch1, resource, cudaFilterModePoint);

    cudaMallocPitch(&d, &pitch, 16, 4);
    cudaMemcpy2D(d, pitch, data, 16, 16, 4, cudaMemcpyHostToDevice);
    resource.resType = cudaResourceTypePitch2D;
    resource.res.pitch2D = {d, format, 4, 4, pitch};
    run(fetch2, resource, cudaFilterModePoint);

    cudaArray_t array;
    SHOW(cudaMallocArray(&array, &format, 0, 4));
    SHOW(cudaMallocArray(&array, &format, 4, 4));
    SHOW(cudaMemcpy2DToArray(array, 0, 0, data, 16, 16, 4, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy2DToArray(array, 4, 0, data, 16, 16, 4, cudaMemcpyHostToDevice));
    SHOW(cudaMemcpy2DFromArray(back, 8, array, 4, 1, 8, 2, cudaMemcpyDeviceToHost));
    printf("%g %g\n", back[0], back[3]);
    resource.resType = cudaResourceTypeArray;
    resource.res.array.array = array;
    run(fetch2, resource, cudaFilterModeLinear);
    SHOW(cudaFreeArray(array));

    cudaMemcpy3DParms copy = {};
    copy.extent = make_cudaExtent(4, 2, 2);
    SHOW(cudaMalloc3DArray(&copy.dstArray, &format, copy.extent));
    copy.srcPtr = make_cudaPitchedPtr(data, 16, 4, 2);
    copy.kind = cudaMemcpyHostToDevice;
    SHOW(cudaMemcpy3D(&copy));
    resource.res.array.array = copy.dstArray;
    run(fetch3, resource, cudaFilterModePoint);
}
