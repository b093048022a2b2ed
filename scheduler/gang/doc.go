// Package gang starts groups of pods together or not at all.
//
// A [Queue] plans a whole gang at once, holds its places in the book, and only then calls its members
// to kube-scheduler. Each member's filter call confirms its place, and no bind is sent until all have asked for one.
// The queue does no I/O and reads only the book's clock: it returns [Actions], which a [Runner] carries out.
//
// # How a gang starts
//
//  1. The webhook gives each member the scheduling gate gpushare.io/gang, so a waiting gang costs kube-scheduler nothing.
//     Other gates, such as Kueue's, are waited for.
//  2. When enough members exist, the queue plans all of them, holds the places, and removes the gates.
//  3. kube-scheduler runs its own filters on each member. One that may not have its place gets another, or the gang is
//     planned again.
//  4. If the members do not all ask for their binds in time, the places are given up, and the gang pauses.
//
// The first four gangs that do not fit lose their gates too, so that node autoscalers see their pods. Room that comes
// free is left for up to 1 s to a waiting lone pod that is at least as important.
//
// One gang at a time claims places that other pods still have. It does not wait for pods of a Deployment, StatefulSet or
// DaemonSet to end, and a gang that could never fit claims nothing. A new leader rolls back a gang that its predecessor
// left half bound.
//
// A plan sees cards, CPU, memory, extended resources, host ports, selectors, taints, and an anti-affinity that keeps
// alike pods on different nodes. Before a gang evicts, its members with volumes, device claims, required pod affinity or
// hard spread constraints lose their gates, and are planned only on nodes that kube-scheduler then names for them.
//
// `go test ./scheduler/gang -run Seeded` plays seeded schedules of interleaved gangs, with refused and lost binds,
// deleted members, refused evictions, a late watch and changes of leader. It fails on a deadlock, a lasting partial
// gang, an overbooked card or a leaked place.
package gang
