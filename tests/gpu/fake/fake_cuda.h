// What a program needs to know about the fake driver.
#pragma once

constexpr int FAKE_QUEUE_DEPTH = 300;

struct CUfunc_st {
    const char* name;
    void (*body)(volatile int*);
};

// Makes the context fail with this error, as a kernel's death does.
extern "C" void fake_fault(int code);
// The same, but only once another kernel has run and a while has passed.
extern "C" void fake_late_fault(int code);
