// Compiles a function, and runs it on every other element of an array.

#include <nvprims-c/Compiler.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *source =
    "func.func @square(%x: tensor<?xf32> {nvprims.layout = strided<[?]>})"
    "    -> tensor<?xf32> {"
    "  %y = nvprims.mul %x, %x : tensor<?xf32>"
    "  return %y : tensor<?xf32>"
    "}";

static void check(NvprimsError *error) {
  if (!error)
    return;
  fprintf(stderr, "%s\n", nvprimsErrorGetMessage(error));
  exit(1);
}

int main(void) {
  NvprimsModule *module;
  NvprimsInstance *instance;
  check(nvprimsCompile(source, strlen(source), NULL, &module));
  check(nvprimsInstanceCreate(module, &instance));

  float x[] = {1, 2, 3, 4, 5}, y[3];
  int64_t size = 3;
  NvprimsTensor input = nvprimsTensorMake(x, NvprimsFloat32, 1, &size);
  NvprimsTensor output = nvprimsTensorMake(y, NvprimsFloat32, 1, &size);
  input.strides[0] = 2;
  check(nvprimsInstanceRun(instance, "square", &input, 1, &output, 1, NULL));
  printf("%g %g %g\n", y[0], y[1], y[2]);

  nvprimsInstanceDestroy(instance);
  nvprimsModuleDestroy(module);
  return 0;
}
