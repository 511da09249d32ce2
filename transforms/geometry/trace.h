// The trace: what the geometric transforms did to a sample, so that another field can have the same done.
//
// Transforms move pixels only through these functions. Each does its work and adds a move to the context's
// trace.
#pragma once

#include "transforms/pixels/warp.h"
#include "transforms/sample/padding.h"

typedef enum { MOVE_CROP, MOVE_FLIP, MOVE_RESIZE, MOVE_PAD, MOVE_WARP } MoveKind;

// Moves live in scratch and never change, so a copy of a trace can go on in its own way.
typedef struct Move {
    const struct Move *previous;
    MoveKind kind;
    int64_t sizes[MAX_RANK]; // of the spatial axes, after the move
    union {
        struct {
            int axis;
            int64_t first;
            bool needs_centers; // it drops the boxes whose centre it cuts off
        } crop;
        int flipped_axis;
        struct {
            ResizeMethod method;
            bool antialias;
        } resize;
        int64_t padding_before[MAX_RANK];
        struct {
            Affine map;
            WarpMethod method;
        } warp;
    };
} Move;

typedef struct Trace {
    DType dtype; // of the sample where the trace starts
    Shape shape;
    const Move *last;
    const struct Objects *objects; // if the sample is a list of them
    int64_t patch_side;            // if the last move's result has been cut into patches
} Trace;

Trace trace_start(const Sample *sample);

// Whether the two started at one size, channels aside.
bool trace_starts_alike(const Trace *a, const Trace *b);

// The arguments are those of `sample_crop` and its kin.
bool trace_crop(Sample *sample, int axis, int64_t first, int64_t count, SampleContext *context, Error *error);
bool trace_flip(Sample *sample, int axis, SampleContext *context, Error *error);
bool trace_resize(Sample *sample, const int64_t size[2], ResizeMethod method, bool antialias,
                  SampleContext *context, Error *error);
bool trace_pad(Sample *sample, const Shape *shape, const int64_t *before, Numbers value,
               SampleContext *context, Error *error);

// A crop that also drops the boxes whose centre it cuts off.
bool trace_crop_centers(Sample *sample, int axis, int64_t first, int64_t count, SampleContext *context,
                        Error *error);

// Warps in place.
bool trace_warp(const Rgb *image, Affine map, WarpMethod method, const uint8_t fill[RGB_CHANNELS],
                SampleContext *context, Error *error);

typedef struct {
    double fill;   // for what padding and warps uncover
    bool is_photo; // so it takes the filters that were used; anything else takes the nearest element
} Follower;

// Makes the moves of `leader` on a sample that has the size at which that trace started.
bool trace_replay(const Trace *leader, Follower follower, Sample *sample, SampleContext *context,
                  Error *error);
