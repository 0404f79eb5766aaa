// Memory pools, and the less usual calls on graphs and streams.
#include "show.h"

__global__ void add(int *p, int n) { *p += n; }

void usage(cudaMemPool_t pool) {
    unsigned long long now, most;
    cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemCurrent, &now);
    cudaMemPoolGetAttribute(pool, cudaMemPoolAttrUsedMemHigh, &most);
    printf("%llu in use, at most %llu\n", now, most);
}

int main() {
    int *d, *a, *b, step = 3;
    float ms = 0;
    cudaStream_t s;
    cudaMemPool_t pool, current;
    cudaMemPoolProps kind = {cudaMemAllocationTypePinned, cudaMemHandleTypeNone, {cudaMemLocationTypeDevice, 0}};
    cudaMalloc(&d, 4);
    cudaMemset(d, 0, 4);
    cudaStreamCreate(&s);
    SHOW(cudaMemPoolCreate(&pool, &kind));
    SHOW(cudaMallocFromPoolAsync(&a, 1000, pool, s));
    SHOW(cudaDeviceSetMemPool(0, pool));
    SHOW(cudaDeviceGetMemPool(&current, 0));
    SHOW(cudaMallocAsync(&b, 4096, s));
    usage(current);
    SHOW(cudaFreeAsync(a, s));
    cudaStreamSynchronize(s);
    usage(pool);
    SHOW(cudaFree(b));
    SHOW(cudaMemPoolDestroy(pool));
    SHOW(cudaDeviceGetDefaultMemPool(&pool, 0));
    SHOW(cudaMemPoolDestroy(pool));

    cudaGraph_t graph, seen, copy;
    cudaGraphExec_t exec;
    cudaEvent_t start, stop;
    cudaStreamCaptureStatus status;
    const cudaGraphNode_t *frontier;
    cudaGraphNode_t node, extra, found, nodes[4];
    size_t count;
    void *args[] = {&d, &step};
    cudaKernelNodeParams kernel = {(void *)add, dim3(1), dim3(1), 0, args, nullptr}, read;
    cudaEventCreate(&start);
    cudaEventCreate(&stop);
    cudaStreamBeginCapture(s, cudaStreamCaptureModeGlobal);
    SHOW(cudaEventRecordWithFlags(start, s, cudaEventRecordExternal));
    add<<<1, 1, 0, s>>>(d, 10);
    SHOW(cudaStreamGetCaptureInfo(s, &status, nullptr, &seen, &frontier, nullptr, &count));
    printf("%d %zu\n", status, count);
    SHOW(cudaGraphAddKernelNode(&node, seen, frontier, count, &kernel));
    SHOW(cudaStreamUpdateCaptureDependencies(s, &node, nullptr, 1, cudaStreamSetCaptureDependencies));
    SHOW(cudaStreamEndCapture(s, &graph));
    SHOW(cudaGraphAddEventRecordNode(&extra, graph, &node, 1, stop));
    cudaGraphGetNodes(graph, nodes, &(count = 4));
    for (cudaGraphNode_t each : nodes) {
        cudaGraphNodeType type;
        size_t before, after;
        cudaGraphNodeGetType(each, &type);
        cudaGraphNodeGetDependencies(each, nullptr, nullptr, &before);
        cudaGraphNodeGetDependentNodes(each, nullptr, nullptr, &after);
        printf("type %d, after %zu, before %zu\n", type, before, after);
    }
    SHOW(cudaGraphKernelNodeGetParams(nodes[1], &read));
    printf("%d %d %u %d\n", seen == graph, read.func == (void *)add, read.blockDim.x, *(int *)read.kernelParams[1]);
    SHOW(cudaGraphKernelNodeGetParams(extra, &read));
    SHOW(cudaGraphInstantiate(&exec, graph));
    cudaGraphLaunch(exec, s);
    SHOW(cudaEventSynchronize(stop));
    SHOW(cudaEventElapsedTime(&ms, start, stop));
    printf("%d %d\n", fetch(d), ms > 0);
    SHOW(cudaGraphNodeSetEnabled(exec, node, 0));
    cudaGraphLaunch(exec, s);
    printf("%d\n", fetch(d));
    SHOW(cudaGraphClone(&copy, graph));
    SHOW(cudaGraphNodeFindInClone(&found, node, copy));
    SHOW(cudaGraphDestroyNode(found));
    SHOW(cudaGraphRemoveDependencies(graph, &node, &extra, nullptr, 1));
    SHOW(cudaGraphRemoveDependencies(graph, &node, &extra, nullptr, 1));
    cudaGraphGetRootNodes(copy, nullptr, &count);
    printf("%zu\n", count);

    cudaStreamBeginCapture(s, cudaStreamCaptureModeGlobal);
    cudaMallocAsync(&a, 4, s);
    cudaMemcpyAsync(a, d, 4, cudaMemcpyDeviceToDevice, s);
    add<<<1, 1, 0, s>>>(a, 100);
    cudaMemcpyAsync(d, a, 4, cudaMemcpyDeviceToDevice, s);
    cudaFreeAsync(a, s);
    cudaStreamEndCapture(s, &graph);
    cudaGraphInstantiate(&exec, graph);
    cudaGraphLaunch(exec, s);
    cudaGraphLaunch(exec, s);
    printf("%d\n", fetch(d));

    const char *name = "";
    SHOW(cudaFuncGetName(&name, add));
    printf("%s\n", name);
    SHOW(cudaMemPrefetchAsync(d, 4, cudaMemLocation{cudaMemLocationTypeDevice, 0}, 0));
    SHOW(cudaMemAdvise(d, 4, cudaMemAdviseSetReadMostly, cudaMemLocation{cudaMemLocationTypeDevice, 0}));
    SHOW(cudaDeviceSetLimit((cudaLimit)77, 1));
    SHOW(cudaDeviceSetCacheConfig((cudaFuncCache)77));
    SHOW(cudaSetDeviceFlags(cudaDeviceScheduleBlockingSync));
    SHOW(cudaSetDeviceFlags(1 << 20));
    SHOW(cudaEventCreateWithFlags(&start, cudaEventInterprocess));
    SHOW(cudaStreamWaitEvent(s, nullptr));
    SHOW(cudaEventDestroy(nullptr));
    SHOW(cudaEventSynchronize(nullptr));
    SHOW(cudaEventElapsedTime(&ms, nullptr, nullptr));
}
