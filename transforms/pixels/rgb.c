#include "transforms/pixels/rgb.h"

const double rgb_imagenet_mean[] = {123.675, 116.28, 103.53}, rgb_imagenet_std[] = {58.395, 57.12, 57.375};
