#include "transforms/geometry/trace.h"

#include "tests/unit/unit.h"

enum { HEIGHT = 9, WIDTH = 13, FILL = 250 };

typedef struct {
    Budget budget;
    Scratch scratch;
    Trace trace;
    SampleContext context;
    Sample sample;
} Fixture;

// Each pixel holds its own number, in every channel.
static void set_up(Fixture *fixture, int channels) {
    kernels_select(CPU_AUTO);
    *fixture = (Fixture){.budget.limit = GIB, .scratch.budget = &fixture->budget};
    fixture->context = (SampleContext){.scratch = &fixture->scratch, .trace = &fixture->trace};
    Shape shape = shape_of_sample(3, (int64_t[]){HEIGHT, WIDTH, channels});
    uint8_t *data = scratch_alloc(&fixture->scratch, shape_elements(&shape, 0), &(Error){0});
    for (int i = 0; i < shape_elements(&shape, 0); i++)
        data[i] = i / channels;
    fixture->sample = sample_dense(DTYPE_UINT8, &shape, data);
    fixture->trace = trace_start(&fixture->sample);
}

static bool move_at_random(Sample *sample, SampleContext *context, Random *random, Error *error) {
    int axis = (int)random_below(random, 2);
    int64_t size = sample->shape.sizes[axis], first = random_below(random, size), before[MAX_RANK] = {0};
    Shape shape = sample->shape;
    switch (random_below(random, 5)) {
    case MOVE_CROP:
        return trace_crop(sample, axis, first, 1 + random_below(random, size - first), context, error);
    case MOVE_FLIP:
        return trace_flip(sample, axis, context, error);
    case MOVE_RESIZE:
        shape.sizes[axis] = 1 + random_below(random, 30);
        return trace_resize(sample, shape.sizes, RESIZE_NEAREST, true, context, error);
    case MOVE_PAD:
        before[axis] = first;
        shape.sizes[axis] += first + random_below(random, 3);
        return trace_pad(sample, &shape, before, (Numbers){(double[]){FILL}, 1}, context, error);
    default: {
        Rgb image = {sample_realize(sample, context, error), shape.sizes[0], shape.sizes[1]};
        return trace_warp(&image, warp_rotation(&image, random_uniform(random, -60, 60)), WARP_NEAREST,
                          (uint8_t[]){FILL, FILL, FILL}, context, error);
    }
    }
}

TEST(a_replay_takes_every_pixel_where_the_moves_took_it) {
    for (uint64_t seed = 0; seed < 500; seed++) {
        Fixture image, mask;
        Error error;
        Random random = {.sample_key.seed = seed};
        set_up(&image, 3);
        set_up(&mask, 1);
        for (uint64_t i = 0; i < seed % 7; i++)
            assert_true(move_at_random(&image.sample, &image.context, &random, &error));
        assert_true(trace_replay(&image.trace, (Follower){FILL}, &mask.sample, &mask.context, &error));
        assert_memory_equal(mask.sample.shape.sizes, image.sample.shape.sizes, 2 * sizeof(int64_t));
        const uint8_t *pixels = sample_realize(&image.sample, &image.context, &error),
                      *classes = sample_realize(&mask.sample, &mask.context, &error);
        for (int64_t i = 0; i < shape_elements(&mask.sample.shape, 0); i++)
            if (classes[i] != pixels[3 * i])
                fail_msg("seed %" PRIu64 ", pixel %" PRId64, seed, i);
        scratch_destroy(&image.scratch);
        scratch_destroy(&mask.scratch);
    }
}

TEST(a_copy_of_a_trace_goes_on_alone_and_channels_are_not_geometry) {
    Fixture fixture;
    Error error;
    set_up(&fixture, 3);
    assert_true(trace_crop(&fixture.sample, 1, 2, 5, &fixture.context, &error));
    Trace copy = fixture.trace;
    assert_true(trace_flip(&fixture.sample, 2, &fixture.context, &error));
    assert_ptr_equal(fixture.trace.last, copy.last);
    assert_true(trace_flip(&fixture.sample, 0, &fixture.context, &error));
    assert_ptr_equal(fixture.trace.last->previous, copy.last);
    assert_int_equal(copy.last->kind, MOVE_CROP);
    assert_memory_equal(copy.last->sizes, ((int64_t[]){HEIGHT, 5}), 2 * sizeof(int64_t));
    assert_true(trace_starts_alike(&copy, &fixture.trace));
    Trace later = trace_start(&fixture.sample);
    assert_false(trace_starts_alike(&copy, &later));
    scratch_destroy(&fixture.scratch);
}

RUN_TESTS(cmocka_unit_test(a_replay_takes_every_pixel_where_the_moves_took_it),
          cmocka_unit_test(a_copy_of_a_trace_goes_on_alone_and_channels_are_not_geometry))
