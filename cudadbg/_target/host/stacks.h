// Takes a host thread's stack from inside the worker, where ptrace is not needed. stacks.py asks, by a signal.
#pragma once
#include <errno.h>
#include <execinfo.h>
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <sys/syscall.h>
#include <time.h>
#include <ucontext.h>
#include <unistd.h>

struct Stack {
    uint64_t count, frames[32];  // offsets in the program, innermost first
};

struct Step {
    uint64_t counter, registers[16];  // `counter` is an offset in the program, or 0 outside it
};

struct Sample {
    uint64_t asked, answered;  // a thread's id
    uint64_t wants_steps, step_count;
    uint64_t wakes_at;  // the address of the time until which it was seen to sleep
    Stack stack;
    Step steps[400];
};

struct ProgramText {
    uint64_t base, start, end;
};

inline ProgramText program_text;
inline Sample* sample;
inline void (*also_sample)();

inline uint64_t offset_in_program(uint64_t address) {
    return program_text.start <= address && address < program_text.end ? address - program_text.base : 0;
}

inline uint64_t counter_of(void* context) {
    const mcontext_t& machine = static_cast<ucontext_t*>(context)->uc_mcontext;
#ifdef __x86_64__
    return machine.gregs[REG_RIP];
#else
    return machine.pc;
#endif
}

// `counter` is where a signal found the thread.
inline void take_stack(Stack& stack, uint64_t counter = 0) {
    static volatile pthread_t unwinding;  // the unwinder has a lock, and callers take turns unless a signal brings them
    stack.count = 0;
    if (unwinding == pthread_self()) return;
    if (!counter) unwinding = pthread_self();
    void* calls[128];
    for (int at = 0, found = backtrace(calls, 128); at < found && stack.count < 32; ++at) {
        const uint64_t address = reinterpret_cast<uint64_t>(calls[at]);
        // A return address is that of the instruction after the call, which may be on a later line.
        if (uint64_t offset = offset_in_program(address)) stack.frames[stack.count++] = offset - (address != counter);
    }
    if (!counter) unwinding = 0;
}

inline void answer() { __atomic_store_n(&sample->answered, sample->asked, __ATOMIC_RELEASE); }

#ifdef __x86_64__
constexpr greg_t TRAP_FLAG = 0x100;
inline struct sigaction trap_before;

inline bool is_system_call(uint64_t at) {
    const uint8_t* code = reinterpret_cast<const uint8_t*>(at);
    return code[0] == 0x0F && code[1] == 0x05;
}

// Stepping ends before a system call in which the thread could block or change its handlers.
inline bool must_stop(const greg_t* registers) { return is_system_call(registers[REG_RIP]) && registers[REG_RAX] != SYS_sched_yield; }

inline void on_step(int, siginfo_t*, void* context) {
    greg_t* registers = static_cast<ucontext_t*>(context)->uc_mcontext.gregs;
    Step& step = sample->steps[sample->step_count++];
    step.counter = offset_in_program(registers[REG_RIP]);
    for (int at = 0; at < 16; ++at) step.registers[at] = registers[at];
    if (sample->step_count < sizeof sample->steps / sizeof step && !must_stop(registers)) return;
    registers[REG_EFL] &= ~TRAP_FLAG;
    sigaction(SIGTRAP, &trap_before, nullptr);
    answer();
}

inline bool begin_stepping(ucontext_t& context) {
    greg_t* registers = context.uc_mcontext.gregs;
    if (must_stop(registers) || registers[REG_RAX] == -EINTR) return false;
    if (sigismember(&context.uc_sigmask, SIGTRAP)) return false;
    struct sigaction action {};
    action.sa_sigaction = on_step;
    action.sa_flags = SA_SIGINFO;
    sigaction(SIGTRAP, &action, &trap_before);
    registers[REG_EFL] |= TRAP_FLAG;
    return true;
}

// A signal cuts a sleep short. Until the handler returns, Linux still knows how to go on with it.
inline void finish_sleep(ucontext_t& context, uint64_t wakes_at) {
    greg_t* registers = context.uc_mcontext.gregs;
    if (registers[REG_RAX] != -EINTR || offset_in_program(registers[REG_RIP]) || !is_system_call(registers[REG_RIP] - 2)) return;
    if (wakes_at && registers[REG_RSI] == TIMER_ABSTIME && registers[REG_RDX] == static_cast<greg_t>(wakes_at)) {
        registers[REG_RAX] = SYS_clock_nanosleep;  // a sleep until a set time is simply begun again
        registers[REG_RIP] -= 2;
        return;
    }
    const long result = syscall(SYS_restart_syscall);
    registers[REG_RAX] = result < 0 ? -errno : result;
}
#else
inline bool begin_stepping(ucontext_t&) { return false; }
inline void finish_sleep(ucontext_t&, uint64_t) {}
#endif

inline void on_sample(int, siginfo_t*, void* context) {
    const int error = errno;
    ucontext_t& interrupted = *static_cast<ucontext_t*>(context);
    const uint64_t wakes_at = sample->wakes_at;  // once it has answered, the next thread may be asked
    if (sample->asked == static_cast<uint64_t>(syscall(SYS_gettid)) && !sample->answered) {
        take_stack(sample->stack, counter_of(context));
        if (also_sample) also_sample();
        sample->step_count = 0;
        if (!sample->wants_steps || !begin_stepping(interrupted)) answer();
    }
    finish_sleep(interrupted, wakes_at);
    errno = error;
}

inline void offer_stacks(Sample* shared) {
    sample = shared;
    void* unused;
    backtrace(&unused, 1);  // the first call loads a library, which a signal handler must not
    struct sigaction action {};
    action.sa_sigaction = on_sample;
    action.sa_flags = SA_SIGINFO | SA_RESTART;
    sigaction(SIGRTMAX - 3, &action, nullptr);
}
