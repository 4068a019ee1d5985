// Steps of any operations in plain C. The caller has the context current.

#include "driver.h"

enum { MAX_OPS = 96 };

// An operation with no function is a matrix product. It follows `after_count` operations from `after` on.
struct op {
    CUfunction function;
    CUdeviceptr y, x, matrix;
    unsigned k, grid, after, after_count;
};

struct step {
    CUgraph graph;
    CUgraphExec exec;
    // Branches launch faster from a kernel that is switched off, so C gets the start that a replay has.
    CUgraphNode start, nodes[MAX_OPS];
    unsigned scalars[MAX_OPS];
};

void c_gemm(size_t which, void *c, const void *a, const void *b, int m, int k, int n, int times);

struct step *c_step_new(void) { return calloc(1, sizeof(struct step)); }

void c_step_free(struct step *s) {
    if (s->exec) CALL(cuGraphExecDestroy, s->exec);
    if (s->graph) CALL(cuGraphDestroy, s->graph);
    free(s);
}

#define ARGUMENTS(op) {(void *)&(op)->y, (void *)&(op)->x, (void *)&(op)->k, (void *)&(op)->matrix}

static CUDA_KERNEL_NODE_PARAMS params_of(const struct op *op, void **arguments) {
    return (CUDA_KERNEL_NODE_PARAMS){
        .func = op->function, .gridDimX = op->grid, .gridDimY = 1, .gridDimZ = 1,
        .blockDimX = 256, .blockDimY = 1, .blockDimZ = 1, .kernelParams = arguments,
    };
}

void c_step_plain(struct step *s, CUstream stream, const struct op *ops, size_t count) {
    (void)s;
    for (const struct op *op = ops; op < ops + count; op++) {
        void *arguments[] = ARGUMENTS(op);
        if (op->function) CALL(cuLaunchKernel, op->function, op->grid, 1, 1, 256, 1, 1, 0, stream, arguments, NULL);
        else c_gemm(0, (void *)op->y, (void *)op->x, (void *)op->matrix, 8, 768, 768, 1);
    }
}

static CUgraph capture(CUstream stream, const struct op *ops, size_t count) {
    CUgraph graph;
    CALL(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL);
    c_step_plain(NULL, stream, ops, count);
    CALL(cuStreamEndCapture, stream, &graph);
    return graph;
}

void c_step_recaptured(struct step *s, CUstream stream, const struct op *ops, size_t count) {
    CUgraph graph = capture(stream, ops, count);
    CUgraphExecUpdateResultInfo info;
    if (s->exec) CALL(cuGraphExecUpdate, s->exec, graph, &info);
    else CALL(cuGraphInstantiateWithFlags, &s->exec, graph, 0);
    CALL(cuGraphLaunch, s->exec, stream);
    CALL(cuGraphDestroy, graph);
}

static void add(struct step *s, CUgraph graph, CUstream stream, struct op op, size_t i, int branches) {
    if (!branches) op.after = i ? i - 1 : 0, op.after_count = i != 0;
    const CUgraphNode *after = op.after_count ? s->nodes + op.after : NULL;
    if (!after && s->start) after = &s->start, op.after_count = 1;
    s->scalars[i] = op.k;
    if (op.function) {
        void *arguments[] = ARGUMENTS(&op);
        CUDA_KERNEL_NODE_PARAMS params = params_of(&op, arguments);
        CALL(cuGraphAddKernelNode, &s->nodes[i], graph, after, op.after_count, &params);
    } else {
        CUgraph child = capture(stream, &op, 1);
        CALL(cuGraphAddChildGraphNode, &s->nodes[i], graph, after, op.after_count, child);
        CALL(cuGraphDestroy, child);
    }
}

static void patched(struct step *s, CUstream stream, const struct op *ops, size_t count, int branches) {
    if (!s->exec) {
        CALL(cuGraphCreate, &s->graph, 0);
        if (branches) add(s, s->graph, stream, ops[0], 0, branches), s->start = s->nodes[0];
        for (size_t i = 0; i < count; i++) add(s, s->graph, stream, ops[i], i, branches);
        CALL(cuGraphInstantiateWithFlags, &s->exec, s->graph, 0);
        if (branches) CALL(cuGraphNodeSetEnabled, s->exec, s->start, 0);
    }
    for (size_t i = 0; i < count; i++) {
        if (s->scalars[i] == ops[i].k) continue;
        s->scalars[i] = ops[i].k;
        void *arguments[] = ARGUMENTS(&ops[i]);
        CUDA_KERNEL_NODE_PARAMS params = params_of(&ops[i], arguments);
        CALL(cuGraphExecKernelNodeSetParams, s->exec, s->nodes[i], &params);
    }
    CALL(cuGraphLaunch, s->exec, stream);
}

void c_step_chain(struct step *s, CUstream stream, const struct op *ops, size_t count) {
    patched(s, stream, ops, count, 0);
}

void c_step_branches(struct step *s, CUstream stream, const struct op *ops, size_t count) {
    patched(s, stream, ops, count, 1);
}

// The last operation decides on the next round. It takes the loop's handle in place of a matrix.
static void add_round(struct step *s, CUgraph graph, CUgraphConditionalHandle loop, const struct op *ops,
                      size_t count) {
    for (size_t i = 0; i < count; i++) {
        struct op op = ops[i];
        if (i == count - 1) op.matrix = loop;
        add(s, graph, NULL, op, i, 0);
    }
}

// The first round comes before the loop, and decides whether that starts.
void c_step_loop(struct step *s, CUstream stream, const struct op *ops, size_t count) {
    if (!s->exec) {
        CUgraphNode node;
        CUgraphNodeParams params = {.type = CU_GRAPH_NODE_TYPE_CONDITIONAL};
        CUDA_CONDITIONAL_NODE_PARAMS *loop = &params.conditional;
        loop->type = CU_GRAPH_COND_TYPE_WHILE, loop->size = 1;
        CALL(cuCtxGetCurrent, &loop->ctx);
        CALL(cuGraphCreate, &s->graph, 0);
        CALL(cuGraphConditionalHandleCreate, &loop->handle, s->graph, loop->ctx, 0, 0);
        add_round(s, s->graph, loop->handle, ops, count);
        CALL(add_node, &node, s->graph, &s->nodes[count - 1], 1, &params);
        add_round(s, loop->phGraph_out[0], loop->handle, ops, count);
        CALL(cuGraphInstantiateWithFlags, &s->exec, s->graph, 0);
    }
    CALL(cuGraphLaunch, s->exec, stream);
}
