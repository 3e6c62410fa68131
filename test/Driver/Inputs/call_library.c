// Calls a library that it is linked with, at two batch sizes.

#include "scale.h"

#include <stdio.h>

static int succeeds(NvprimsError *error) {
  if (error)
    fprintf(stderr, "%s\n", nvprimsErrorGetMessage(error));
  return !error;
}

int main(void) {
  NvprimsModule *module;
  NvprimsInstance *instance;
  if (!succeeds(nvprimsModuleOpen(&scale_library, &module)) ||
      !succeeds(nvprimsInstanceCreate(module, &instance)))
    return 1;
  for (int64_t batch = 1; batch <= 2; ++batch) {
    float x[] = {1, 2, 3, 4}, y[4];
    int64_t sizes[] = {batch, 2};
    NvprimsTensor input = nvprimsTensorMake(x, NvprimsFloat32, 2, sizes);
    NvprimsTensor output = nvprimsTensorMake(y, NvprimsFloat32, 2, sizes);
    if (!succeeds(scale_main(instance, &input, &output)))
      return 1;
    for (int i = 0; i < 2 * batch; ++i)
      printf("%g%c", y[i], i + 1 < 2 * batch ? ' ' : '\n');
  }
  nvprimsInstanceDestroy(instance);
  nvprimsModuleDestroy(module);
  return 0;
}
