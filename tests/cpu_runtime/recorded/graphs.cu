#include "show.h"

__global__ void append(int *p, int digit) { *p = *p * 10 + digit; }
__global__ void sum(int *p) { p[2] = p[0] + p[1]; }
void twice(void *p) { *(int *)p *= 2; }

void describe(cudaGraph_t graph) {
    size_t nodes, roots, edges;
    cudaGraphGetNodes(graph, nullptr, &nodes);
    cudaGraphGetRootNodes(graph, nullptr, &roots);
    cudaGraphGetEdges(graph, nullptr, nullptr, nullptr, &edges);
    printf("%zu nodes, %zu roots, %zu edges\n", nodes, roots, edges);
}

int main() {
    cudaStream_t s, side;
    cudaEvent_t fork, join;
    cudaGraph_t graph, second;
    cudaGraphExec_t exec;
    cudaStreamCaptureStatus status;
    int *d, *pinned, *spare;
    cudaMalloc(&d, 12);
    cudaMallocHost(&pinned, 8);
    cudaStreamCreate(&s);
    cudaStreamCreate(&side);
    cudaEventCreate(&fork);
    cudaEventCreate(&join);
    for (int digit : {1, 5}) {
        cudaStreamBeginCapture(s, cudaStreamCaptureModeGlobal);
        cudaMemsetAsync(d, 0, 12, s);
        cudaMemcpyAsync(d, pinned, 4, cudaMemcpyHostToDevice, s);
        cudaEventRecord(fork, s);
        cudaStreamWaitEvent(side, fork);
        append<<<1, 1, 0, s>>>(d, digit);
        append<<<1, 1, 0, side>>>(d + 1, 2);
        cudaStreamIsCapturing(side, &status);
        cudaEventRecord(join, side);
        cudaStreamWaitEvent(s, join);
        sum<<<1, 1, 0, s>>>(d);
        cudaMemcpyAsync(pinned + 1, d + 2, 4, cudaMemcpyDeviceToHost, s);
        cudaLaunchHostFunc(s, twice, pinned + 1);
        SHOW(cudaStreamEndCapture(s, &graph));
        describe(graph);
        cudaGraphExecUpdateResultInfo info;
        if (digit == 1) SHOW(cudaGraphInstantiate(&exec, graph, nullptr, nullptr, 0));
        else SHOW(cudaGraphExecUpdate(exec, graph, &info));
        cudaGraphDestroy(graph);
        for (pinned[0] = 3; pinned[0] < 5; pinned[0]++) {
            cudaGraphLaunch(exec, s);
            cudaStreamSynchronize(s);
            printf("%d %d\n", status, pinned[1]);
        }
    }

    SHOW(cudaStreamBeginCapture(0, cudaStreamCaptureModeGlobal));
    SHOW(cudaStreamEndCapture(s, &graph));
    for (int mistake = 0; mistake < 8; mistake++) {
        cudaStreamBeginCapture(s, cudaStreamCaptureModeGlobal);
        append<<<1, 1, 0, s>>>(d, 1);
        if (mistake == 0) SHOW(cudaStreamSynchronize(s));
        if (mistake == 1) SHOW(cudaMalloc(&spare, 4));
        if (mistake == 2) SHOW(cudaMemcpy(pinned, d, 4, cudaMemcpyDeviceToHost));
        if (mistake == 3) SHOW(cudaDeviceSynchronize());
        if (mistake == 4) LAUNCH(append<<<1, 1>>>(d, 1));
        if (mistake == 5) SHOW(cudaStreamBeginCapture(s, cudaStreamCaptureModeGlobal));
        if (mistake == 6) SHOW(cudaStreamQuery(s));
        if (mistake == 7) {
            cudaEventRecord(fork, s);
            cudaStreamWaitEvent(side, fork);
            append<<<1, 1, 0, side>>>(d, 1);
        }
        LAUNCH(append<<<1, 1, 0, s>>>(d, 1));
        SHOW(cudaStreamEndCapture(s, &graph));
    }

    cudaGraphNode_t clear, first, middle, last;
    int digit = 7;
    void *args[] = {&d, &digit};
    cudaKernelNodeParams kernel = {(void *)append, dim3(1), dim3(1), 0, args, nullptr};
    cudaMemsetParams fill = {d, 0, 300, 4, 3, 1};
    cudaHostNodeParams host = {twice, pinned};
    cudaGraphCreate(&graph, 0);
    SHOW(cudaGraphAddHostNode(&last, graph, nullptr, 0, &host));
    SHOW(cudaGraphAddMemsetNode(&clear, graph, nullptr, 0, &fill));
    SHOW(cudaGraphAddKernelNode(&first, graph, &clear, 1, &kernel));
    SHOW(cudaGraphAddMemcpyNode1D(&middle, graph, &first, 1, pinned, d, 4, cudaMemcpyDeviceToHost));
    SHOW(cudaGraphAddDependencies(graph, &middle, &last, nullptr, 1));
    describe(graph);
    SHOW(cudaGraphInstantiate(&exec, graph));
    cudaGraphLaunch(exec, 0);
    cudaDeviceSynchronize();
    printf("%d\n", *pinned);
    digit = 8;
    SHOW(cudaGraphExecKernelNodeSetParams(exec, first, &kernel));
    cudaGraphLaunch(exec, 0);
    cudaDeviceSynchronize();
    printf("%d\n", *pinned);
    cudaGraphCreate(&second, 0);
    SHOW(cudaGraphAddChildGraphNode(&middle, second, nullptr, 0, graph));
    SHOW(cudaGraphAddKernelNode(&last, second, &middle, 1, &kernel));
    cudaGraphExecUpdateResultInfo info;
    SHOW(cudaGraphExecUpdate(exec, second, &info));
    SHOW(cudaGraphExecDestroy(exec));
    cudaGraphInstantiate(&exec, second);
    cudaGraphLaunch(exec, s);
    printf("%d %d\n", info.result, fetch(d));
}
