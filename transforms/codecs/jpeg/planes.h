// From blocks of coefficients to the RGB pixels of a region.
//
// The components' rows lie side by side in the buffer that the RGB rows then take over, so a region needs no
// more memory than its result.
#pragma once

#include "transforms/codecs/jpeg/scan.h"

typedef struct {
    uint8_t *data;
    ptrdiff_t stride;
    int side; // of a block, in pixels
    int16_t quantizers[BLOCK_AREA];
} Plane;

typedef struct {
    const Scan *scan;
    Region region;
    Region mcus;         // those that the region's pixels depend on
    int64_t mcu_size[2]; // in pixels
    bool upsamples[2];
    int64_t last_chroma[2]; // the image's last row and column of chroma, counted from the planes' corner
    uint8_t *rgb;
    Plane at[SCAN_MAX_COMPONENTS];
} Planes;

// A failure leaves `error` alone unless memory is short.
bool planes_create(Planes *planes, const Scan *scan, int halvings, const Region *region, Scratch *scratch,
                   Error *error);

// Takes `count` MCUs from number `first` on, and passes over those that it does not need. False if their
// coefficients are too large to trust.
bool planes_add(const Planes *planes, const int16_t *blocks, int64_t first, int64_t count);

// Once every MCU is there.
Pixels planes_to_rgb(const Planes *planes);
