package placement

import "gpushare.io/gpushare/api"

// Cluster is a set of nodes, and the policy that chooses among them.
type Cluster struct {
	policy   Policy
	nodes    map[string]*Node
	hardware hardware
	supply   supply
	workload workload
	// owners and gangs say which cards hold the pods of each.
	owners, gangs groups
}

// NewCluster returns a cluster with no nodes.
func NewCluster(policy Policy) *Cluster {
	return &Cluster{policy: policy, nodes: map[string]*Node{}, owners: groups{}, gangs: groups{}}
}

// SetNode adds a node or changes it in place. Its pods stay booked, on whichever of their cards it now has.
func (c *Cluster) SetNode(name string, allocatable Host, cards []api.Card) *Node {
	node := c.nodes[name]
	if node == nil {
		node = &Node{name: name, cluster: c}
		c.nodes[name] = node
	}
	node.set(allocatable, cards)
	return node
}

// RemoveNode forgets a node and its pods. A *Node that is still held stays safe to use, and has no cards.
func (c *Cluster) RemoveNode(name string) {
	if node := c.nodes[name]; node != nil {
		node.set(Host{}, nil)
		delete(c.nodes, name)
	}
}

// Observe teaches the policy that such a pod arrived. Call it once for each pod, whether or not it fits.
func (c *Cluster) Observe(pod *Pod) { c.workload.observe(pod, &c.hardware) }
