// The driver's functions, looked up at run time. A call that fails ends the process.

#include <cuda.h>
#include <stdlib.h>

#define FUNCTIONS(X) \
    X(cuLaunchKernel) X(cuGraphCreate) X(cuGraphDestroy) X(cuGraphAddKernelNode) \
    X(cuGraphInstantiateWithFlags) X(cuGraphExecKernelNodeSetParams) X(cuGraphLaunch) \
    X(cuGraphExecUpdate) X(cuGraphExecDestroy) X(cuStreamBeginCapture) X(cuStreamEndCapture) \
    X(cuMemcpyHtoD) X(cuMemcpyDtoH) X(cuCtxSynchronize) X(cuCtxGetCurrent) \
    X(cuGraphAddChildGraphNode) X(cuGraphConditionalHandleCreate) X(cuGraphNodeSetEnabled)
#define DECLARE(name) __typeof__(&name) name;
#define CALL(name, ...) do { int code = cu.name(__VA_ARGS__); if (code) fail(#name, code); } while (0)

extern struct functions {
    FUNCTIONS(DECLARE)
    // The header gives this name to a later function, which CUDA 12 lacks.
    CUresult (*add_node)(CUgraphNode *, CUgraph, const CUgraphNode *, size_t, CUgraphNodeParams *);
} cu;

void fail(const char *call, int code);
