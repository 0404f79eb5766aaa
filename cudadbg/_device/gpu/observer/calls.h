// What each driver call means to the observer, and where its arguments are.
#pragma once
#include <string_view>

#include "graphs.h"

// After our headers, which rely on the plain names that cuda.h gives to macros.
#include <cupti.h>

enum class Role {
    QUEUE,            // queues `work` on `stream` and returns
    COPY,             // queues a copy on the null stream, and may wait for it
    COPY_TO_HOST,     // the same, and surely waits
    QUEUE_ELSEWHERE,  // a call that this file does not know, whose name suggests that it queues something
    SYNC_STREAM,
    QUERY_STREAM,
    SYNC_EVENT,
    QUERY_EVENT,
    SYNC_CONTEXT,
    MAY_SYNC,
    LOAD,
    UNLOAD,
    RECORD_EVENT,
    WAIT_EVENT,
    DESTROY_EVENT,
    DESTROY_STREAM,
    DESTROY_CONTEXT,
    BEGIN_CAPTURE,
    END_CAPTURE,
    ALLOCATE,
    FREE,          // waits for the whole context first
    FREE_AT_ONCE,  // does not
    INSTANTIATE,
    CHANGE_NODE,
    DESTROY_GRAPH,
    NAME_KERNEL,  // puts a kernel in a graph
    SHARE_MEMORY,
    PREPARE,  // only a reason to set the table aside now
};

struct Arguments {
    CUstream stream;
    void* object;  // the kernel, event, context or instantiated graph that the call is about
    void* other;   // a graph, or a node
    void **parameters, **extra;
    const CUDA_KERNEL_NODE_PARAMS_v2* kernel_node;
    const u64* result;  // where the call stores an address or a handle
    const size_t* pitch;
    MemoryKind memory;
    bool overlaps;  // the kernel may start before the one ahead of it has ended
    Work work;
};

struct Meaning {
    std::string_view name;
    Role role;
    void (*read)(const void* parameters, Arguments& arguments);
};

template <class Parameters>
void read_shape(const Parameters& p, Arguments& a) {
    a.stream = p.hStream;
    a.work.kind = KERNEL;
    a.work.shape = {0, {p.gridDimX, p.gridDimY, p.gridDimZ}, {p.blockDimX, p.blockDimY, p.blockDimZ}, {}, p.sharedMemBytes, 0};
}

inline void read_attributes(const CUlaunchConfig& config, Arguments& a) {
    read_shape(config, a);
    for (unsigned at = 0; config.attrs && at < config.numAttrs; ++at) {
        const CUlaunchAttribute& attribute = config.attrs[at];
        if (attribute.id == CU_LAUNCH_ATTRIBUTE_COOPERATIVE) a.work.shape.cooperative = attribute.value.cooperative != 0;
        if (attribute.id == CU_LAUNCH_ATTRIBUTE_PROGRAMMATIC_STREAM_SERIALIZATION)
            a.overlaps = attribute.value.programmaticStreamSerializationAllowed;
        if (attribute.id == CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION)
            memcpy(a.work.shape.cluster, &attribute.value.clusterDim, sizeof a.work.shape.cluster);
    }
}

template <class Address>
void read_range(Arguments& a, Address address, u64 size) {
    a.work.kind = COPY;
    a.work.address = (u64)address;
    a.work.size = size;
}

template <class Copy>
void read_box(Arguments& a, const Copy* copy) {
    a.work.kind = COPY;
    if (copy) describe_copy(a.work, *copy);
}

inline void read_allocation(Arguments& a, const void* result, u64 size, MemoryKind memory) {
    a.result = static_cast<const u64*>(result);
    a.work.size = size;
    a.memory = memory;
}

inline void read_kernel_node(Arguments& a, const CUgraphNodeParams* node) {
    // The two structures have the same fields.
    if (node && node->type == CU_GRAPH_NODE_TYPE_KERNEL) a.kernel_node = reinterpret_cast<const CUDA_KERNEL_NODE_PARAMS_v2*>(&node->kernel);
}

#define CALL(name, role, ...)                                                 \
    {#name, Role::role, [](const void* raw, [[maybe_unused]] Arguments& a) {  \
         [[maybe_unused]] auto& p = *static_cast<const name##_params*>(raw); \
         __VA_ARGS__;                                                         \
     }}
#define PLAIN(name, role) {#name, Role::role, [](const void*, Arguments&) {}}
#define ASYNC(name, ...) CALL(name, QUEUE, a.stream = p.hStream; __VA_ARGS__)
#define FILL(name, width)                                              \
    CALL(name##_v2, QUEUE, read_range(a, p.dstDevice, p.N * width)), \
    ASYNC(name##Async, read_range(a, p.dstDevice, p.N * width))
#define FILL_2D(name, width)                                                                                   \
    CALL(name##_v2, QUEUE, read_range(a, p.dstDevice, (p.Height - 1) * p.dstPitch + p.Width * width)), \
    ASYNC(name##Async, read_range(a, p.dstDevice, (p.Height - 1) * p.dstPitch + p.Width * width))
#define NODE(name, ...) CALL(name, CHANGE_NODE, a.object = p.hGraphExec; a.other = p.hNode; __VA_ARGS__)

inline constexpr Meaning MEANINGS[] = {
    CALL(cuLaunchKernel, QUEUE, read_shape(p, a); a.object = p.f; a.parameters = p.kernelParams; a.extra = p.extra),
    CALL(cuLaunchKernelEx, QUEUE, if (p.config) read_attributes(*p.config, a); a.object = p.f; a.parameters = p.kernelParams; a.extra = p.extra),
    CALL(cuLaunchCooperativeKernel, QUEUE, read_shape(p, a); a.object = p.f; a.parameters = p.kernelParams; a.work.shape.cooperative = 1),
    ASYNC(cuGraphLaunch, a.work.kind = GRAPH; a.object = *static_cast<void* const*>(raw)),
    ASYNC(cuLaunchHostFunc, a.work.kind = HOST_FUNCTION),
    ASYNC(cuStreamAddCallback, a.work.kind = HOST_FUNCTION),

    CALL(cuMemcpy, COPY, read_range(a, p.dst, p.ByteCount)),
    CALL(cuMemcpyPeer, COPY, read_range(a, p.dstDevice, p.ByteCount)),
    CALL(cuMemcpyHtoD_v2, COPY, read_range(a, p.dstDevice, p.ByteCount)),
    CALL(cuMemcpyDtoH_v2, COPY_TO_HOST, read_range(a, p.dstHost, p.ByteCount)),
    CALL(cuMemcpyDtoD_v2, QUEUE, read_range(a, p.dstDevice, p.ByteCount)),
    CALL(cuMemcpyDtoA_v2, QUEUE, a.work.kind = COPY),
    CALL(cuMemcpyAtoD_v2, QUEUE, read_range(a, p.dstDevice, p.ByteCount)),
    CALL(cuMemcpyHtoA_v2, COPY, a.work.kind = COPY),
    CALL(cuMemcpyAtoH_v2, COPY_TO_HOST, read_range(a, p.dstHost, p.ByteCount)),
    CALL(cuMemcpyAtoA_v2, QUEUE, a.work.kind = COPY),
    CALL(cuMemcpy2D_v2, COPY, read_box(a, p.pCopy)),
    CALL(cuMemcpy2DUnaligned_v2, COPY, read_box(a, p.pCopy)),
    CALL(cuMemcpy3D_v2, COPY, read_box(a, p.pCopy)),
    CALL(cuMemcpy3DPeer, COPY, read_box(a, p.pCopy)),
    ASYNC(cuMemcpyAsync, read_range(a, p.dst, p.ByteCount)),
    ASYNC(cuMemcpyPeerAsync, read_range(a, p.dstDevice, p.ByteCount)),
    ASYNC(cuMemcpyHtoDAsync_v2, read_range(a, p.dstDevice, p.ByteCount)),
    ASYNC(cuMemcpyDtoHAsync_v2, read_range(a, p.dstHost, p.ByteCount)),
    ASYNC(cuMemcpyDtoDAsync_v2, read_range(a, p.dstDevice, p.ByteCount)),
    ASYNC(cuMemcpyHtoAAsync_v2, a.work.kind = COPY),
    ASYNC(cuMemcpyAtoHAsync_v2, read_range(a, p.dstHost, p.ByteCount)),
    ASYNC(cuMemcpy2DAsync_v2, read_box(a, p.pCopy)),
    ASYNC(cuMemcpy3DAsync_v2, read_box(a, p.pCopy)),
    ASYNC(cuMemcpy3DPeerAsync, read_box(a, p.pCopy)),
    FILL(cuMemsetD8, 1),
    FILL(cuMemsetD16, 2),
    FILL(cuMemsetD32, 4),
    FILL_2D(cuMemsetD2D8, 1),
    FILL_2D(cuMemsetD2D16, 2),
    FILL_2D(cuMemsetD2D32, 4),
    CALL(cuStreamWriteValue32_v2, QUEUE, a.stream = p.stream; read_range(a, p.addr, 4)),
    CALL(cuStreamWriteValue64_v2, QUEUE, a.stream = p.stream; read_range(a, p.addr, 8)),
    CALL(cuStreamWaitValue32_v2, QUEUE, a.stream = p.stream),
    CALL(cuStreamWaitValue64_v2, QUEUE, a.stream = p.stream),
    CALL(cuStreamBatchMemOp_v2, QUEUE, a.stream = p.stream),
    CALL(cuSignalExternalSemaphoresAsync, QUEUE, a.stream = p.stream),
    CALL(cuWaitExternalSemaphoresAsync, QUEUE, a.stream = p.stream),
    ASYNC(cuMemPrefetchAsync),
    ASYNC(cuStreamAttachMemAsync),
#if CUDA_VERSION >= 12020
    ASYNC(cuMemPrefetchAsync_v2),
#endif
#if CUDA_VERSION >= 12080
    ASYNC(cuMemcpyBatchAsync),
    ASYNC(cuMemcpy3DBatchAsync),
#endif
#if CUDA_VERSION >= 13000
    ASYNC(cuMemcpyBatchAsync_v2),
    ASYNC(cuMemcpy3DBatchAsync_v2),
    CALL(cuGraphAddNode_v2, NAME_KERNEL, read_kernel_node(a, p.nodeParams)),
#endif

    CALL(cuStreamSynchronize, SYNC_STREAM, a.stream = p.hStream),
    CALL(cuStreamQuery, QUERY_STREAM, a.stream = p.hStream),
    CALL(cuEventSynchronize, SYNC_EVENT, a.object = p.hEvent),
    CALL(cuEventQuery, QUERY_EVENT, a.object = p.hEvent),
    PLAIN(cuCtxSynchronize, SYNC_CONTEXT),
    {"cuCtxSynchronize_v2", Role::SYNC_CONTEXT, [](const void* p, Arguments& a) { a.object = *static_cast<const CUcontext*>(p); }},
    PLAIN(cuCtxSetLimit, MAY_SYNC),
    PLAIN(cuArrayDestroy, MAY_SYNC),
    PLAIN(cuMipmappedArrayDestroy, MAY_SYNC),
    PLAIN(cuModuleLoad, LOAD),
    PLAIN(cuModuleLoadData, LOAD),
    PLAIN(cuModuleLoadDataEx, LOAD),
    PLAIN(cuModuleLoadFatBinary, LOAD),
    PLAIN(cuModuleGetFunction, LOAD),
    PLAIN(cuLibraryGetModule, LOAD),
    PLAIN(cuLibraryGetGlobal, LOAD),
    PLAIN(cuKernelGetFunction, LOAD),
    PLAIN(cuModuleUnload, UNLOAD),
    PLAIN(cuLibraryUnload, UNLOAD),

    CALL(cuEventRecord, RECORD_EVENT, a.object = p.hEvent; a.stream = p.hStream),
    CALL(cuEventRecordWithFlags, RECORD_EVENT, a.object = p.hEvent; a.stream = p.hStream),
    CALL(cuStreamWaitEvent, WAIT_EVENT, a.object = p.hEvent; a.stream = p.hStream),
    CALL(cuEventDestroy_v2, DESTROY_EVENT, a.object = p.hEvent),
    {"cuCtxRecordEvent", Role::DESTROY_EVENT, [](const void* p, Arguments& a) { a.object = static_cast<void* const*>(p)[1]; }},
    CALL(cuStreamDestroy_v2, DESTROY_STREAM, a.stream = p.hStream),
    PLAIN(cuCtxDestroy_v2, DESTROY_CONTEXT),
    PLAIN(cuDevicePrimaryCtxReset, DESTROY_CONTEXT),
    PLAIN(cuDevicePrimaryCtxReset_v2, DESTROY_CONTEXT),
    PLAIN(cuDevicePrimaryCtxRelease, DESTROY_CONTEXT),
    PLAIN(cuDevicePrimaryCtxRelease_v2, DESTROY_CONTEXT),
    CALL(cuStreamBeginCapture_v2, BEGIN_CAPTURE, a.stream = p.hStream),
#if CUDA_VERSION >= 12030
    CALL(cuStreamBeginCaptureToGraph, BEGIN_CAPTURE, a.stream = p.hStream),
#endif
    CALL(cuStreamEndCapture, END_CAPTURE, a.stream = p.hStream),

    CALL(cuMemAlloc_v2, ALLOCATE, read_allocation(a, p.dptr, p.bytesize, DEVICE); a.object = p.dptr),
    CALL(cuMemAllocPitch_v2, ALLOCATE, read_allocation(a, p.dptr, p.Height, DEVICE); a.object = p.dptr; a.pitch = p.pPitch),
    CALL(cuMemAllocAsync, ALLOCATE, read_allocation(a, p.dptr, p.bytesize, DEVICE)),
    CALL(cuMemAllocFromPoolAsync, ALLOCATE, read_allocation(a, p.dptr, p.bytesize, DEVICE)),
    CALL(cuMemMap, ALLOCATE, read_allocation(a, &p.ptr, p.size, DEVICE)),
    CALL(cuMemAllocManaged, ALLOCATE, read_allocation(a, p.dptr, p.bytesize, MANAGED)),
    CALL(cuMemAllocHost_v2, ALLOCATE, read_allocation(a, p.pp, p.bytesize, HOST)),
    CALL(cuMemHostAlloc, ALLOCATE, read_allocation(a, p.pp, p.bytesize, HOST)),
    CALL(cuMemHostRegister_v2, ALLOCATE, read_allocation(a, &p.p, p.bytesize, REGISTERED)),
    CALL(cuMemFree_v2, FREE, read_range(a, p.dptr, 1)),
    CALL(cuMemFreeHost, FREE, read_range(a, p.p, 1)),
    CALL(cuMemHostUnregister, FREE, read_range(a, p.p, 1)),
    CALL(cuMemFreeAsync, FREE_AT_ONCE, read_range(a, p.dptr, 1)),
    CALL(cuMemUnmap, FREE_AT_ONCE, read_range(a, p.ptr, p.size)),
    PLAIN(cuMemGetInfo_v2, PREPARE),
    PLAIN(cuIpcGetMemHandle, SHARE_MEMORY),
    PLAIN(cuIpcOpenMemHandle, SHARE_MEMORY),
    PLAIN(cuIpcOpenMemHandle_v2, SHARE_MEMORY),
    PLAIN(cuIpcOpenEventHandle, SHARE_MEMORY),
    PLAIN(cuMemExportToShareableHandle, SHARE_MEMORY),
    PLAIN(cuMemImportFromShareableHandle, SHARE_MEMORY),
    PLAIN(cuMemPoolExportPointer, SHARE_MEMORY),
    PLAIN(cuMemPoolImportPointer, SHARE_MEMORY),
    PLAIN(cuImportExternalMemory, SHARE_MEMORY),

    CALL(cuGraphInstantiateWithFlags, INSTANTIATE, a.result = reinterpret_cast<u64*>(p.phGraphExec); a.other = p.hGraph),
    CALL(cuGraphInstantiateWithParams, INSTANTIATE, a.result = reinterpret_cast<u64*>(p.phGraphExec); a.other = p.hGraph),
    CALL(cuGraphInstantiate_v2, INSTANTIATE, a.result = reinterpret_cast<u64*>(p.phGraphExec); a.other = p.hGraph),
    CALL(cuGraphExecUpdate, INSTANTIATE, a.object = p.hGraphExec; a.other = p.hGraph),
    CALL(cuGraphExecUpdate_v2, INSTANTIATE, a.object = p.hGraphExec; a.other = p.hGraph),
    CALL(cuGraphExecDestroy, DESTROY_GRAPH, a.object = p.hGraphExec),
    NODE(cuGraphExecKernelNodeSetParams_v2, a.kernel_node = p.nodeParams),
    NODE(cuGraphExecMemcpyNodeSetParams),
    NODE(cuGraphExecMemsetNodeSetParams),
    NODE(cuGraphExecChildGraphNodeSetParams),
    NODE(cuGraphExecEventRecordNodeSetEvent),
    NODE(cuGraphNodeSetEnabled),
    CALL(cuGraphAddKernelNode_v2, NAME_KERNEL, a.kernel_node = p.nodeParams),
    CALL(cuGraphKernelNodeSetParams_v2, NAME_KERNEL, a.kernel_node = p.nodeParams),
    NODE(cuGraphExecNodeSetParams, read_kernel_node(a, p.nodeParams)),
    CALL(cuGraphAddNode, NAME_KERNEL, read_kernel_node(a, p.nodeParams)),
    CALL(cuGraphNodeSetParams, NAME_KERNEL, read_kernel_node(a, p.nodeParams)),
};

inline constexpr Meaning UNKNOWN_QUEUEING = PLAIN(unknown, QUEUE_ELSEWHERE);

// `name` has no suffix for the per-thread stream. Null for a call that does not matter.
inline const Meaning* meaning_of(std::string_view name) {
    for (const Meaning& meaning : MEANINGS)
        if (meaning.name == name) return &meaning;
    auto has = [&](const char* part) { return name.find(part) != name.npos; };
    const bool queues = has("Async") || has("Launch") || has("Memcpy") || has("Memset") || has("Value") || has("MemOp");
    return queues && !has("Node") && !has("Notification") ? &UNKNOWN_QUEUEING : nullptr;
}
