// Package scheduler puts together the program that runs beside kube-scheduler.
// Every replica serves the webhook. The one whose kube-scheduler leads also keeps the book, and is its extender.
//
// # From pending to bound
//
// Filter keeps the offered nodes whose agent is ready, chooses a node and cards, and reserves them for 30 s. Bind checks
// the agent and the cards again, and writes the node and the placement annotation in one call. If the answer is lost,
// the cards stay held until the API server has said what became of the pod. When a refused pod comes to fit, its
// gpushare.io/wake annotation is changed, so that kube-scheduler tries it at once.
//
// A pod's own preferred affinities and ScheduleAnyway spread constraints outweigh the placement policy; other pods'
// preferences about it do not count. A node with a PreferNoSchedule taint is used when no other fits.
//
// # Preemption
//
// We choose the victims, because kube-scheduler's would free shares on a node and not on a card. They are the least
// important that make room, then the fewest, then the youngest. That is exact when only shares on one GPU are short,
// and otherwise greedy. Pods that are ending anyway count as gone, and a gang's member counts as its whole gang. For a
// pod with a host port, required anti-affinity, a hard spread constraint or another extended resource, the victims
// that kube-scheduler names go too.
//
// Each victim goes through the Eviction API, after a dry run of all, so that one refusal does not cost the others. The
// cards, CPU and memory are kept from before the first eviction until a minute after the last victim has ended, and
// only a still more important pod can take them.
//
// # Failover
//
// No card is booked twice across a change of leader, because:
//
//   - a leader stops writing when its lease runs out, even if it is cut off from the API server;
//   - each of its writes times out after 5 s, and its successor waits that long;
//   - the successor then reads every node and pod afresh, from no stale cache.
//
// Behind that, each agent checks every placement against its own book. Room that was kept for a preemptor is found
// again when the pod is next tried.
package scheduler
