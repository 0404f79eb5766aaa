// The math library, to the five digits that a program would print.
#include <cstdio>

#define EACH(F) F(sin) F(cos) F(tan) F(atan) F(exp) F(expm1) F(log) F(log10) F(log1p) F(sqrt) F(rsqrt) F(cbrt) F(sinh) \
    F(tanh) F(asinh) F(erf) F(erfc) F(lgamma) F(tgamma) F(normcdf) F(round) F(sinpi) F(j0)
#define EACH_OF_TWO(F) F(pow) F(atan2) F(hypot) F(fmod) F(remainder) F(fdim) F(nextafter)
#define OF_ONE(name) printf("%s %.5g %.12g\n", #name, name##f((float)x), name(x));
#define OF_TWO(name) printf("%s %.5g %.12g\n", #name, name##f((float)x, 2.3f), name(x, 2.3));

__global__ void table(double x) { EACH(OF_ONE) EACH_OF_TWO(OF_TWO) }

int main() {
    for (double x : {0.37, 123456.7}) table<<<1, 1>>>(x);
    return cudaDeviceSynchronize();
}
