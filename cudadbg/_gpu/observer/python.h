// In a Python process, lets the watchdog learn a thread's Python frames, and what PyTorch knows of its collectives.
#pragma once
#include <signal.h>
#include <sys/mman.h>

#include <string>

#include "driver.h"

inline void start_thread(void* (*function)(void*));

template <class Function>
Function* python_call(const char* name) {
    return reinterpret_cast<Function*>(real_dlsym()(RTLD_DEFAULT, name));
}

inline int python_frames_file = -1;

// Runs in a signal handler. faulthandler's own handler is made for that, and needs no GIL, which a blocked thread may hold.
inline void write_python_frames() {
    struct sigaction installed;
    sigaction(SIGRTMAX - 4, nullptr, &installed);
    journal->python_frames[0] = 0;
    if (installed.sa_handler == SIG_DFL || installed.sa_handler == SIG_IGN || installed.sa_flags & SA_SIGINFO) return;
    if (ftruncate(python_frames_file, 0) || lseek(python_frames_file, 0, SEEK_SET)) return;
    installed.sa_handler(SIGRTMAX - 4);
    const ssize_t size = pread(python_frames_file, journal->python_frames, sizeof journal->python_frames - 1, 0);
    journal->python_frames[size > 0 ? size : 0] = 0;
}

inline void* run_python_on_request(void*) {
    for (const std::string code = getenv("CUDADBG_PYTHON") ?: "";; sem_post(&journal->header.python_done)) {
        while (sem_wait(&journal->header.python_asked)) continue;
        if (!python_call<int()>("Py_IsInitialized")()) continue;
        const int state = python_call<int()>("PyGILState_Ensure")();
        python_call<int(const char*, void*)>("PyRun_SimpleStringFlags")(code.c_str(), nullptr);
        python_call<void(int)>("PyGILState_Release")(state);
    }
}

inline int offer_python_frames(void*) {
    if ((python_frames_file = memfd_create("cudadbg-frames", MFD_CLOEXEC)) < 0) return 0;
    const std::string arguments = std::to_string(SIGRTMAX - 4) + "," + std::to_string(python_frames_file);
    python_call<int(const char*, void*)>("PyRun_SimpleStringFlags")(("__import__('faulthandler').register(" + arguments + ",False)").c_str(), nullptr);
    also_sample = write_python_frames;
    announce(HAS_PYTHON);
    start_thread(run_python_on_request);
    return 0;
}

inline void meet_python() {
    const auto is_running = python_call<int()>("Py_IsInitialized");
    if (is_running && is_running()) python_call<int(int (*)(void*), void*)>("Py_AddPendingCall")(offer_python_frames, nullptr);
}
