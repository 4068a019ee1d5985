//! Instantiating, patching and launching graphs.

use std::mem::discriminant;

use super::graph::GraphNode;
use crate::memory::Kind;
use crate::prelude::*;

pub struct GraphExec {
    /// Copies of the graph's nodes, in the order in which they run.
    nodes: Vec<GraphNode>,
    /// Where each of the graph's nodes is in `nodes`.
    places: BTreeMap<Id, usize>,
}

impl GraphExec {
    fn edges(&self) -> Vec<Vec<usize>> {
        let places =
            |node: &GraphNode| node.after.iter().map(|earlier| self.places[earlier]).collect();
        self.nodes.iter().map(places).collect()
    }
}

impl State {
    /// Orders a graph with the newest ready node first, so that a missing edge shows.
    fn instantiate(&self, graph: CUgraph) -> Outcome<GraphExec> {
        let mut exec = GraphExec { nodes: Vec::new(), places: BTreeMap::new() };
        let all = &self.graphs.find(graph)?.nodes;
        let mut followers = BTreeMap::<Id, Vec<Id>>::new();
        for id in all {
            for earlier in &self.nodes[id].after {
                followers.entry(*earlier).or_default().push(*id);
            }
        }
        let mut ready: Vec<Id> =
            all.iter().copied().filter(|id| self.nodes[id].after.is_empty()).collect();
        while let Some(id) = ready.pop() {
            exec.places.insert(id, exec.nodes.len());
            exec.nodes.push(self.nodes[&id].clone());
            let is_ready =
                |next: &&Id| self.nodes[next].after.iter().all(|e| exec.places.contains_key(e));
            ready.extend(followers.get(&id).into_iter().flatten().filter(is_ready));
        }
        // The nodes of a cycle never become ready.
        valid(exec.nodes.len() == all.len())?;
        Ok(exec)
    }

    fn exec_node(&self, exec: CUgraphExec, node: CUgraphNode) -> Outcome<(usize, &GraphNode)> {
        // The node must still be in the graph that was instantiated.
        self.nodes.find(node).or(Err(CUDA_ERROR_INVALID_VALUE))?;
        let exec = self.execs.find(exec)?;
        let place = *exec.places.get(&node.into()).ok_or(CUDA_ERROR_INVALID_VALUE)?;
        Ok((place, &exec.nodes[place]))
    }

    fn patch(
        &mut self,
        exec: CUgraphExec,
        node: CUgraphNode,
        (context, work): (Id, Work),
    ) -> Outcome {
        let (place, old) = self.exec_node(exec, node)?;
        valid(old.context == context && self.can_become(&old.work, &work))?;
        self.execs.find_mut(exec)?.nodes[place].work = work;
        Ok(())
    }

    /// Whether an instantiated node can be changed so, by the narrowest reading of cuda.h.
    fn can_become(&self, old: &Work, new: &Work) -> bool {
        let home = |address| {
            self.memory
                .home_of(address)
                .map(|(kind, context): (Kind, Id)| (discriminant(&kind), context))
        };
        match (old, new) {
            (Work::Kernel(old), Work::Kernel(new)) => {
                old.options.cooperative == new.options.cooperative
            }
            (Work::Copy(old), Work::Copy(new)) => {
                (old.rows, new.rows) == (1, 1)
                    && home(old.to.start) == home(new.to.start)
                    && home(old.from.start) == home(new.from.start)
            }
            (Work::Fill(old), Work::Fill(new)) => {
                (old.rows, old.width, old.element) == (new.rows, new.width, new.element)
                    && (old.rows == 1 || old.to.pitch == new.to.pitch)
                    && home(old.to.start) == home(new.to.start)
            }
            _ => discriminant(old) == discriminant(new),
        }
    }

    fn compare(&self, old: &GraphExec, new: &GraphExec) -> CUgraphExecUpdateResult {
        let mut pairs = old.nodes.iter().zip(&new.nodes);
        if old.edges() != new.edges() {
            CU_GRAPH_EXEC_UPDATE_ERROR_TOPOLOGY_CHANGED
        } else if pairs.clone().any(|(old, new)| discriminant(&old.work) != discriminant(&new.work))
        {
            CU_GRAPH_EXEC_UPDATE_ERROR_NODE_TYPE_CHANGED
        } else if pairs
            .any(|(old, new)| old.context != new.context || !self.can_become(&old.work, &new.work))
        {
            CU_GRAPH_EXEC_UPDATE_ERROR_PARAMETERS_CHANGED
        } else {
            CU_GRAPH_EXEC_UPDATE_SUCCESS
        }
    }
}

exports!(
    #[gate(Healthy)]
    fn cuGraphInstantiateWithFlags(
        s: &mut State,
        out: *mut CUgraphExec,
        graph: CUgraph,
        flags: u64,
    ) -> Outcome {
        s.current()?;
        valid(flags < 16)?;
        let exec = s.instantiate(graph)?;
        put(out, s.execs.add(exec).raw())
    }

    #[gate(Release)]
    fn cuGraphExecDestroy(s: &mut State, exec: CUgraphExec) -> Outcome {
        s.execs.take(exec).map(drop)
    }

    #[gate(Healthy)]
    fn cuGraphLaunch(s: &mut State, exec: CUgraphExec, stream: CUstream) -> Outcome {
        let stream = s.stream(stream)?;
        if let Some(capture) = s.streams[&stream].capture {
            return Err(s.ruin(capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED));
        }
        let nodes = s.execs.find(exec)?.nodes.clone();
        nodes
            .iter()
            .try_for_each(|node| s.expect_same_context(stream, node.context, "the graph"))?;
        nodes.into_iter().try_for_each(|node| s.submit(stream, node.work))
    }

    #[gate(Healthy)]
    fn cuGraphExecKernelNodeSetParams(
        s: &mut State,
        exec: CUgraphExec,
        node: CUgraphNode,
        parameters: *const CUDA_KERNEL_NODE_PARAMS_v1,
    ) -> Outcome {
        let Work::Kernel(old) = &s.exec_node(exec, node)?.1.work else {
            return Err(CUDA_ERROR_INVALID_VALUE);
        };
        let (options, cluster) = (old.options, old.cluster());
        let shape = (old.function, old.shape.grid);
        let work = s.kernel_work(parameters, options)?;
        if let (_, Work::Kernel(new)) = &work {
            let reshaped = shape != (new.function, new.shape.grid);
            if reshaped && cluster.or(new.cluster()).is_some() {
                violation!("the real driver keeps the old size and number of clusters");
            }
        }
        s.patch(exec, node, work)
    }

    #[gate(Healthy)]
    fn cuGraphExecMemcpyNodeSetParams(
        s: &mut State,
        exec: CUgraphExec,
        node: CUgraphNode,
        copy: *const CUDA_MEMCPY3D,
        context: CUcontext,
    ) -> Outcome {
        s.patch(exec, node, s.copy_work(&get(copy)?, context)?)
    }

    #[gate(Healthy)]
    fn cuGraphExecMemsetNodeSetParams(
        s: &mut State,
        exec: CUgraphExec,
        node: CUgraphNode,
        fill: *const CUDA_MEMSET_NODE_PARAMS,
        context: CUcontext,
    ) -> Outcome {
        s.patch(exec, node, s.fill_work(&get(fill)?, context)?)
    }

    #[gate(Healthy)]
    fn cuGraphExecUpdate(
        s: &mut State,
        exec: CUgraphExec,
        graph: CUgraph,
        culprit: *mut CUgraphNode,
        out: *mut CUgraphExecUpdateResult,
    ) -> Outcome {
        let new = s.instantiate(graph)?;
        let result = s.compare(s.execs.find(exec)?, &new);
        put_optional(culprit, std::ptr::null_mut());
        put(out, result)?;
        require(result == CU_GRAPH_EXEC_UPDATE_SUCCESS, CUDA_ERROR_GRAPH_EXEC_UPDATE_FAILURE)?;
        for (old, new) in s.execs.find_mut(exec)?.nodes.iter_mut().zip(new.nodes) {
            old.work = new.work;
        }
        Ok(())
    }
);
