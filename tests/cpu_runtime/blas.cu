// cuBLAS against plain loops. The values are small integers, so every sum is exact.
#include <cmath>
#include <cublas_v2.h>
#include <string>
#include <vector>

#include "tutorials/check.h"

#define OK(call) EXPECT((call) == CUBLAS_STATUS_SUCCESS)
const cublasOperation_t N = CUBLAS_OP_N, T = CUBLAS_OP_T;
cublasHandle_t blas;

template <class R> struct Array {
    std::vector<R> host;
    R *device;
    Array(int size) : host(size) {
        for (R &each : host) each = float(rand() % 7 - 3);
        CHECK(cudaMalloc(&device, size * sizeof(R)));
        OK(cublasSetVector(size, sizeof(R), host.data(), 1, device, 1));
    }
    R &operator[](int at) { return host[at]; }
    bool agrees() {
        std::vector<R> got(host.size());
        OK(cublasGetVector(got.size(), sizeof(R), device, 1, got.data(), 1));
        for (size_t at = 0; at < got.size(); at++)
            if (double(got[at]) != double(host[at])) return false;
        return true;
    }
};

int place(int index, int n, int step) { return step < 0 ? (index + 1 - n) * step : index * step; }

template <class R, class Out, class Gemm> void products(int count, Gemm gemm) {
    for (auto ta : {N, T}) for (auto tb : {N, T, CUBLAS_OP_C}) {
        const int m = 3, n = 5, k = 4, lda = 6, ldb = 7, ldc = 4;
        Array<R> a(100), b(100);
        Array<Out> c(100);
        OK(gemm(ta, tb, m, n, k, a.device, lda, b.device, ldb, c.device, ldc));
        for (int batch = 0; batch < count; batch++) for (int i = 0; i < m; i++) for (int j = 0; j < n; j++) {
            double sum = 0;
            for (int p = 0; p < k; p++)
                sum += double(a[30 * batch + (ta ? p + i * lda : i + p * lda)]) * double(b[tb ? j + p * ldb : p + j * ldb]);
            Out &each = c[25 * batch + i + j * ldc];
            each = float(2 * sum - 3 * double(each));
        }
        EXPECT(c.agrees());
    }
}

#define ARITHMETIC(R, X, x_) {                                                                                        \
    const R alpha = 2, beta = -3;                                                                                     \
    products<R, R>(1, [&](auto ta, auto tb, int m, int n, int k, R *a, int lda, R *b, int ldb, R *c, int ldc) {       \
        return cublas##X##gemm(blas, ta, tb, m, n, k, &alpha, a, lda, b, ldb, &beta, c, ldc); });                     \
    products<R, R>(3, [&](auto ta, auto tb, int m, int n, int k, R *a, int lda, R *b, int ldb, R *c, int ldc) {       \
        return cublas##X##gemmStridedBatched(blas, ta, tb, m, n, k, &alpha, a, lda, 30, b, ldb, 0, &beta, c, ldc, 25, 3); }); \
    for (int ix : {1, 3, -2}) for (int iy : {1, -3}) {                                                                \
        Array<R> a(40), x(20), y(20), c(40);                                                                          \
        R got, sum = 0;                                                                                               \
        for (auto op : {N, T}) {                                                                                      \
            const int rows = op ? 5 : 3, cols = op ? 3 : 5;                                                           \
            OK(cublas##X##gemv(blas, op, 3, 5, &alpha, a.device, 4, x.device, ix, &beta, y.device, iy));              \
            for (int i = 0; i < rows; i++) {                                                                          \
                y[place(i, rows, iy)] *= beta;                                                                        \
                for (int j = 0; j < cols; j++) y[place(i, rows, iy)] += alpha * a[op ? j + 4 * i : i + 4 * j] * x[place(j, cols, ix)]; \
            }                                                                                                         \
        }                                                                                                             \
        OK(cublas##X##axpy(blas, 6, &alpha, x.device, ix, y.device, iy));                                             \
        for (int i = 0; i < 6; i++) y[place(i, 6, iy)] += alpha * x[place(i, 6, ix)];                                 \
        OK(cublas##X##scal(blas, 6, &beta, x.device, ix));                                                            \
        for (int i = 0; i < 6 && ix > 0; i++) x[i * ix] *= beta;                                                      \
        OK(cublas##X##dot(blas, 6, x.device, ix, y.device, iy, &got));                                                \
        for (int i = 0; i < 6; i++) sum += x[place(i, 6, ix)] * y[place(i, 6, iy)];                                   \
        EXPECT(got == sum);                                                                                           \
        OK(cublas##X##ger(blas, 3, 5, &alpha, x.device, ix, y.device, iy, a.device, 4));                              \
        for (int i = 0; i < 3; i++) for (int j = 0; j < 5; j++) a[i + 4 * j] += alpha * x[place(i, 3, ix)] * y[place(j, 5, iy)]; \
        OK(cublas##X##geam(blas, T, N, 5, 3, &alpha, a.device, 4, &beta, c.device, 6, c.device, 6));                  \
        for (int i = 0; i < 5; i++) for (int j = 0; j < 3; j++) c[i + 6 * j] = alpha * a[j + 4 * i] + beta * c[i + 6 * j]; \
        EXPECT(a.agrees() && x.agrees() && y.agrees() && c.agrees());                                                 \
        OK(cublas##X##copy(blas, 6, x.device, ix, y.device, iy));                                                     \
        for (int i = 0; i < 6; i++) y[place(i, 6, iy)] = x[place(i, 6, ix)];                                          \
        EXPECT(y.agrees());                                                                                           \
    }                                                                                                                 \
    const R values[] = {3e30, 9, -4e30, 9, 0};                                                                        \
    Array<R> x(5);                                                                                                    \
    R got;                                                                                                            \
    int at;                                                                                                           \
    OK(cublasSetVector(5, sizeof(R), values, 1, x.device, 1));                                                        \
    OK(cublas##X##nrm2(blas, 3, x.device, 2, &got)); EXPECT(std::abs(got / 5e30 - 1) < 1e-6);                         \
    OK(cublas##X##asum(blas, 2, x.device + 1, 2, &got)); EXPECT(got == 18);                                           \
    OK(cublas##X##nrm2(blas, 0, x.device, 1, &got)); EXPECT(got == 0);                                                \
    OK(cublasI##x_##amax(blas, 5, x.device, 1, &at)); EXPECT(at == 3);                                                \
    OK(cublasI##x_##amin(blas, 4, x.device, 1, &at)); EXPECT(at == 2);                                                \
}

template <class R, class Out, class Type> void mixed(cudaDataType in, cudaDataType out, Type compute) {
    const float alpha = 2, beta = -3;
    products<R, Out>(1, [&](auto ta, auto tb, int m, int n, int k, R *a, int lda, R *b, int ldb, Out *c, int ldc) {
        return cublasGemmEx(blas, ta, tb, m, n, k, &alpha, a, in, lda, b, in, ldb, &beta, c, out, ldc, compute, CUBLAS_GEMM_DEFAULT);
    });
}

__global__ void fill(float *x, float value) { x[threadIdx.x] = value; }  // filled
__global__ void add(float *to, const float *of, int step) { to[threadIdx.x] += of[threadIdx.x * step]; }  // added
__global__ void await(volatile float *x) { while (*x != 1) {} }

int main(int, char **argv) {
    const std::string scenario = argv[1];
    const float one = 1, zero = 0;
    float *a, *c, got[16];
    cudaStream_t stream;
    CHECK(cudaStreamCreateWithFlags(&stream, cudaStreamNonBlocking));
    CHECK(cudaMalloc(&a, 64));
    CHECK(cudaMalloc(&c, 64));
    OK(cublasCreate(&blas));
    fill<<<1, 16>>>(a, 2);
    if (scenario == "arithmetic") {
        ARITHMETIC(float, S, s)
        ARITHMETIC(double, D, d)
        mixed<float, float>(CUDA_R_32F, CUDA_R_32F, CUDA_R_32F);
        mixed<half, float>(CUDA_R_16F, CUDA_R_32F, CUBLAS_COMPUTE_32F);
        mixed<nv_bfloat16, nv_bfloat16>(CUDA_R_16BF, CUDA_R_16BF, CUBLAS_COMPUTE_32F);
        const float matrix[] = {1, 2, 0, 3, 4, 0};
        OK(cublasSetMatrix(2, 2, 4, matrix, 3, c, 4));
        OK(cublasGetMatrix(2, 2, 4, c, 4, got, 2));
        OK(cublasGetVector(2, 4, c + 1, 4, got + 4, 1));
        EXPECT(got[1] == 2 && got[2] == 3 && got[4] == 2 && got[5] == 4);
    } else if (scenario == "order") {
        CHECK(cudaDeviceSynchronize());
        OK(cublasSetStream(blas, stream));
        float alpha = 1;
        cudaGraph_t graph;
        cudaGraphExec_t twice;
        fill<<<1, 16, 0, stream>>>(a, 3);
        OK(cublasSgemm(blas, N, N, 4, 4, 4, &alpha, a, 4, a, 4, &zero, c, 4));  // 36, into memory that was never set
        alpha = 0;
        add<<<1, 16, 0, stream>>>(a, c, 1);  // 39
        CHECK(cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal));
        OK(cublasSaxpy(blas, 16, &one, a, 1, c, 1));
        CHECK(cudaStreamEndCapture(stream, &graph));
        CHECK(cudaGraphInstantiateWithFlags(&twice, graph, 0));
        for (int turn = 0; turn < 2; turn++) CHECK(cudaGraphLaunch(twice, stream));  // 114
        OK(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_DEVICE));
        OK(cublasSnrm2(blas, 4, a, 1, a + 15));  // 78
        OK(cublasSscal(blas, 16, a + 15, c, 1));
        OK(cublasSetPointerMode(blas, CUBLAS_POINTER_MODE_HOST));
        OK(cublasSasum(blas, 16, c, 1, got));
        EXPECT(got[0] == 16 * 114 * 78);
        fill<<<1, 16, 0, stream>>>(c, NAN);
        OK(cublasSgemv(blas, N, 2, 2, &one, a, 2, a, 1, &zero, c, 1));
        OK(cublasSdot(blas, 1, c, 1, a, 1, got));
        EXPECT(got[0] == 2 * 39 * 39 * 39);
    } else if (scenario == "statuses") {
        EXPECT(cublasSgemm(blas, N, N, 4, 4, 4, &one, a, 3, a, 4, &zero, c, 4) == CUBLAS_STATUS_INVALID_VALUE);  // lda
        EXPECT(cublasSgemm(blas, N, T, 2, 4, 2, &one, a, 2, a, 2, &zero, c, 2) == CUBLAS_STATUS_INVALID_VALUE);
        EXPECT(cublasSgemm(blas, N, N, -1, 4, 4, &one, a, 4, a, 4, &zero, c, 4) == CUBLAS_STATUS_INVALID_VALUE);
        EXPECT(cublasSgemv(blas, N, 2, 2, &one, a, 1, a, 1, &zero, c, 1) == CUBLAS_STATUS_INVALID_VALUE);
        EXPECT(cublasSaxpy(nullptr, 4, &one, a, 1, c, 1) == CUBLAS_STATUS_NOT_INITIALIZED);
        EXPECT(cublasSetVector(4, 4, got, 0, a, 1) == CUBLAS_STATUS_INVALID_VALUE);
        puts(cublasGetStatusName(cublasGetVector(17, 4, a, 1, got, 1)));
        OK(cublasSgemm(blas, N, N, 0, 4, 4, &one, nullptr, 1, nullptr, 4, &zero, nullptr, 1));
        CHECK(cudaGetLastError());
    } else if (scenario == "overrun") {
        OK(cublasSgemm(blas, N, N, 4, 4, 5, &one, a, 4, a, 5, &zero, c, 4));  // overrun
        puts(cudaGetErrorName(cudaDeviceSynchronize()));
        return 0;
    } else if (scenario == "gaps") {
        OK(cublasScopy(blas, 8, a, 1, c, 2));
        add<<<1, 8>>>(a, c + atoi(argv[2]), 2);
    } else if (scenario == "unordered") {
        CHECK(cudaMemset(c, 0, 64));
        CHECK(cudaDeviceSynchronize());
        fill<<<1, 1, 0, stream>>>(c + atoi(argv[2]), 1);
        OK(cublasScopy(blas, 8, a, 1, c, 2));  // unordered
    } else if (scenario == "awaited") {
        OK(cublasScopy(blas, 1, a, 1, c, 1));  // awaited
        await<<<1, 1>>>(c);
    } else if (scenario == "refused") {
        cublasStrsm(blas, CUBLAS_SIDE_LEFT, CUBLAS_FILL_MODE_LOWER, N, CUBLAS_DIAG_UNIT, 4, 4, &one, a, 4, c, 4);  // refused
    }
    OK(cublasDestroy(blas));
    puts("PASSED");
}
