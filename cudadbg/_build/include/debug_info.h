// The compiler leaves a __grid_constant__ parameter out of its DWARF. The attribute changes no name or layout.
#undef __grid_constant__
#define __grid_constant__
