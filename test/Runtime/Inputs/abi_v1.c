// A library of ABI version 1, spelled out without the project's headers. Every
// runtime of that version must load it. @main negates a tensor<?xi32>.

#include <stdint.h>

void *nvprimsRtResult(void *context, int64_t index, void *given, int64_t bytes);
void nvprimsRtParallel(void *context,
                       int32_t (*kernel)(const int64_t *, int64_t, int64_t),
                       const int64_t *slots, int64_t tasks, int64_t cycles);

static int32_t negate(const int64_t *slots, int64_t begin, int64_t end) {
  for (int64_t i = begin; i < end; ++i)
    ((int32_t *)slots[2])[i] = -((const int32_t *)slots[0])[i];
  return 0;
}

static void function(void *context, int64_t *slots) {
  slots[2] =
      (int64_t)nvprimsRtResult(context, 0, (void *)slots[2], 4 * slots[1]);
  slots[3] = slots[1];
  nvprimsRtParallel(context, negate, slots, slots[1], slots[1]);
}

// Kind, type, sizes, strides, order, constant, overwrites.
#define VECTOR 0, 4, 1, INT64_MIN, 0, 1, 0, 0, -1

static const struct __attribute__((packed)) {
  int64_t length, version, device, numFunctions, nameLength;
  char name[4];
  int64_t rest[23];
} info = {sizeof info - 8,
          1,
          0,
          1,
          4,
          {'m', 'a', 'i', 'n'},
          {1, VECTOR, 1, VECTOR, 0, 0, 0}};

static const void *const symbols[] = {"nvprims_module_info", &info,
                                      "nvprims_fn_main", function};

const struct {
  char magic[8];
  int64_t version;
  const char *cpu, *features;
  int64_t numSymbols;
  const void *const *symbols;
} nvprims_library = {"nvprims", VERSION, "x86-64", "", 2, symbols};
