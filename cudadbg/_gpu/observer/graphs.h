// Turns an instantiated graph into a list of nodes, which the watchdog repeats for each launch of it.
#pragma once
#include "kernels.h"

constexpr u32 MAX_GRAPH_NODES = NODES / 4;

struct Graph {
    std::vector<Work> nodes;  // each after all that it depends on; empty if the graph is not understood
    std::unordered_map<CUgraphNode, u32> positions;
    std::vector<CUevent> recorded_events;
    std::map<LaunchCount*, u64> counters;  // what one launch adds to each
    u64 first = 0;                         // where its nodes are in the journal
    bool published = false;

    // Needs state_mutex.
    void find_counters() {
        counters.clear();
        for (const Work& node : nodes)
            if (LaunchCount* counter = node.kind == KERNEL ? launch_counter(node.shape) : nullptr) ++counters[counter];
    }
};

inline auto& graphs = immortal<std::unordered_map<CUgraphExec, Graph>>();

template <class Copy>
void describe_box(Work& work, const Copy& copy, u64 layer, u64 layer_height, u64 depth) {
    work.address = work.size = 0;
    if (copy.dstMemoryType == CU_MEMORYTYPE_ARRAY || !copy.Height || !depth) return;
    const u64 base = copy.dstMemoryType == CU_MEMORYTYPE_HOST ? reinterpret_cast<u64>(copy.dstHost) : copy.dstDevice;
    work.address = base + (layer * layer_height + copy.dstY) * copy.dstPitch + copy.dstXInBytes;
    work.size = ((depth - 1) * layer_height + copy.Height - 1) * copy.dstPitch + copy.WidthInBytes;
}

inline void describe_copy(Work& work, const CUDA_MEMCPY2D& copy) { describe_box(work, copy, 0, 0, 1); }

template <class Copy3D>
void describe_copy(Work& work, const Copy3D& copy) {
    describe_box(work, copy, copy.dstZ, copy.dstHeight, copy.Depth);
}

template <class Node>
void* kernel_handle(const Node& node) {
    return node.func ? static_cast<void*>(node.func) : node.kern;
}

inline void describe_kernel_node(Work& work, Context& context, const CUDA_KERNEL_NODE_PARAMS_v2& node) {
    const Kernel* kernel = learn_kernel(context, kernel_handle(node));
    work.kind = kernel ? KERNEL : OTHER;
    if (!kernel) return;
    const u32 sizes[] = {node.gridDimX, node.gridDimY, node.gridDimZ, node.blockDimX, node.blockDimY, node.blockDimZ};
    memcpy(work.shape.grid, sizes, sizeof work.shape.grid);
    memcpy(work.shape.block, sizes + 3, sizeof work.shape.block);
    work.shape.shared = node.sharedMemBytes;
    describe_launch(work, *kernel, node.kernelParams, node.extra);
}

class GraphReader {
    Context& context;
    Graph& graph;
    bool understood = true;

public:
    static Graph read(Context& context, CUgraph source) {
        RelaxedCapture relaxed;
        Graph graph;
        GraphReader reader{context, graph};
        reader.add_graph(source, 0);
        if (!reader.understood || graph.nodes.size() > MAX_GRAPH_NODES) {
            Lock lock(state_mutex);
            graph.find_counters();
            graph.nodes = {};
            graph.positions = {};
        }
        return graph;
    }

private:
    GraphReader(Context& context, Graph& graph) : context(context), graph(graph) {}

    // Nodes are named by 1 + their position, and 0 is none.
    u64 add(const Work& node) {
        graph.nodes.push_back(node);
        return graph.nodes.size();
    }

    u64 join(u64 one, u64 other) {
        if (!one || !other) return one + other;
        Work node{};
        node.previous = one;
        node.also = other;
        return add(node);
    }

    // Returns the node that stands for the end of `source`.
    u64 add_graph(CUgraph source, u64 after) {
        size_t node_count = 0, edge_count = 0;
        understood &= driver().graph_nodes(source, nullptr, &node_count) == CUDA_SUCCESS;
        std::vector<CUgraphNode> nodes(node_count);
        if (node_count) understood &= driver().graph_nodes(source, nodes.data(), &node_count) == CUDA_SUCCESS;
        // This refuses edges of any other kind than "starts after it has finished".
        bool plain = driver().graph_edges(source, nullptr, nullptr, &edge_count) == CUDA_SUCCESS;
        std::vector<CUgraphNode> from(edge_count), to(edge_count);
        if (edge_count) plain &= driver().graph_edges(source, from.data(), to.data(), &edge_count) == CUDA_SUCCESS;
        understood &= plain;

        struct Links {
            std::vector<CUgraphNode> next;
            u32 waiting = 0;
            u64 after = 0;
        };
        std::unordered_map<CUgraphNode, Links> links;
        for (size_t edge = 0; plain && edge < edge_count; ++edge) {
            links[from[edge]].next.push_back(to[edge]);
            ++links[to[edge]].waiting;
        }
        std::vector<CUgraphNode> ready;
        for (CUgraphNode node : nodes)
            if (node && !links[node].waiting) ready.push_back(node);
        u64 end = 0;
        for (size_t at = 0; at < ready.size(); ++at) {
            const Links& own = links[ready[at]];
            const u64 added = add_node(ready[at], own.after ? own.after : after);
            if (own.next.empty()) end = join(end, added);
            for (CUgraphNode next : own.next) {
                Links& later = links[next];
                later.after = join(later.after, added);
                if (!--later.waiting) ready.push_back(next);
            }
        }
        return end ? end : after;
    }

    u64 add_node(CUgraphNode source, u64 after) {
        Work node{};
        node.previous = after;
        node.kind = OTHER;
        CUgraphNodeType type;
        if (driver().node_type(source, &type) != CUDA_SUCCESS) return add(node);
        switch (type) {
        case CU_GRAPH_NODE_TYPE_KERNEL:
            add_kernel(node, source);
            break;
        case CU_GRAPH_NODE_TYPE_MEMCPY:
            node.kind = COPY;
            if (CUDA_MEMCPY3D copy; driver().copy_node(source, &copy) == CUDA_SUCCESS) describe_copy(node, copy);
            break;
        case CU_GRAPH_NODE_TYPE_MEMSET:
            node.kind = COPY;
            if (CUDA_MEMSET_NODE_PARAMS fill; driver().fill_node(source, &fill) == CUDA_SUCCESS) {
                node.address = fill.dst;
                node.size = (fill.height - 1) * fill.pitch + fill.width * fill.elementSize;
            }
            break;
        case CU_GRAPH_NODE_TYPE_HOST:
            node.kind = HOST_FUNCTION;
            break;
        case CU_GRAPH_NODE_TYPE_GRAPH:
            if (CUgraph child; driver().child_graph(source, &child) == CUDA_SUCCESS) return add_graph(child, after);
            break;
        case CU_GRAPH_NODE_TYPE_EVENT_RECORD:
            if (CUevent event; driver().recorded_event(source, &event) == CUDA_SUCCESS) graph.recorded_events.push_back(event);
            [[fallthrough]];
        case CU_GRAPH_NODE_TYPE_EMPTY:
        case CU_GRAPH_NODE_TYPE_MEM_ALLOC:
        case CU_GRAPH_NODE_TYPE_MEM_FREE:
            node.kind = JOIN;
            break;
        default:
            break;
        }
        graph.positions[source] = graph.nodes.size();
        return add(node);
    }

    void add_kernel(Work& node, CUgraphNode source) {
        CUDA_KERNEL_NODE_PARAMS_v2 launch{};
        if (driver().kernel_node(source, &launch) != CUDA_SUCCESS) return;
        CUlaunchAttributeValue value{};
        if (driver().node_attribute(source, CU_LAUNCH_ATTRIBUTE_CLUSTER_DIMENSION, &value) == CUDA_SUCCESS)
            memcpy(node.shape.cluster, &value.clusterDim, sizeof node.shape.cluster);
        if (driver().node_attribute(source, CU_LAUNCH_ATTRIBUTE_COOPERATIVE, &value) == CUDA_SUCCESS)
            node.shape.cooperative = value.cooperative != 0;
        describe_kernel_node(node, context, launch);
    }
};

// Needs state_mutex. Completes the record of a launch of `handle`.
inline void describe_graph_launch(Work& work, CUgraphExec handle) {
    work.kind = OTHER;
    auto found = graphs.find(handle);
    if (found == graphs.end()) return;
    Graph& graph = found->second;
    for (CUevent event : graph.recorded_events) ledger.events.erase(event);

    // The journal's nodes are a ring, so that a program may make graphs without end.
    u64& cursor = journal->header.node_cursor;
    if (!graph.nodes.empty() && (!graph.published || cursor - graph.first > NODES / 2)) {
        graph.find_counters();
        graph.first = cursor;
        graph.published = true;
        publish(cursor, cursor + graph.nodes.size());
        std::atomic_thread_fence(std::memory_order_release);
        for (u64 at = 0; at < graph.nodes.size(); ++at) journal->nodes[(graph.first + at) % NODES] = graph.nodes[at];
    }
    for (auto [counter, launches] : graph.counters) counter->count += launches;
    if (graph.nodes.empty()) return;
    work.kind = GRAPH;
    work.address = graph.first;
    work.size = graph.nodes.size();
}

// Follows a change to one node of an instantiated graph. Without `launch`, the node is no longer understood.
inline void change_node(Context& context, CUgraphExec handle, CUgraphNode source, const CUDA_KERNEL_NODE_PARAMS_v2* launch) {
    std::unique_lock<std::mutex> lock(state_mutex);
    auto found = graphs.find(handle);
    if (found == graphs.end()) return;
    Graph& graph = found->second;
    graph.published = false;
    auto position = graph.positions.find(source);
    if (position == graph.positions.end()) return graph.nodes.clear(), graph.positions.clear();
    Work node = graph.nodes[position->second];
    if (launch) {
        lock.unlock();
        describe_kernel_node(node, context, *launch);
        lock.lock();
    } else {
        node.kind = node.kind == COPY || node.kind == HOST_FUNCTION ? node.kind : OTHER;
        node.address = node.size = 0;
    }
    graph.nodes[position->second] = node;
}
