/* The least that passes for a driver. The environment can change what cuInit answers. */
#include <stdlib.h>

#ifdef NEEDS_SOMETHING
int something_that_nothing_defines(void);
int uses_it(void) { return something_that_nothing_defines(); }
#endif

int init_calls;

#ifndef WITHOUT_VERSION
int cuDriverGetVersion(int *version) {
  if (VERSION_RESULT == 0) *version = VERSION;
  return VERSION_RESULT;
}
#endif

int cuInit(unsigned flags) {
  const char *result = getenv("INIT_RESULT");
  __atomic_add_fetch(&init_calls, 1, __ATOMIC_RELAXED);
  return result ? atoi(result) : INIT_RESULT;
}

/* Lets a test see which library the table leads to. */
int cuDeviceGetCount(int *count) {
  *count = VERSION;
  return 0;
}

#define PRESENT(name) \
  int name(void) { return 801; }

PRESENT(cuDeviceGet)
PRESENT(cuCtxGetCurrent)
PRESENT(cuCtxPushCurrent_v2)
PRESENT(cuCtxPopCurrent_v2)
PRESENT(cuThreadExchangeStreamCaptureMode)
PRESENT(cuStreamSynchronize)
PRESENT(cuStreamQuery)
PRESENT(cuStreamIsCapturing)
PRESENT(cuMemGetInfo_v2)
PRESENT(cuLaunchKernel)
PRESENT(cuDevicePrimaryCtxRelease_v2)
PRESENT(cuCtxDestroy_v2)
PRESENT(cuStreamDestroy_v2)
PRESENT(cuEventDestroy_v2)
PRESENT(cuMemFree_v2)
PRESENT(cuMemFreeHost)
PRESENT(cuModuleUnload)
PRESENT(cuGraphDestroy)
PRESENT(cuGraphExecDestroy)
