// A gate stands in for one function of the driver or the runtime, and passes each call of it by the observer.
#pragma once
#include <elf.h>
#include <link.h>

#include <array>

#include "visit.h"

struct Gate {
    const char* symbol;
    std::atomic<AnyCall> real{nullptr};
    std::atomic<bool> understood{false};  // whether the rest is filled in
    const Meaning* meaning = nullptr;     // null for a runtime call
    Text name = 0;
    bool per_thread = false;
    bool returns_error = false;  // the last one: cudaGetLastError
    bool takes_error = false;    // cudaGetErrorString
};

__attribute__((tls_model("initial-exec"))) inline thread_local Gate* entered_gate;

Word pass_gate(WORDS(Word));

inline bool starts_with(std::string_view name, std::string_view prefix) { return name.substr(0, prefix.size()) == prefix; }

inline bool is_driver_name(const char* name) { return name[0] == 'c' && name[1] == 'u' && isupper(name[2]); }

inline std::string_view without_stream_suffix(std::string_view name) { return name.substr(0, name.rfind("_pt")); }

// Gates for the functions that are found only at run time.
class GatePool {
    static constexpr u32 SIZE = 768;
    static inline Gate gates[SIZE] = {};
    static inline std::atomic<u32> used;

    template <u32 index>
    static Word enter(WORDS(Word)) {
        entered_gate = &gates[index];
        return pass_gate(WORDS());
    }

    template <u32... index>
    static constexpr std::array<AnyCall, SIZE> entrances(std::integer_sequence<u32, index...>) {
        return {enter<index>...};
    }

public:
    // `symbol` must last.
    static void* stand_in(void* function, const char* symbol) {
        static constexpr auto all = entrances(std::make_integer_sequence<u32, SIZE>());
        const auto real = reinterpret_cast<AnyCall>(function);
        u32 index = 0;
        for (const u32 known = std::min(used.load(), SIZE); index < known; ++index)
            if (gates[index].real == real) return reinterpret_cast<void*>(all[index]);
        if ((index = used++) >= SIZE) return function;
        gates[index].symbol = symbol;
        gates[index].real = real;
        return reinterpret_cast<void*>(all[index]);
    }
};

// The driver hands out the very addresses that it exports, so an address tells which version of a call was chosen.
inline void* gate_if_it_matters(void* function) {
    Dl_info place;
    if (!function || !dladdr(function, &place) || place.dli_saddr != function || !is_driver_name(place.dli_sname)) return function;
    if (!strstr(place.dli_fname, "libcuda.so") || !meaning_of(without_stream_suffix(place.dli_sname))) return function;
    return GatePool::stand_in(function, place.dli_sname);
}

// Redirects the executable's own calls of the runtime. Those of its libraries, and their errors, are not the user's.
inline int gate_runtime_imports(dl_phdr_info* executable, size_t, void*) {
    const auto base = executable->dlpi_addr;
    u64 dynamic[DT_NUM] = {};
    for (const ElfW(Phdr)* part = executable->dlpi_phdr; part < executable->dlpi_phdr + executable->dlpi_phnum; ++part) {
        if (part->p_type != PT_DYNAMIC) continue;
        for (auto* entry = reinterpret_cast<const ElfW(Dyn)*>(base + part->p_vaddr); entry->d_tag != DT_NULL; ++entry)
            if (entry->d_tag < DT_NUM) dynamic[entry->d_tag] = entry->d_un.d_val;
    }
    const auto* imports = reinterpret_cast<const ElfW(Rela)*>(dynamic[DT_JMPREL]);
    for (auto* import = imports; import < imports + dynamic[DT_PLTRELSZ] / sizeof *import; ++import) {
        const ElfW(Sym)& symbol = reinterpret_cast<const ElfW(Sym)*>(dynamic[DT_SYMTAB])[ELF64_R_SYM(import->r_info)];
        const char* name = reinterpret_cast<const char*>(dynamic[DT_STRTAB]) + symbol.st_name;
        if (!starts_with(name, "cuda") && !starts_with(name, "__cudaLaunchKernel")) continue;
        if (!strcmp(name, "cudaCreateChannelDesc")) continue;  // it returns a structure
        void* function = real_dlsym()(RTLD_NEXT, name);
        if (Dl_info place; !function || !dladdr(function, &place) || !strstr(place.dli_fname, "libcudart")) continue;
        const u64 slot = base + import->r_offset;
        if (!mprotect(reinterpret_cast<void*>(slot - slot % getpagesize()), getpagesize(), PROT_READ | PROT_WRITE))
            *reinterpret_cast<void**>(slot) = GatePool::stand_in(function, name);
    }
    return 1;
}
