// Package placement keeps the plain state of a cluster, and chooses a node and its cards for a pod.
// It knows nothing of the API server, so the extender and the simulator run the same code.
// Nothing in it is safe for concurrent use.
//
// A pod that fits is never refused. These rules come before any policy, in this order:
//
//  1. Two members of a gang never share a card.
//  2. The pod's preferred affinity and spread constraints.
//  3. A pod with no share goes to a node with no GPUs, if one will do.
//  4. Replicas of one owner, other than a Job, go to different cards, and evenly when there are too few.
//  5. A pod with several GPUs avoids nodes where the empty cards are linked at most half as well as the node allows.
//     On its node it gets go-gpuallocator's best set.
//
// # How packing prices a place
//
// Packing keeps running sums of what GPU pods ask for, in which older pods count for less, and a restarted scheduler
// learns from the pods that it finds. A place's price is how much these terms change, in shares:
//
//   - Shares without CPU, host memory or GPU memory. If a node or card has G shares free, and enough of the other
//     resource for only C of them, the term grows as (G-C)²/G.
//   - Unusable remainder: what is left of a card, times the chance that eight fractional requests are all larger.
//   - Common remainder: a little for each card with the same remainder, so that every size of pod finds a tight fit.
//   - Scarce cards: shares on a kind of card that some pods are bound to, by model or memory, priced by those pods'
//     part of demand over those cards' part of the free shares.
//   - Room for sets: a node's empty cards, priced by the square of the expected demand of multi-GPU pods over the
//     cluster's room for them.
//   - Idle nodes: a price for the first pod on one.
//
// Each term is there because some workload of the trace packs worse with its weight set to zero.
package placement
