// Runs an image classifier that was compiled ahead of time, with no Python.
//
//   classify model.so BATCH < images > logits
//
// Both streams hold raw f32.

#include <nvprims-c/Runtime.h>
#include <stdio.h>
#include <stdlib.h>

static void fail(const char *message) {
  fprintf(stderr, "error: %s\n", message);
  exit(1);
}

static void check(NvprimsError *error) {
  if (error)
    fail(nvprimsErrorGetMessage(error));
}

int main(int argc, char **argv) {
  if (argc != 3 || atoi(argv[2]) < 1)
    fail("usage: classify model.so BATCH < images > logits");
  NvprimsModule *module;
  NvprimsInstance *instance;
  check(nvprimsModuleLoad(argv[1], &module));
  check(nvprimsInstanceCreate(module, &instance));

  int64_t sizes[] = {atoi(argv[2]), 3, 224, 224};
  size_t count = sizes[0] * sizes[1] * sizes[2] * sizes[3];
  float *pixels = malloc(count * sizeof(float));
  if (!pixels || fread(pixels, sizeof(float), count, stdin) != count)
    fail("cannot read that many images");

  NvprimsTensor images = nvprimsTensorMake(pixels, NvprimsFloat32, 4, sizes);
  NvprimsTensor logits = {0}; // The call allocates it.
  check(nvprimsInstanceRun(instance, "main", &images, 1, &logits, 1, NULL));
  fwrite(logits.data, sizeof(float), logits.sizes[0] * logits.sizes[1], stdout);

  nvprimsResultFree(instance, logits.data);
  nvprimsInstanceDestroy(instance);
  nvprimsModuleDestroy(module);
  free(pixels);
  return 0;
}
