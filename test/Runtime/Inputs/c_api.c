//===- c_api.c - Uses the C API as a long-lived host does -----------------===//

#include <assert.h>
#include <math.h>
#include <nvprims-c/Compiler.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

static const char source[] =
    "func.func @dense(%x: tensor<?x64xf32>,\n"
    "    %w: tensor<64x64xf32> {nvprims.constant}) -> tensor<?x64xf32> {\n"
    "  %a = nvprims.abs %x : tensor<?x64xf32>\n"
    "  %y = nvtensor.matmul %a, %w activation relu\n"
    "      : tensor<?x64xf32>, tensor<64x64xf32> -> tensor<?x64xf32>\n"
    "  return %y : tensor<?x64xf32>\n"
    "}\n"
    "func.func @lookup(%i: tensor<2x2xi64>) -> tensor<2x2xf32> {\n"
    "  %t = nvprims.constant dense_resource<table> : tensor<3x2xf32>\n"
    "  %y = nvprims.gather %t[%i] dim 0\n"
    "      : tensor<3x2xf32>, tensor<2x2xi64> -> tensor<2x2xf32>\n"
    "  return %y : tensor<2x2xf32>\n"
    "}\n"
    "func.func @ones(%n: index) -> tensor<?xf32> {\n"
    "  %y = nvprims.full(1.0 : f32) sizes(%n) : tensor<?xf32>\n"
    "  return %y : tensor<?xf32>\n"
    "}\n";
static const float table[] = {0, 1, 10, 11, 20, 21};

static void ok(NvprimsError *error) {
  if (error)
    fprintf(stderr, "%s\n", nvprimsErrorGetMessage(error));
  assert(!error);
}

static void fails(NvprimsError *error, NvprimsErrorKind kind,
                  const char *text) {
  assert(error);
  fprintf(stderr, "expected: %s\n", nvprimsErrorGetMessage(error));
  assert(nvprimsErrorGetKind(error) == kind);
  assert(strstr(nvprimsErrorGetMessage(error), text));
  nvprimsErrorDestroy(error);
}

static NvprimsModule *compile(void) {
  NvprimsResource resource = {"table", table, sizeof table};
  NvprimsCompileOptions options = {.resources = &resource, .numResources = 1};
  NvprimsModule *module;
  ok(nvprimsCompile(source, strlen(source), &options, &module));
  return module;
}

static NvprimsInstance *instantiate(const NvprimsModule *module) {
  NvprimsInstance *instance;
  ok(nvprimsInstanceCreate(module, &instance));
  return instance;
}

static NvprimsTensor matrix(void *data, NvprimsDType type, int64_t rows,
                            int64_t columns) {
  return nvprimsTensorMake(data, type, 2, (int64_t[]){rows, columns});
}

enum { kRows = 512 };

/// Calls @dense with each weight equal to `weight`, and `last` as the last
/// input.
static void checkDense(NvprimsInstance *instance, int rows, float weight,
                       float last) {
  static _Thread_local float x[kRows * 64], w[64 * 64], y[kRows * 64];
  for (int i = 0; i < rows * 64; ++i)
    x[i] = -1;
  x[rows * 64 - 1] = last;
  for (int i = 0; i < 64 * 64; ++i)
    w[i] = weight;
  NvprimsTensor arguments[] = {matrix(x, NvprimsFloat32, rows, 64),
                               matrix(w, NvprimsFloat32, 64, 64)};
  NvprimsTensor result = matrix(y, NvprimsFloat32, rows, 64);
  ok(nvprimsInstanceRun(instance, "dense", arguments, 2, &result, 1, NULL));
  for (int i = 0; i < rows * 64; ++i)
    assert(isnan(last) && i / 64 == rows - 1 ? isnan(y[i])
                                             : y[i] == 64 * weight);
}

static void testStridesAndErrors(NvprimsInstance *instance) {
  int64_t indices[] = {0, 1, 2, 0};
  float y[8] = {0};
  NvprimsTensor argument = matrix(indices, NvprimsInt64, 2, 2);
  argument.strides[0] = 1, argument.strides[1] = 2;
  NvprimsTensor result = matrix(y, NvprimsFloat32, 2, 2);
  result.strides[0] = 4;
#define LOOKUP                                                                 \
  nvprimsInstanceRun(instance, "lookup", &argument, 1, &result, 1, NULL)
  indices[3] = 3;
  fails(LOOKUP, NvprimsErrorIndexOutOfRange, "out of range");
  indices[3] = 0;
  ok(LOOKUP);
  assert(!memcmp(y, (float[]){0, 21, 0, 0, 10, 1, 0, 0}, sizeof y));

  result.strides[0] = 1;
  fails(LOOKUP, NvprimsErrorInvalidArgument, "elements that overlap");
  argument.strides[0] = -1;
  fails(LOOKUP, NvprimsErrorInvalidArgument, "negative size or stride");
  argument = matrix(NULL, NvprimsInt64, 2, 2);
  fails(LOOKUP, NvprimsErrorInvalidArgument, "has no data");
  fails(nvprimsInstanceRun(instance, "lookup", NULL, 0, NULL, 0, NULL),
        NvprimsErrorInvalidArgument, "has 1 arguments and 1 results");
  fails(nvprimsInstanceRun(instance, "other", NULL, 0, NULL, 0, NULL),
        NvprimsErrorInvalidArgument, "no function @other");
}

static void testDynamicResults(NvprimsInstance *instance) {
  int64_t n = (int64_t)1 << 46;
  NvprimsTensor size = nvprimsTensorMake(&n, NvprimsInt64, 0, NULL);
  NvprimsTensor result = {0};
#define ONES nvprimsInstanceRun(instance, "ones", &size, 1, &result, 1, NULL)
  fails(ONES, NvprimsErrorOutOfMemory, "out of memory");
  n = 3;
  ok(ONES);
  assert(result.sizes[0] == 3 && ((float *)result.data)[2] == 1);
  n = 4;
  fails(ONES, NvprimsErrorInvalidArgument, "the call gives tensor<4xf32>");
  nvprimsResultFree(instance, result.data);
}

static void *callAndCompile(void *shared) {
  NvprimsModule *module = compile();
  NvprimsInstance *own = instantiate(module);
  nvprimsModuleDestroy(module);
  for (int i = 0; i < 100; ++i) {
    checkDense(shared, 1 + i * 37 % kRows, 1, 1);
    checkDense(own, 3, 2, 1);
  }
  nvprimsInstanceDestroy(own);
  return NULL;
}

static void testThreads(NvprimsInstance *instance) {
  pthread_t threads[4];
  for (int i = 0; i < 4; ++i)
    assert(!pthread_create(&threads[i], NULL, callAndCompile, instance));
  for (int i = 0; i < 4; ++i)
    pthread_join(threads[i], NULL);
}

static void testFork(NvprimsInstance *instance) {
  checkDense(instance, kRows, 1, 1);
  pid_t child = fork();
  if (!child) {
    alarm(120);
    checkDense(instance, kRows, 1, 1);
    checkDense(instantiate(compile()), kRows, 3, 1);
    _exit(0);
  }
  int status;
  assert(waitpid(child, &status, 0) == child && status == 0);
}

static long getPageFaults(void) {
  struct rusage usage;
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_minflt;
}

static long getResidentPages(void) {
  long pages = 0;
  FILE *file = fopen("/proc/self/statm", "r");
  assert(fscanf(file, "%*d %ld", &pages) == 1);
  fclose(file);
  return pages;
}

static void testMemoryIsFlat(NvprimsInstance *instance) {
  checkDense(instance, 1, 1, 1);
  long faults = getPageFaults();
  for (int i = 0; i < 100000; ++i)
    checkDense(instance, 1, 1, 1);
  assert(getPageFaults() - faults < 100);

  long pages = 0;
  for (int i = 0; i < 500; ++i) {
    NvprimsModule *module = compile();
    NvprimsInstance *dropped = instantiate(module);
    checkDense(dropped, 1, 1, 1);
    nvprimsInstanceDestroy(dropped);
    nvprimsModuleDestroy(module);
    if (i == 20)
      pages = getResidentPages();
  }
  assert(getResidentPages() - pages < 1000);
}

int main(void) {
  NvprimsModule *module;
  fails(nvprimsCompile("func.func @", 11, NULL, &module),
        NvprimsErrorCompilation, "<source>:1:");
  module = compile();
  assert(nvprimsModuleGetNumFunctions(module) == 3);
  const NvprimsSignature *dense = nvprimsModuleGetSignature(module, 0);
  assert(!strcmp(dense->name, "dense") && dense->numArguments == 2 &&
         dense->arguments[0].sizes[0] == NVPRIMS_DYNAMIC);

  // Each instance packs weights of its own.
  NvprimsInstance *instance = instantiate(module), *other = instantiate(module);
  checkDense(instance, kRows, 1, 1);
  checkDense(other, kRows, 5, 1);
  // The last row is not the calling thread's.
  checkDense(instance, kRows, 1, NAN);

  testStridesAndErrors(instance);
  testDynamicResults(instance);
  testThreads(instance);
#if !__has_feature(address_sanitizer)
  testFork(instance);
  testMemoryIsFlat(instance);
#endif
  return 0;
}
