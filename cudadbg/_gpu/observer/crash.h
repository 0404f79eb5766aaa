// Notes where the program's host code was when a signal ended it.
#pragma once
#include <execinfo.h>
#include <link.h>
#include <signal.h>
#include <ucontext.h>
#include <unistd.h>

#include <algorithm>
#include <initializer_list>
#include <iterator>

#include "journal.h"

struct Executable {
    pid_t pid;
    u64 base, start, end;
};

inline Executable executable;

inline void on_crash(int number, siginfo_t* info, void* context) {
    if (getpid() == executable.pid) {
        const mcontext_t& machine = static_cast<ucontext_t*>(context)->uc_mcontext;
#ifdef __x86_64__
        const u64 counter = machine.gregs[REG_RIP], stack = machine.gregs[REG_RSP];
#else
        const u64 counter = machine.pc, stack = machine.sp;
#endif
        Crash& crash = journal->crash;
        crash = {reinterpret_cast<u64>(info->si_addr), stack, static_cast<u32>(number), 0, {}};
        void* calls[128];
        for (int at = 0, found = backtrace(calls, 128); at < found && crash.frame_count < std::size(crash.frames); ++at) {
            const u64 address = reinterpret_cast<u64>(calls[at]);
            // A return address is that of the instruction after the call, which may be on a later line.
            if (executable.start <= address && address < executable.end)
                crash.frames[crash.frame_count++] = address - executable.base - (address != counter);
        }
    }
    raise(number);
}

inline void watch_for_crashes() {
    executable.pid = getpid();
    dl_iterate_phdr(
        [](dl_phdr_info* first, size_t, void*) {
            executable.base = first->dlpi_addr;
            for (const ElfW(Phdr)* part = first->dlpi_phdr; part < first->dlpi_phdr + first->dlpi_phnum; ++part) {
                if (part->p_type != PT_LOAD || !(part->p_flags & PF_X)) continue;
                executable.start = first->dlpi_addr + part->p_vaddr;
                executable.end = executable.start + part->p_memsz;
            }
            return 1;
        },
        nullptr);
    void* unused;
    backtrace(&unused, 1);  // the first call loads a library, which a signal handler must not
    static char spare_stack[1 << 17];
    const stack_t spare{spare_stack, 0, sizeof spare_stack};
    sigaltstack(&spare, nullptr);
    struct sigaction action {};
    action.sa_sigaction = on_crash;
    action.sa_flags = SA_SIGINFO | SA_ONSTACK | SA_RESETHAND;
    for (int number : {SIGSEGV, SIGBUS, SIGABRT, SIGFPE, SIGILL, SIGTRAP}) sigaction(number, &action, nullptr);
}
