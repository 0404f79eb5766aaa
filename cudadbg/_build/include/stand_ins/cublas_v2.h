// For the CPU back end, where cuBLAS is not installed. The numbers and symbols are those of the real library.
#pragma once
#include <cuComplex.h>
#include <cuda_runtime_api.h>
#include <library_types.h>
#include <stdint.h>
#ifdef CUDADBG_RUNTIME
struct __half;
#else
#include <cuda_bf16.h>
#include <cuda_fp16.h>
#endif

#define CUBLAS_V2_H_
#define CUBLAS_API_H_
#define CUBLAS_VER_MAJOR (CUDART_VERSION / 1000)
#define CUBLAS_VER_MINOR 0
#define CUBLAS_VER_PATCH 0
#define CUBLAS_VERSION (CUBLAS_VER_MAJOR * 10000)

typedef struct cublasContext *cublasHandle_t;
typedef cudaDataType cublasDataType_t;
typedef enum {
    CUBLAS_STATUS_SUCCESS, CUBLAS_STATUS_NOT_INITIALIZED, CUBLAS_STATUS_ALLOC_FAILED = 3,
    CUBLAS_STATUS_INVALID_VALUE = 7, CUBLAS_STATUS_ARCH_MISMATCH, CUBLAS_STATUS_MAPPING_ERROR = 11,
    CUBLAS_STATUS_EXECUTION_FAILED = 13, CUBLAS_STATUS_INTERNAL_ERROR, CUBLAS_STATUS_NOT_SUPPORTED,
    CUBLAS_STATUS_LICENSE_ERROR
} cublasStatus_t;
typedef enum { CUBLAS_OP_N, CUBLAS_OP_T, CUBLAS_OP_C, CUBLAS_OP_HERMITAN = 2, CUBLAS_OP_CONJG } cublasOperation_t;
typedef enum { CUBLAS_POINTER_MODE_HOST, CUBLAS_POINTER_MODE_DEVICE } cublasPointerMode_t;
typedef enum { CUBLAS_ATOMICS_NOT_ALLOWED, CUBLAS_ATOMICS_ALLOWED } cublasAtomicsMode_t;
typedef enum { CUBLAS_FILL_MODE_LOWER, CUBLAS_FILL_MODE_UPPER, CUBLAS_FILL_MODE_FULL } cublasFillMode_t;
typedef enum { CUBLAS_DIAG_NON_UNIT, CUBLAS_DIAG_UNIT } cublasDiagType_t;
typedef enum { CUBLAS_SIDE_LEFT, CUBLAS_SIDE_RIGHT } cublasSideMode_t;
typedef enum {
    CUBLAS_DEFAULT_MATH, CUBLAS_TENSOR_OP_MATH, CUBLAS_PEDANTIC_MATH, CUBLAS_TF32_TENSOR_OP_MATH,
    CUBLAS_MATH_DISALLOW_REDUCED_PRECISION_REDUCTION = 16
} cublasMath_t;
typedef enum {
    CUBLAS_COMPUTE_16F = 64, CUBLAS_COMPUTE_16F_PEDANTIC, CUBLAS_COMPUTE_32F = 68, CUBLAS_COMPUTE_32F_PEDANTIC,
    CUBLAS_COMPUTE_64F, CUBLAS_COMPUTE_64F_PEDANTIC, CUBLAS_COMPUTE_32I, CUBLAS_COMPUTE_32I_PEDANTIC,
    CUBLAS_COMPUTE_32F_FAST_16F, CUBLAS_COMPUTE_32F_FAST_16BF, CUBLAS_COMPUTE_32F_FAST_TF32 = 77
} cublasComputeType_t;
#define CUDADBG_ALGO(n) CUBLAS_GEMM_ALGO##n = n, CUBLAS_GEMM_ALGO##n##_TENSOR_OP = 100 + n,
#define CUDADBG_ALGOS(a, b, c, d) CUDADBG_ALGO(a) CUDADBG_ALGO(b) CUDADBG_ALGO(c) CUDADBG_ALGO(d)
typedef enum {
    CUDADBG_ALGOS(0, 1, 2, 3) CUDADBG_ALGOS(4, 5, 6, 7) CUDADBG_ALGOS(8, 9, 10, 11) CUDADBG_ALGOS(12, 13, 14, 15)
    CUDADBG_ALGOS(16, 17, 18, 19) CUDADBG_ALGOS(20, 21, 22, 23)
    CUBLAS_GEMM_DEFAULT = -1, CUBLAS_GEMM_DFALT = -1, CUBLAS_GEMM_DEFAULT_TENSOR_OP = 99, CUBLAS_GEMM_DFALT_TENSOR_OP = 99
} cublasGemmAlgo_t;

#ifdef __cplusplus
extern "C" {
#endif

// The older functions go by two names, and the library has the longer.
#define CUDADBG_V2(name, ...) \
    cublasStatus_t cublas##name##_v2(__VA_ARGS__), cublas##name(__VA_ARGS__) __asm__("cublas" #name "_v2");
#define CUDADBG_V1(name, ...) cublasStatus_t cublas##name(__VA_ARGS__);

CUDADBG_V2(Create, cublasHandle_t *)
CUDADBG_V2(Destroy, cublasHandle_t)
CUDADBG_V2(GetVersion, cublasHandle_t, int *)
CUDADBG_V2(SetStream, cublasHandle_t, cudaStream_t)
CUDADBG_V2(GetStream, cublasHandle_t, cudaStream_t *)
CUDADBG_V2(SetPointerMode, cublasHandle_t, cublasPointerMode_t)
CUDADBG_V2(GetPointerMode, cublasHandle_t, cublasPointerMode_t *)
CUDADBG_V2(SetWorkspace, cublasHandle_t, void *, size_t)
CUDADBG_V1(SetMathMode, cublasHandle_t, cublasMath_t)
CUDADBG_V1(GetMathMode, cublasHandle_t, cublasMath_t *)
CUDADBG_V1(SetAtomicsMode, cublasHandle_t, cublasAtomicsMode_t)
CUDADBG_V1(GetAtomicsMode, cublasHandle_t, cublasAtomicsMode_t *)
const char *cublasGetStatusName(cublasStatus_t);
const char *cublasGetStatusString(cublasStatus_t);

#define CUDADBG_COPIES(way)                                                           \
    CUDADBG_V1(way##Vector, int, int, const void *, int, void *, int)                 \
    CUDADBG_V1(way##VectorAsync, int, int, const void *, int, void *, int, cudaStream_t) \
    CUDADBG_V1(way##Matrix, int, int, int, const void *, int, void *, int)            \
    CUDADBG_V1(way##MatrixAsync, int, int, int, const void *, int, void *, int, cudaStream_t)
CUDADBG_COPIES(Set)
CUDADBG_COPIES(Get)

#define CUDADBG_GEMM cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, int
#define CUDADBG_PRODUCTS(DECLARE, X, T)                                                                   \
    DECLARE(X##gemm, CUDADBG_GEMM, const T *, const T *, int, const T *, int, const T *, T *, int)        \
    CUDADBG_V1(X##gemmStridedBatched, CUDADBG_GEMM, const T *, const T *, int, long long, const T *, int, \
               long long, const T *, T *, int, long long, int)
#define CUDADBG_REAL(X, x, T)                                                                                          \
    CUDADBG_PRODUCTS(CUDADBG_V2, X, T)                                                                                 \
    CUDADBG_V1(X##geam, cublasHandle_t, cublasOperation_t, cublasOperation_t, int, int, const T *, const T *, int,     \
               const T *, const T *, int, T *, int)                                                                    \
    CUDADBG_V2(X##gemv, cublasHandle_t, cublasOperation_t, int, int, const T *, const T *, int, const T *, int,        \
               const T *, T *, int)                                                                                    \
    CUDADBG_V2(X##ger, cublasHandle_t, int, int, const T *, const T *, int, const T *, int, T *, int)                  \
    CUDADBG_V2(X##axpy, cublasHandle_t, int, const T *, const T *, int, T *, int)                                      \
    CUDADBG_V2(X##copy, cublasHandle_t, int, const T *, int, T *, int)                                                 \
    CUDADBG_V2(X##scal, cublasHandle_t, int, const T *, T *, int)                                                      \
    CUDADBG_V2(X##dot, cublasHandle_t, int, const T *, int, const T *, int, T *)                                       \
    CUDADBG_V2(X##nrm2, cublasHandle_t, int, const T *, int, T *)                                                      \
    CUDADBG_V2(X##asum, cublasHandle_t, int, const T *, int, T *)                                                      \
    CUDADBG_V2(I##x##amax, cublasHandle_t, int, const T *, int, int *)                                                 \
    CUDADBG_V2(I##x##amin, cublasHandle_t, int, const T *, int, int *)
CUDADBG_REAL(S, s, float)
CUDADBG_REAL(D, d, double)
CUDADBG_V1(GemmEx, CUDADBG_GEMM, const void *, const void *, cudaDataType, int, const void *, cudaDataType, int,
           const void *, void *, cudaDataType, int, cublasComputeType_t, cublasGemmAlgo_t)
CUDADBG_V1(GemmStridedBatchedEx, CUDADBG_GEMM, const void *, const void *, cudaDataType, int, long long, const void *,
           cudaDataType, int, long long, const void *, void *, cudaDataType, int, long long, int, cublasComputeType_t,
           cublasGemmAlgo_t)
#ifdef __cplusplus
CUDADBG_PRODUCTS(CUDADBG_V1, H, __half)
#endif

// The rest are refused when they are called, so they need only compile.
#define CUDADBG_OLD(name) CUDADBG_V2(name, cublasHandle_t, ...)
#define CUDADBG_NEW(name) CUDADBG_V1(name, cublasHandle_t, ...)
#define CUDADBG_SD(DECLARE, name) DECLARE(S##name) DECLARE(D##name)
#define CUDADBG_CZ(DECLARE, name) DECLARE(C##name) DECLARE(Z##name)
#define CUDADBG_ALL(DECLARE, name) CUDADBG_SD(DECLARE, name) CUDADBG_CZ(DECLARE, name)
#define CUDADBG_ONE(DECLARE, name) DECLARE(name)
#define CUDADBG_FOUR(TYPES, DECLARE, a, b, c, d) TYPES(DECLARE, a) TYPES(DECLARE, b) TYPES(DECLARE, c) TYPES(DECLARE, d)
CUDADBG_FOUR(CUDADBG_ALL, CUDADBG_OLD, swap, rot, rotg, gbmv)
CUDADBG_FOUR(CUDADBG_ALL, CUDADBG_OLD, symv, symm, syr, syr2)
CUDADBG_FOUR(CUDADBG_ALL, CUDADBG_OLD, syrk, syr2k, tbmv, tbsv)
CUDADBG_FOUR(CUDADBG_ALL, CUDADBG_OLD, tpmv, tpsv, trmv, trsv)
CUDADBG_ALL(CUDADBG_OLD, trmm) CUDADBG_ALL(CUDADBG_OLD, trsm)
CUDADBG_FOUR(CUDADBG_SD, CUDADBG_OLD, sbmv, spmv, spr, spr2)
CUDADBG_SD(CUDADBG_OLD, rotm) CUDADBG_SD(CUDADBG_OLD, rotmg)
CUDADBG_FOUR(CUDADBG_CZ, CUDADBG_OLD, gemm, gemv, gerc, geru)
CUDADBG_FOUR(CUDADBG_CZ, CUDADBG_OLD, axpy, scal, dotc, dotu)
CUDADBG_FOUR(CUDADBG_CZ, CUDADBG_OLD, copy, hbmv, hemm, hemv)
CUDADBG_FOUR(CUDADBG_CZ, CUDADBG_OLD, her, her2, herk, her2k)
CUDADBG_CZ(CUDADBG_OLD, hpmv) CUDADBG_CZ(CUDADBG_OLD, hpr) CUDADBG_CZ(CUDADBG_OLD, hpr2)
CUDADBG_FOUR(CUDADBG_ONE, CUDADBG_OLD, Icamax, Icamin, Izamax, Izamin)
CUDADBG_FOUR(CUDADBG_ONE, CUDADBG_OLD, Scasum, Scnrm2, Dzasum, Dznrm2)
CUDADBG_FOUR(CUDADBG_ONE, CUDADBG_OLD, Csrot, Csscal, Zdrot, Zdscal)
CUDADBG_FOUR(CUDADBG_ALL, CUDADBG_NEW, dgmm, syrkx, tpttr, trttp)
CUDADBG_FOUR(CUDADBG_ALL, CUDADBG_NEW, gemmBatched, gemvBatched, gemvStridedBatched, trsmBatched)
CUDADBG_FOUR(CUDADBG_ALL, CUDADBG_NEW, getrfBatched, getriBatched, getrsBatched, matinvBatched)
CUDADBG_ALL(CUDADBG_NEW, gelsBatched) CUDADBG_ALL(CUDADBG_NEW, geqrfBatched) CUDADBG_SD(CUDADBG_NEW, gemmGroupedBatched)
CUDADBG_FOUR(CUDADBG_CZ, CUDADBG_NEW, geam, gemm3m, gemmStridedBatched, herkx)
CUDADBG_FOUR(CUDADBG_ONE, CUDADBG_NEW, SgemmEx, CgemmEx, HgemmBatched, GemmBatchedEx)
CUDADBG_FOUR(CUDADBG_ONE, CUDADBG_NEW, AxpyEx, CopyEx, ScalEx, SwapEx)
CUDADBG_FOUR(CUDADBG_ONE, CUDADBG_NEW, DotEx, DotcEx, Nrm2Ex, AsumEx)
CUDADBG_FOUR(CUDADBG_ONE, CUDADBG_NEW, IamaxEx, IaminEx, RotEx, GemmGroupedBatchedEx)
CUDADBG_NEW(SetSmCountTarget) CUDADBG_NEW(GetSmCountTarget)
CUDADBG_V1(GetProperty, libraryPropertyType, int *)
CUDADBG_V1(LoggerConfigure, int, int, int, const char *)

#ifdef __cplusplus
}
#endif

#if defined(__cplusplus) && !defined(CUDADBG_RUNTIME)
// Before CUDA 11 the type of the computation was a cudaDataType, and C++ may still give one.
inline cublasComputeType_t __cudadbg_compute_type(cudaDataType type) {
    if (type == CUDA_R_64F || type == CUDA_C_64F) return CUBLAS_COMPUTE_64F;
    return type == CUDA_R_16F ? CUBLAS_COMPUTE_16F : type == CUDA_R_32I ? CUBLAS_COMPUTE_32I : CUBLAS_COMPUTE_32F;
}

inline cublasStatus_t cublasGemmEx(cublasHandle_t h, cublasOperation_t ta, cublasOperation_t tb, int m, int n, int k,
                                   const void *alpha, const void *a, cudaDataType at, int lda, const void *b,
                                   cudaDataType bt, int ldb, const void *beta, void *c, cudaDataType ct, int ldc,
                                   cudaDataType type, cublasGemmAlgo_t algo) {
    return cublasGemmEx(h, ta, tb, m, n, k, alpha, a, at, lda, b, bt, ldb, beta, c, ct, ldc,
                        __cudadbg_compute_type(type), algo);
}

inline cublasStatus_t cublasGemmStridedBatchedEx(cublasHandle_t h, cublasOperation_t ta, cublasOperation_t tb, int m,
                                                 int n, int k, const void *alpha, const void *a, cudaDataType at,
                                                 int lda, long long sa, const void *b, cudaDataType bt, int ldb,
                                                 long long sb, const void *beta, void *c, cudaDataType ct, int ldc,
                                                 long long sc, int count, cudaDataType type, cublasGemmAlgo_t algo) {
    return cublasGemmStridedBatchedEx(h, ta, tb, m, n, k, alpha, a, at, lda, sa, b, bt, ldb, sb, beta, c, ct, ldc, sc,
                                      count, __cudadbg_compute_type(type), algo);
}
#endif
