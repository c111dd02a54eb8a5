// The kernels of programs.hpp, as a library that `kiln dump` loads.

#include "blocks/programs.hpp"
