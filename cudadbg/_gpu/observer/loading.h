// Gives the driver a module with probes in place of the one that the program loads.
#pragma once
#include <sys/mman.h>

#include <string>

#include "link.h"

// A library is loaded for every card at once, and machine code suits one kind. 0 if there are several.
inline u32 common_capability() {
    int count = 0, common = 0;
    driver().device_count(&count);
    for (int device = 0; device < count; ++device) {
        int major = 0, minor = 0;
        driver().device_attribute(&major, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, device);
        driver().device_attribute(&minor, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, device);
        if (device && common != 10 * major + minor) return 0;
        common = 10 * major + minor;
    }
    return common;
}

// `load` makes the program's call with another image, or another path if `is_path`. If that fails, the original loads.
template <class Load>
Word load_with_probes(Word original, bool is_path, Load load) {
    static const bool wanted = getenv("CUDADBG_PROBE_LOADS");
    if (!wanted || !original) return load(original);
    Petition petition{is_path ? IMAGE_FILE : IMAGE, 0, common_capability(), 0, original, {}};
    const char* path = reinterpret_cast<const char*>(original);
    if (Dl_info place; !is_path) path = dladdr(path, &place) && place.dli_fname ? place.dli_fname : "";
    strncpy(petition.path, path, sizeof petition.path - 1);

    Link link;
    const int file = link.ask(petition);
    if (file < 0) return load(original);
    // Neither is given back after a success: the driver may read the image later, when it loads lazily.
    const size_t size = lseek(file, 0, SEEK_END);
    void* image = mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE, file, 0);
    const std::string name = "/proc/self/fd/" + std::to_string(file);
    const bool loaded = image != MAP_FAILED && !load(reinterpret_cast<Word>(is_path ? name.c_str() : image));
    if (!loaded || !is_path) close(file);
    if (loaded) return link.confirm(), CUDA_SUCCESS;
    if (image != MAP_FAILED) munmap(image, size);
    return load(original);
}
