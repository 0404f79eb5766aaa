#include <cstdio>
#include <cstdlib>

#define EXPECT(condition) do { if (!(condition)) { printf("FAILED on line %d: %s\n", __LINE__, #condition); exit(1); } } while (0)
#define CHECK(call) do { cudaError_t e = (call); if (e) { printf("line %d: %s\n", __LINE__, cudaGetErrorString(e)); exit(1); } } while (0)
