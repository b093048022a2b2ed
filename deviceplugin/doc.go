// Package deviceplugin takes a pod from its binding to a running container with a fenced GPU.
//
// The kubelet is told of tokens, only so that it counts shares. Cards are given out by the node's
// book, and put into containers by a runtime hook, which alone knows the exact pod and container.
//
// # Races, and what closes them
//
//   - The kubelet fails for good a pod that it admits with no plugin. So the extender binds only to ready agents, and
//     an agent says that it is leaving, and sees bound pods in, before it exits. In an upgrade its successor is
//     already waiting on the state directory's lock. Allocate calls no API and never fails a valid request.
//   - The runtime creates a container without a hook that is away, or slower than 2 s. So PreStartContainer fails while
//     the hook is not connected, and package guard refuses a container if the hook is lost after that. One that gets past
//     both, as they fail together, has no GPU: it is refused at start, or killed on reconnection.
//   - The kubelet can drop a force-deleted pod's tokens, and so its mark, and still create its container. So the hook also
//     goes by the placement that the sandbox carries.
//   - A missing mount source ends a pod, while a hook's error is retried. So the hook checks every file first.
//   - After a restart the kubelet fails pods that hold unhealthy tokens, or more memory than the node lists. So a failed
//     card withdraws only free tokens, and published memory is never less than pods hold, and is removed, not zeroed.
//   - Another plugin could give out the same cards. So all are out of service while the node offers or runs
//     nvidia.com/gpu.
//   - A force-deleted pod may still run. So it keeps its cards until its containers have ended.
//   - A node can come back with other cards. A pod none of whose containers runs is then admitted again on those. It
//     keeps its grant while any card is left out of the offer, since that may be its own, failing.
//   - One card can hang the driver. So each is checked and sampled on its own goroutine, and scrapes and the hook read
//     only memory.
//
// # Choices
//
// No program of ours runs on the host. An OCI hook could merge an image's own /etc/ld.so.preload, but a hook that fails
// ends the pod, and a Go binary takes milliseconds to start. The agent instead reads that file from beneath our mount,
// between the container's creation and its start, which needs Linux 5.6.
//
// The guard is a process because nothing else fails a creation after the hook's turn. What Allocate can ask for, such as
// a missing mount, fails either before the hook or at the start, which ends the pod. containerd can require a plugin
// only from 2.2, and only if its validator is turned on.
//
// The host's nvidia-cdi-hook links the driver's libraries and refreshes the loader's cache, so gpushare ships none of
// NVIDIA's programs. The MPS socket is left out, since a process could allocate past its limit through it.
//
// Grants are made when the pod is seen, not in the hook. The book then meets pods in the scheduler's order, and a
// container's start waits for no disk.
package deviceplugin
