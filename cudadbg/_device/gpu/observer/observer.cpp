// Loaded into the user's unchanged program: by LD_PRELOAD before `main`, and by the driver's injection hook, which
// is where it asks CUPTI to be told of every CUDA call that matters.
#include "visit.h"

namespace {

constexpr u32 MAX_CALLBACK = 2048;

struct Call {
    const Meaning* meaning;  // of a driver call
    Text name;
    bool per_thread;
    bool launches;        // a runtime call that does
    bool returns_error;   // the last one: cudaGetLastError
    bool takes_error;     // cudaGetErrorString
};

Call driver_calls[MAX_CALLBACK], runtime_calls[MAX_CALLBACK];

struct Caller {
    u32 runtime_depth, driver_depth;
    Text runtime_call;
    Text kernel;  // of the launch that it last tried
    Failure* unchecked;
    Visit visit;
};

thread_local Caller caller;

void failed(const Call& call, int code, const char* symbol) {
    notice_fault(static_cast<CUresult>(code));
    // Once a kernel has died, every call fails.
    if (code == CUDA_ERROR_NOT_READY || peek(journal->header.fault)) return;
    Lock lock(state_mutex);
    caller.unchecked = record_failure(call.name, symbol ? intern(symbol) : caller.kernel, code);
}

void checked(u32 code) {
    if (!caller.unchecked || caller.unchecked->code != code) return;
    Lock lock(state_mutex);
    --std::exchange(caller.unchecked, nullptr)->count;
}

void on_runtime_call(const Call& call, const CUpti_CallbackData& data) {
    Caller& own = caller;
    if (data.callbackSite == CUPTI_API_ENTER) {
        if (own.runtime_depth++) return;
        own.runtime_call = call.name;
        own.kernel = 0;
        if (call.takes_error) checked(*static_cast<const int*>(data.functionParams));
        return;
    }
    // The call that starts the driver, and with it the observer, is seen only as it ends.
    if (own.runtime_depth && --own.runtime_depth) return;
    const int code = call.takes_error ? 0 : *static_cast<const int*>(data.functionReturnValue);
    if (!code) return;
    call.returns_error && !is_fault(code) ? checked(code) : failed(call, code, call.launches ? data.symbolName : nullptr);
}

void on_driver_call(const Call& call, const CUpti_CallbackData& data) {
    Caller& own = caller;
    if (data.callbackSite == CUPTI_API_ENTER) {
        if (own.driver_depth++) return;
        const Text name = own.runtime_depth ? own.runtime_call : call.name;
        own.visit.enter(*call.meaning, data.functionParams, name, data.context, call.per_thread, call.launches ? data.symbolName : nullptr);
        own.kernel = own.visit.kernel_name();
        return;
    }
    if (!own.driver_depth || --own.driver_depth) return;
    const CUresult result = *static_cast<const CUresult*>(data.functionReturnValue);
    own.visit.leave(result);
    // The runtime tries calls that may fail, outside any call of its own that is seen here.
    const Role role = call.meaning->role;
    const bool programs = !own.runtime_depth && (role == Role::QUEUE || role == Role::COPY || role == Role::COPY_TO_HOST || role == Role::ALLOCATE);
    if (result && (programs || (is_fault(result) && !own.runtime_depth))) failed(call, result, nullptr);
}

void CUPTIAPI on_callback(void*, CUpti_CallbackDomain domain, CUpti_CallbackId id, const void* data) {
    if (domain == CUPTI_CB_DOMAIN_RESOURCE) {
        Lock lock(state_mutex);
        return forget_context(static_cast<const CUpti_ResourceData*>(data)->context);
    }
    bool& inside = observing;
    if (inside) return;
    inside = true;
    const auto& call = *static_cast<const CUpti_CallbackData*>(data);
    static const bool trace = getenv("CUDADBG_X_TRACE");
    if (trace) fprintf(stderr, "trace %s %s ctx=%p\n", call.callbackSite == CUPTI_API_ENTER ? ">" : "<", call.functionName, call.context);
    domain == CUPTI_CB_DOMAIN_DRIVER_API ? on_driver_call(driver_calls[id], call) : on_runtime_call(runtime_calls[id], call);
    inside = false;
}

bool remove_suffix(std::string& name, std::string_view suffix) {
    const bool has = name.size() > suffix.size() && !name.compare(name.size() - suffix.size(), suffix.size(), suffix);
    if (has) name.resize(name.size() - suffix.size());
    return has;
}

std::string without_version(const std::string& name) {
    const size_t at = name.rfind("_v");
    return at != name.npos && isdigit(name[at + 2]) ? name.substr(0, at) : name;
}

bool learn_driver_call(Call& call, std::string name) {
    call.per_thread = remove_suffix(name, "_ptsz") || remove_suffix(name, "_ptds");
    if (!(call.meaning = meaning_of(name))) return false;
    call.launches = name == "cuLaunchKernel" || name == "cuLaunchKernelEx" || name == "cuLaunchCooperativeKernel";
    call.name = intern(without_version(name));
    return true;
}

bool learn_runtime_call(Call& call, std::string name) {
    name = without_version(name);
    remove_suffix(name, "_ptsz") || remove_suffix(name, "_ptds");
    name = without_version(name);
    if (name == "__cudaLaunchKernel") name.erase(0, 2);
    if (name.compare(0, 4, "cuda") || name == "cudaCreateChannelDesc") return false;
    call.launches = name == "cudaLaunchKernel" || name == "cudaLaunchKernelExC" || name == "cudaLaunchCooperativeKernel";
    if (call.launches && getenv("CUDADBG_X_NO_RUNTIME_LAUNCH")) return false;
    call.returns_error = name == "cudaGetLastError" || name == "cudaPeekAtLastError";
    call.takes_error = name == "cudaGetErrorString" || name == "cudaGetErrorName";
    call.name = intern(name);
    return true;
}

bool subscribe() {
    const char* path = getenv("CUDADBG_CUPTI");
    void* cupti = path ? dlopen(path, RTLD_NOW) : nullptr;
    if (!cupti) return false;
    const auto subscribe = reinterpret_cast<decltype(&cuptiSubscribe)>(dlsym(cupti, "cuptiSubscribe"));
    const auto enable = reinterpret_cast<decltype(&cuptiEnableCallback)>(dlsym(cupti, "cuptiEnableCallback"));
    const auto name_of = reinterpret_cast<decltype(&cuptiGetCallbackName)>(dlsym(cupti, "cuptiGetCallbackName"));
    CUpti_SubscriberHandle subscriber;
    if (!subscribe || !enable || !name_of || subscribe(&subscriber, on_callback, nullptr) != CUPTI_SUCCESS) return false;
    if (getenv("CUDADBG_X_NO_CALLBACKS")) return true;
    // Calls are known by name, so that a newer CUPTI than the headers does no harm.
    for (u32 id = 1; id < MAX_CALLBACK; ++id) {
        const char* name;
        std::unique_lock<std::mutex> lock(state_mutex);
        const bool in_driver = name_of(CUPTI_CB_DOMAIN_DRIVER_API, id, &name) == CUPTI_SUCCESS && name && learn_driver_call(driver_calls[id], name);
        const bool in_runtime = name_of(CUPTI_CB_DOMAIN_RUNTIME_API, id, &name) == CUPTI_SUCCESS && name && learn_runtime_call(runtime_calls[id], name);
        lock.unlock();
        if (in_driver) enable(1, subscriber, CUPTI_CB_DOMAIN_DRIVER_API, id);
        if (in_runtime) enable(1, subscriber, CUPTI_CB_DOMAIN_RUNTIME_API, id);
    }
    return enable(1, subscriber, CUPTI_CB_DOMAIN_RESOURCE, CUPTI_CBID_RESOURCE_CONTEXT_DESTROY_STARTING) == CUPTI_SUCCESS;
}

__attribute__((constructor)) void on_load() { join_process(); }

}  // namespace

extern "C" {

__attribute__((visibility("default"))) int pthread_create(pthread_t* thread, const pthread_attr_t* attributes, void* (*function)(void*), void* argument) noexcept {
    return create_thread(thread, attributes, function, argument);
}

__attribute__((visibility("default"))) int InitializeInjection() {
    claim_journal();
    const char* blocking = getenv("CUDA_LAUNCH_BLOCKING");
    launches_block = blocking && atoi(blocking);
    observing = true;
    if (!subscribe()) {
        announce(NO_CUPTI);
        // Probes would write through a null pointer. The watchdog says what went wrong.
        while (watched) pause();
    }
    observing = false;
    return 1;
}
}
