#define HOOKLINE_IMPLEMENTATION
#include <hookline.h>
