#include "ahead-of-time_2.inc"
